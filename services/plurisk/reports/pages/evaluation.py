"""The report of an evaluation, out of fold or on a second cohort."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import Shift
from plurisk.core.values import Finding, Notice
from plurisk.core.wording import counted, number, percent
from plurisk.findings.assembly import findings_of_evaluation, notices_of
from plurisk.findings.cohorts import gaps_text
from plurisk.findings.topics import UNDERMINING, is_warning
from plurisk.reports.layout import Column, Report, Section, Table, by_topic
from plurisk.reports.roster import Roster
from plurisk.reports.sections.judged import is_folded, judged_sections
from plurisk.reports.sections.record import (
    Datasets,
    cohort_facts,
    missing_text,
    provenance_section,
    warnings_of,
)
from plurisk.reports.sections.table_one import patients_section
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.models import FittedModel, ModelSummary


def evaluation_report(
    evaluation: Evaluation,
    models: Sequence[ModelSummary],
    datasets: Datasets,
    findings: Sequence[Finding] = (),
) -> Report:
    """If `evaluation` is veiled, `findings` are those of the whole one."""
    roster, first, dataset = Roster(models), evaluation.models[0], datasets[evaluation.dataset_id]
    findings = findings or findings_of_evaluation(evaluation, models)
    cohort = cohort_facts(
        dataset,
        roster.outcome,
        evaluation.exclusions,
        first.rows,
        first.patients,
        first.events,
        roster.phrases,
        _missing(evaluation, roster),
    )
    folded = is_folded(evaluation, roster)
    return Report(
        kind="Evaluation",
        title=f"{roster.title}, judged {'out of fold' if folded else 'on a given cohort'}",
        subtitle=[f"The {roster.phrases.title}", dataset.name, counted(first.patients, "patient")],
        findings=by_topic(findings),
        undermined=any(map(is_warning, findings)),
        warnings=warnings_of(_notices(evaluation, models), roster),
        sections=[
            *judged_sections(evaluation, roster),
            Section("Cohort", [_shifts_table(evaluation.shifts or [])], facts=cohort),
            patients_section(base.cohort, base.exclusions, roster.phrases, len(base.features))
            if evaluation.out_of_fold and isinstance(base := models[0], FittedModel)
            else None,
            provenance_section(evaluation, datasets, roster, []),
        ],
    )


def _notices(evaluation: Evaluation, models: Sequence[ModelSummary]) -> list[Notice]:
    """Of the models' own warnings, those that undermine any use of them."""
    inherited = notices_of([], models, inherit=True)
    return [
        *evaluation.warnings,
        *(notice for notice in inherited if notice.code in (*UNDERMINING, "own_imputation", "absent_level")),
    ]


def _missing(evaluation: Evaluation, roster: Roster) -> str:
    if evaluation.out_of_fold:
        return missing_text(roster.models, roster.phrases)
    if not evaluation.missing:
        return "" if evaluation.missing is None else "None"
    return (
        f"Empty cells: {gaps_text(evaluation.missing, roster.phrases)}. Each model treats them as in "
        "training."
    )


def _shifts_table(shifts: Sequence[Shift]) -> Table | None:
    columns = [
        Column("Feature"),
        Column("Shifted"),
        Column("Distance", number),
        Column("Standardised difference", number),
    ]
    columns += [Column("Missing in training", percent), Column("Missing here", percent)]
    rows = [
        (
            s.feature,
            "Yes" if s.shifted else "No",
            s.distance,
            s.standardized_difference,
            s.missing_in_training,
            s.missing_in_cohort,
        )
        for s in shifts
    ]
    caption = "The largest shifts come first. The distance runs from 0, for the same distribution, to 1."
    return (
        Table("How this cohort differs from the training data", columns, rows, caption, most=10)
        if rows
        else None
    )
