"""Which patients a result rests on, what to beware of, and how to get it again."""

import json
from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.values import Notice
from plurisk.core.wording import counted, named, percent, shortened
from plurisk.reports.layout import Column, Section, Table
from plurisk.reports.roster import Roster
from plurisk.reports.wording import outcome_name
from plurisk.schemas.datasets import DatasetSummary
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
) -> Facts:
    described = outcome_name(outcome)
    if outcome.type == "time_to_event" and outcome.competing:
        described += f", with {named(*map(str, outcome.competing))} as competing"
    elif outcome.type == "multiclass":
        described += f": {named(*map(str, outcome.classes or []), most=10)}"
    left_out = f"{exclusions.missing_outcome:,} without an outcome, "
    left_out += f"{exclusions.missing_features:,} for a missing feature"
    facts = [
        ("Dataset", f"{dataset.name}, {counted(dataset.row_count, 'row')}"),
        ("Rows left out", left_out if rows < dataset.row_count else "None"),
        ("Used", f"{counted(rows, 'row')} of {counted(patients, 'patient')}"),
        ("Predicted", f"The {described}"),
    ]
    if events is not None and outcome.type != "multiclass":
        # With censoring, the share seen to have the event would understate the risk.
        share = " seen by the horizon" if outcome.type == "time_to_event" else f" ({percent(events / rows)})"
        facts.append(("Events", f"{events:,}{share}"))
    return facts


def warnings_of(notices: Iterable[Notice], roster: Roster, more: Iterable[str] = ()) -> list[str]:
    """Each once, with models named as the page names them."""
    messages = list(dict.fromkeys([*(notice.message for notice in notices), *more]))
    shown = messages[:_MOST_WARNINGS]
    for model, name in zip(roster.models, roster.names, strict=True):
        shown = [message.replace(model.id, name) for message in shown]
    if rest := len(messages) - len(shown):
        shown.append(f"The result holds {counted(rest, 'more warning')}.")
    return shown


def settings_text(settings: Mapping[str, JsonValue]) -> str:
    def text(value: JsonValue) -> str:
        if isinstance(value, list) and len(value) > 8:
            return f"{text(value[:8])} and {len(value) - 8:,} more"
        return (
            f"{value:.4g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False).strip('"')
        )

    given = {name: value for name, value in settings.items() if value not in (None, [], {})}
    return "; ".join(f"{name}: {shortened(text(value), 300)}" for name, value in given.items()) or "None"


def provenance_section(result: Resource, datasets: Datasets, roster: Roster, facts: Facts) -> Section:
    """The request stays out, since it may hold patients' rows, with their names."""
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
        (name, model.id, model.dataset_id) for name, model in zip(roster.names, roster.models, strict=True)
    ]
    table = Table("Models and their ids", [Column("Model"), Column("Id"), Column("Fitted to")], ids, most=10)
    return Section("Provenance", [table if roster.models[0].id != result.id else None], facts=own)
