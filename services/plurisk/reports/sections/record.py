"""Which patients a result rests on, what to beware of, and how to get it again."""

import json
from collections.abc import Iterable, Mapping, Sequence

from pydantic import JsonValue

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.results import Exclusions
from plurisk.core.cohort.titles import Phrases
from plurisk.core.values import Notice
from plurisk.core.wording import counted, joined, named, percent, plain, shortened
from plurisk.findings.assembly import cohort_findings, notices_of
from plurisk.findings.topics import caution_findings
from plurisk.reports.layout import Column, Section, Table
from plurisk.reports.roster import Roster
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.resources import Resource

Datasets = Mapping[str, DatasetSummary]
Facts = list[tuple[str, str]]

_MOST_WARNINGS = 20


def cohort_facts(
    dataset: DatasetSummary,
    outcome: Outcome,
    exclusions: Exclusions,
    rows: int,
    patients: int,
    events: int | None,
    phrases: Phrases | None = None,
    missing: str = "",
) -> Facts:
    """`missing` is from `missing_text`."""
    phrases = phrases or Phrases(outcome)
    described = phrases.title
    if phrases.competing:
        described += f", with {joined(phrases.competing)} as competing"
    elif outcome.type == "multiclass":
        described += f": {named(*map(str, outcome.classes or []), most=10)}"
    reasons = {
        **{f"by the condition that {one.condition.words}": one.rows for one in exclusions.conditions},
        "held out for validation": exclusions.held_out,
        "without an outcome": exclusions.missing_outcome,
        "with no time at risk": exclusions.not_at_risk,
        "for a missing feature": exclusions.missing_features,
        "without a weight": exclusions.no_weight,
        "as later visits": exclusions.later_visits,
        "of patients that the model learned from": exclusions.training_rows,
        "from before a drift, or too recent to judge": exclusions.other_periods,
    }
    facts = [
        ("Dataset", f"{dataset.name}, {counted(dataset.row_count, 'row')}"),
        ("Rows left out", joined([f"{count:,} {why}" for why, count in reasons.items() if count]) or "None"),
        *([("Missing values", missing)] if missing else []),
        ("Used", counted(rows, "row") + f" of {counted(patients, 'patient')}" * (rows != patients)),
        ("Predicted", f"The {described}"),
    ]
    if events is not None and outcome.type != "multiclass":
        # With censoring, the share seen to have the event would understate the risk.
        share = " seen by the horizon" if outcome.type == "time_to_event" else f" ({percent(events / rows)})"
        facts.append(("Events", f"{events:,}{share}"))
    return facts


def missing_text(models: Sequence[ModelSummary], phrases: Phrases) -> str:
    """A result of the first release didn't count them, which is not to say that there were none."""
    if not isinstance(models[0], FittedModel) or models[0].cohort is None:
        return "Not recorded with this result"
    return next(
        (one.message for one in cohort_findings(models, phrases) if one.code == "missing_values"), "None"
    )


def warnings_of(notices: Iterable[Notice], roster: Roster, more: Iterable[str] = ()) -> list[str]:
    """Each once, those that undermine the result first, with models named as the page names them."""
    named_notices = notices_of(notices, roster.models)
    grave = [finding.message for finding in caution_findings(named_notices)]
    messages = list(dict.fromkeys([*grave, *(notice.message for notice in named_notices), *more]))
    most = max(_MOST_WARNINGS, len(grave))
    if len(messages) <= most + 1:
        return messages
    return [*messages[:most], f"The result holds {len(messages) - most:,} more warnings."]


def settings_text(settings: Mapping[str, JsonValue]) -> str:
    def text(value: JsonValue) -> str:
        if isinstance(value, list) and len(value) > 9:
            return f"{text(value[:8])} and {len(value) - 8:,} more"
        return (
            plain(value, 4) if isinstance(value, float) else json.dumps(value, ensure_ascii=False).strip('"')
        )

    given = {name: value for name, value in settings.items() if value not in (None, [], {})}
    return "; ".join(f"{name}: {shortened(text(value), 300)}" for name, value in given.items()) or "None"


def provenance_section(
    result: Resource, datasets: Datasets, roster: Roster, facts: Facts, members: Roster | None = None
) -> Section:
    """The request stays out, since it may hold patients' rows, with their names.

    A study's `members` are numbered apart from its consensus and benchmark, as its findings number them.
    """
    record = result.provenance
    sources = [
        ("Data", f"{datasets[source.dataset_id].name} ({source.dataset_id}), SHA-256 {source.sha256}")
        for source in record.data
    ]
    own = [
        ("Result", result.id),
        ("Job", result.job_id),
        ("Made", f"{result.created_at:%Y-%m-%d %H:%M} UTC"),
        *sources,
        *facts,
        *([] if record.seed is None else [("Seed", str(record.seed))]),
        ("Software", ", ".join(f"{name} {version}" for name, version in record.versions.items())),
    ]
    ids = [
        (name, model.name, model.id, model.dataset_id)
        for own in filter(None, (roster, members))
        for name, model in zip(own.names, own.models, strict=True)
    ]
    columns = [Column("Model"), Column("Name", remark=True), Column("Id"), Column("Dataset")]
    width = 4 if len({row[-1] for row in ids}) > 1 else 3
    table = Table("Models and their ids", columns[:width], [row[:width] for row in ids], most=12)
    return Section("Provenance", [table if roster.models[0].id != result.id else None], facts=own)
