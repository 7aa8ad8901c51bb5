"""The report of an evaluation, out of fold or on a second cohort."""

from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.evaluate.results import Comparison, Shift
from plurisk.core.findings.cautions import UNDERMINING, is_warning
from plurisk.core.findings.cohorts import gaps_text
from plurisk.core.findings.names import metric_name
from plurisk.core.findings.signal import leading_metric
from plurisk.core.findings.subjects import Quantity
from plurisk.core.values import Notice
from plurisk.core.wording import counted, interval, named, number, percent, score
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.findings import findings_of_evaluation, notices_of
from plurisk.reports.layout import MOST_ROWS, Column, Figure, Report, Section, Table, View, by_topic
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.multiplicity import decisions_table
from plurisk.reports.sections.over_time import over_time_section
from plurisk.reports.sections.record import (
    Datasets,
    cohort_facts,
    missing_text,
    provenance_section,
    warnings_of,
)
from plurisk.reports.sections.regression import nested_table
from plurisk.reports.sections.sites import sites_section
from plurisk.reports.sections.subgroups import subgroups_section
from plurisk.reports.sections.table_one import patients_section
from plurisk.reports.wording import part_shown
from plurisk.schemas.evaluations import Evaluation
from plurisk.schemas.models import FittedModel, ModelSummary


def evaluation_report(evaluation: Evaluation, models: Sequence[ModelSummary], datasets: Datasets) -> Report:
    roster, first, across = Roster(models), evaluation.models[0], evaluation.across_models
    dataset, metrics = datasets[evaluation.dataset_id], [entry.metrics for entry in evaluation.models]
    key, quantity = leading_metric(first.metrics), Quantity.of(roster.outcome, None, roster.phrases.titles)
    findings = findings_of_evaluation(evaluation, models)
    text = (
        performance.how_judged(roster)
        if evaluation.out_of_fold
        else "The finished models score the rows of this dataset."
    )
    if first.class_ is not None:
        text += f" The curves set the class {named(first.class_)} against the rest."
    blocks = [
        performance.metrics_figure(roster, metrics),
        performance.metrics_table(roster, metrics, first.baseline),
        *performance.appraisal_blocks(roster, evaluation.models),
    ]
    between = across and [
        _difference_figure(across, roster, key),
        nested_table(evaluation.likelihood_ratio_tests, roster),
        decisions_table(across.multiplicity, quantity),
    ]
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
    folded = evaluation.out_of_fold and all(model.origin != "imported" for model in models)
    return Report(
        kind="Evaluation",
        title=f"{roster.title}, judged {'out of fold' if folded else 'on a given cohort'}",
        subtitle=[f"The {roster.phrases.title}", dataset.name, counted(first.patients, "patient")],
        findings=by_topic(findings),
        undermined=any(map(is_warning, findings)),
        warnings=warnings_of(_notices(evaluation, models), roster),
        sections=[
            Section("Performance", blocks, f"{text} {performance.INTERVALS}"),
            over_time_section(roster.names, evaluation.models, quantity),
            Section("Between the models", between or []),
            sites_section(
                [(name, entry.sites) for name, entry in zip(roster.names, evaluation.models, strict=True)],
                folded,
            ),
            subgroups_section(evaluation, roster, key),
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


def _difference_figure(across: Comparison, roster: Roster, key: str) -> Figure:
    others = list(zip(roster.names[1:], roster.series[1:], across.differences, strict=True))
    rows = [
        Row(name, [(series, (d.refitted or d.metrics)[key])], interval((d.refitted or d.metrics)[key]))
        for name, series, d in others[:MOST_ROWS]
    ]
    ruler = Ruler(f"{metric_name(key)}, less that of {roster.names[0]}", 0)
    keys = list(across.differences[0].metrics)
    table = Table(
        "Differences",
        [Column("Model"), *(Column(metric_name(name), score) for name in keys)],
        [[name, *((d.metrics | (d.refitted or {})).get(k) for k in keys)] for name, _, d in others],
    )
    caption = (
        f"Paired, on the {across.rows:,} rows that all models share"
        + f", over {across.repeats + 1} splits into folds" * bool(across.repeats)
        + ". Each interval stands alone: the findings allow for the number of comparisons."
        + part_shown(len(rows), len(others), "other models")
    )
    return Figure(
        "Difference from the base model",
        caption,
        [View(estimates_chart(rows, replace(roster.legend, shown=False), ruler), table)],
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
