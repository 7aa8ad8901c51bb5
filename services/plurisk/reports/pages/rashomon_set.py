"""The report of a Rashomon set."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.appraisal import DEFAULT_THRESHOLDS
from plurisk.core.evaluate.multiplicity import MemberPredictions, Multiplicity
from plurisk.core.explain.explained import Explained
from plurisk.core.wording import counted, number, score, whole
from plurisk.findings.assembly import findings_of_set, set_threshold
from plurisk.findings.names import metric_name
from plurisk.findings.subjects import Quantity
from plurisk.findings.topics import is_warning
from plurisk.reports.charts.performance import ratio_chart
from plurisk.reports.layout import (
    Column,
    Entry,
    Figure,
    Report,
    Section,
    Table,
    View,
    by_topic,
    no_signal_note,
)
from plurisk.reports.roster import Roster
from plurisk.reports.sections.curves import curve_figures
from plurisk.reports.sections.distances import distances_section
from plurisk.reports.sections.importance import importance_figure
from plurisk.reports.sections.performance import INTERVALS, OUT_OF_FOLD, guide_to
from plurisk.reports.sections.record import (
    Datasets,
    cohort_facts,
    missing_text,
    provenance_section,
    settings_text,
    warnings_of,
)
from plurisk.reports.sections.stability import decisions_table
from plurisk.reports.sections.table_one import patients_section
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet


def set_report(
    found: RashomonSet,
    explained: Explained,
    members: Sequence[ModelSummary],
    base: FittedModel,
    predictions: MemberPredictions,
    threshold: float | None,
    datasets: Datasets,
) -> Report:
    roster, across, dataset = Roster(members), explained.across_models, datasets[found.dataset_id]
    quantity = Quantity.labelled(Phrases.of(base), found.explained_class)
    findings = findings_of_set(found, explained, members, base.patients, predictions, threshold)
    each = _multiplicities(found, predictions, threshold)
    decisions = decisions_table(each, Quantity.labelled(Phrases.of(found))) if across else None
    cohort = cohort_facts(
        dataset,
        found.outcome,
        found.exclusions,
        found.rows_used,
        base.patients,
        base.events,
        roster.phrases,
        missing_text(members, roster.phrases),
    )
    search = [
        ("Kept by", settings_text(found.keep.model_dump())),
        ("Curves", settings_text(found.profile.model_dump())),
        *([("Constraints", settings_text(dict(found.monotone)))] if found.monotone else []),
        *([("Cut from", found.cut_from)] if found.cut_from else []),
        ("Base model", settings_text(base.settings)),
    ]
    return Report(
        kind="Rashomon set",
        title=f"{counted(len(roster), 'model')} of the {roster.phrases.title}",
        subtitle=[dataset.name, counted(base.patients, "patient"), counted(len(found.features), "feature")],
        findings=by_topic(findings),
        undermined=any(map(is_warning, findings)),
        warnings=warnings_of([*found.warnings, *explained.warnings], roster),
        sections=[
            Section(
                "What the models have learned",
                [*curve_figures(explained, roster, quantity), importance_figure(explained, roster, quantity)],
                no_signal_note(findings),
            ),
            Section("The search", [_ratio_figure(found), _members_table(found, roster)]),
            distances_section(across, roster, quantity) if across else None,
            Section("What the choice means for patients", [decisions]),
            Section("Cohort", facts=cohort),
            patients_section(base.cohort, base.exclusions, roster.phrases, len(base.features)),
            provenance_section(found, datasets, roster, search),
        ],
    )


def _multiplicities(
    found: RashomonSet, predictions: MemberPredictions, threshold: float | None
) -> list[Multiplicity]:
    """At the threshold, and at the usual ones."""
    usual = DEFAULT_THRESHOLDS if found.outcome.type in ("binary", "time_to_event") else ()
    thresholds = sorted({set_threshold(found, predictions, threshold), *usual}, key=lambda one: one or 0)
    return [predictions.multiplicity(found.outcome.type, one) for one in thresholds]


def _ratio_figure(found: RashomonSet) -> Figure:
    metric, curve = metric_name(found.metric), found.ratio_curve
    caption = (
        "The Rashomon ratio: the share of all trials that beat each score. A steep end means many near ties."
    )
    if found.ratio_curve_complete_to is not None:
        caption += f" Racing dropped weak trials, so it stops at {score(found.ratio_curve_complete_to)}."
    kept = [member.score for member in found.members]
    chart = ratio_chart(curve, kept, metric, found.higher_is_better)
    table = Table(
        "Ratio",
        [Column(metric, score), Column("Ratio", number), Column("In the set")],
        [(p.threshold, p.ratio, "Yes" if p.threshold in kept else "No") for p in curve],
    )
    return Figure("How many models do how well", caption, [View(chart, table)])


def _members_table(found: RashomonSet, roster: Roster) -> Table:
    metric = metric_name(found.metric)
    beside = [
        name
        for name in (
            "scaled_brier" if "scaled_brier" in roster.models[0].metrics else "brier",
            "calibration_slope",
        )
        if name in roster.models[0].metrics and name != found.metric
    ]
    columns = [Column("Model"), Column("Trial", whole), Column(f"{metric}, mean over folds", score)]
    rows: list[list[Entry]] = [
        [name, member.trial, member.score, *(model.metrics.get(key) for key in beside)]
        for name, member, model in zip(roster.names, found.members, roster.models, strict=True)
    ]
    caption = f"The first is the base model. {OUT_OF_FOLD} {INTERVALS} {guide_to([found.metric, *beside])}"
    return Table(
        "The models in the set",
        [*columns, *(Column(metric_name(key), score) for key in beside)],
        rows,
        caption,
    )
