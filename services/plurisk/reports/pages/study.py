"""The report of a study."""

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.appraisal import DEFAULT_THRESHOLDS
from plurisk.core.wording import counted, joined, percent, score, whole
from plurisk.findings.names import metric_name
from plurisk.findings.signal import leading_metric
from plurisk.findings.study_assembly import StudyParts
from plurisk.findings.subjects import Quantity
from plurisk.findings.summary import beyond_summary
from plurisk.findings.topics import is_warning
from plurisk.reports.layout import Column, Figure, Report, Section, Table, by_topic
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.curves import curve_figures
from plurisk.reports.sections.extraction import extraction_section
from plurisk.reports.sections.horizons import horizons_table
from plurisk.reports.sections.importance import importance_figure
from plurisk.reports.sections.methods import Methods
from plurisk.reports.sections.necessity import changes_table, interaction_figure, necessity_figure
from plurisk.reports.sections.record import Datasets, provenance_section, settings_text, warnings_of
from plurisk.reports.sections.sites import sites_section
from plurisk.reports.sections.stability import decisions_table, movement_table, stability_figure
from plurisk.reports.sections.stays import stays_section
from plurisk.reports.sections.subgroups import subgroups_section
from plurisk.reports.sections.table_one import patients_section
from plurisk.reports.sections.tripod import tripod_section
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.studies import Study

_HANDLING = {
    "rows_dropped": "rows left out",
    "imputed": "a typical value",
    "multiple": "multiple imputation",
    "own_value": "a value of its own",
}


def study_report(study: Study, parts: StudyParts, datasets: Datasets) -> Report:
    """Without signal, no chart shows a factor or a disagreement."""
    leading, members, signal = Roster(parts.models[:2]), Roster(parts.members), study.verdict != "no_signal"
    quantity, evaluation = parts.quantity, _of_leading(parts.evaluation)
    judged = (
        f"{performance.OUT_OF_FOLD} For each fold, the consensus’s members were chosen again without it. "
        f"{leading.names[1]} is the benchmark. {performance.INTERVALS}"
    )
    second = None
    if validation := parts.validation and _of_leading(parts.validation):
        text = f"The finished models score the rows of {datasets[validation.dataset_id].name}."
        second = Section("The second cohort", _performance(validation, leading), text)
    learned = [
        necessity_figure(parts.necessity, parts.phrases)
        if parts.necessity
        else importance_figure(parts.importance, members, quantity),
        *curve_figures(parts.curves, members, quantity),
        *(interaction_figure(one, quantity, parts.phrases) for one in study.interactions),
    ]
    for_patients = [
        stability_figure(study.stability, quantity),
        movement_table(study.stability, quantity),
        _decisions(study, parts),
    ]
    facts = [("Rashomon set", study.rashomon_set_id), ("Benchmark", settings_text(parts.benchmark.settings))]
    return Report(
        kind="Study",
        title=f"The {parts.phrases.title}",
        subtitle=[
            datasets[study.dataset_id].name,
            counted(study.patients, "patient"),
            counted(len(study.features), "feature"),
        ],
        summary=study.summary,
        findings=by_topic(beyond_summary(study.findings, study.summary)),
        undermined=any(map(is_warning, study.findings)),
        warnings=warnings_of(study.warnings, members),
        sections=[
            _revision(study, parts),
            Section("Performance", _performance(evaluation, leading), judged),
            second,
            stays_section(leading, evaluation.models) if signal else None,
            Section("Single patients", for_patients) if signal else None,
            Section("What the members have learned", learned) if signal else None,
            Section("The members", [_members_table(parts, members)]) if signal else None,
            subgroups_section(evaluation, leading, leading_metric(evaluation.models[0].metrics)),
            sites_section(
                [(name, one.sites) for name, one in zip(leading.names, evaluation.models, strict=True)], True
            ),
            extraction_section(datasets[study.dataset_id]),
            patients_section(study.cohort, study.exclusions, parts.phrases, len(study.features)),
            Section("Missing values", [_missing_table(study, parts.quantity, leading)]),
            provenance_section(study, datasets, leading, facts, members),
            tripod_section(
                Methods(
                    parts.consensus,
                    evaluation.models[0],
                    datasets[study.dataset_id],
                    parts.found,
                    parts.benchmark,
                    parts.evaluation,
                    parts.validation,
                )
            ),
        ],
    )


def _revision(study: Study, parts: StudyParts) -> Section | None:
    if not study.revision:
        return None
    table = changes_table(
        [("The revision", one) for one in study.revision.subgroups], "Change", parts.quantity, parts.phrases
    )
    return Section("The revision", [table], facts=[("Revises", study.revision.parent_id)])


def _of_leading(evaluation: Evaluation) -> Evaluation:
    """The consensus and the benchmark alone."""
    return evaluation.model_copy(
        update={"models": evaluation.models[:2], "model_ids": evaluation.model_ids[:2]}
    )


def _performance(evaluation: Evaluation, roster: Roster) -> list[Figure | Table | None]:
    metrics = [entry.metrics for entry in evaluation.models]
    return [
        performance.metrics_table(roster, metrics, evaluation.models[0].baseline),
        horizons_table(roster, [entry.horizons for entry in evaluation.models]),
        *performance.appraisal_blocks(roster, evaluation.models),
    ]


def _decisions(study: Study, parts: StudyParts) -> Table | None:
    usual = DEFAULT_THRESHOLDS if study.outcome.type in ("binary", "time_to_event") else ()
    thresholds = sorted({study.stability.threshold, *usual}, key=lambda one: one or 0)
    each = [parts.predictions.multiplicity(study.outcome.type, one) for one in thresholds]
    return decisions_table(each, Quantity.labelled(Phrases.of(study))) if len(parts.members) > 1 else None


def _members_table(parts: StudyParts, roster: Roster) -> Table:
    keys = [
        key
        for key in dict.fromkeys((parts.found.metric, "roc_auc", "r_squared", "calibration_slope"))
        if key in parts.members[0].metrics
    ]
    rows = [
        [name, *map(one.metrics.get, keys)] for name, one in zip(roster.names, parts.members, strict=True)
    ]
    caption = (
        f"Kept from {counted(len(parts.found.trials), 'model')} tried. The choice flatters their figures a "
        f"little, which it doesn’t the consensus’s. {performance.INTERVALS} {performance.guide_to(keys)}"
    )
    return Table(
        "Out of fold", [Column("Model"), *(Column(metric_name(key), score) for key in keys)], rows, caption
    )


def _missing_table(study: Study, quantity: Quantity, roster: Roster) -> Table | None:
    answers = {True: "Yes", False: "Not shown", None: "Not tested"}
    columns = [
        Column("Feature"),
        Column("Rows", whole),
        Column("Share", percent),
        Column("Taken as"),
        Column(f"Observed {quantity.noun} if missing", quantity.show),
        Column("If present", quantity.show),
        Column("Linked to the outcome"),
    ]
    rows = [
        (
            roster.phrases.heading(one.feature),
            one.rows,
            one.share,
            joined([_HANDLING[how] for how in one.handling], "or"),
            one.outcome_when_missing,
            one.outcome_when_present,
            answers[one.predicts_outcome],
        )
        for one in study.missing
    ]
    caption = "The test allows for the number of features. Members may treat a gap differently."
    return Table("Gaps in each feature", columns, rows, caption, most=12) if rows else None
