"""The report of an evaluation, out of fold or on a second cohort."""

from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.evaluate.results import Comparison, Shift, Subgroup
from plurisk.core.wording import counted, interval, joined, named, number, percent, score, whole
from plurisk.reports.charts.rows import Row, Ruler, cloud_chart, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Figure, Finding, Report, Section, Table, View
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.multiplicity import decision_finding, decisions_table
from plurisk.reports.sections.record import Datasets, cohort_facts, provenance_section, warnings_of
from plurisk.reports.wording import Quantity, metric_guide, metric_name, outcome_name, part_shown
from plurisk.schemas.evaluations import Evaluation
from plurisk.schemas.models import ModelSummary

# The figures of a smaller group come close to being its patients' own.
_FEWEST_PATIENTS = 10


def evaluation_report(evaluation: Evaluation, models: Sequence[ModelSummary], datasets: Datasets) -> Report:
    roster, first, across = Roster(models), evaluation.models[0], evaluation.across_models
    dataset, metrics = datasets[evaluation.dataset_id], [entry.metrics for entry in evaluation.models]
    key, quantity = performance.leading_metric(first.metrics), Quantity.of(roster.outcome)
    where = "Out of fold" if evaluation.out_of_fold else f"On {named(dataset.name)}"
    findings = [performance.performance_finding(roster, metrics, where)]
    findings += [_difference_finding(across, roster, key)] if across else []
    findings += performance.appraisal_findings(first, roster.names[0] if across else "this model")
    if across and across.multiplicity:
        middle = across.multiplicity[len(across.multiplicity) // 2]
        patients = across.rows if first.rows == first.patients else first.patients
        findings.append(decision_finding(middle, across.rows, patients, quantity))
    text = (
        performance.OUT_OF_FOLD
        if evaluation.out_of_fold
        else "The finished models score the rows of this dataset."
    )
    if first.class_ is not None:
        text += f" The curves set the class {named(first.class_)} against the rest."
    blocks = [
        performance.metrics_figure(roster, metrics),
        performance.metrics_table(roster, metrics),
        *performance.appraisal_blocks(roster, evaluation.models),
    ]
    between = across and [
        _difference_figure(across, roster, key),
        decisions_table(across.multiplicity, quantity),
    ]
    cohort = cohort_facts(
        dataset, roster.outcome, evaluation.exclusions, first.rows, first.patients, first.events
    )
    return Report(
        kind="Evaluation",
        title=f"{roster.title}, judged {'out of fold' if evaluation.out_of_fold else 'on a given cohort'}",
        subtitle=[f"The {outcome_name(roster.outcome)}", dataset.name, counted(first.patients, "patient")],
        findings=findings,
        warnings=warnings_of(evaluation.warnings, roster),
        sections=[
            Section("Performance", blocks, f"{text} {performance.INTERVALS}"),
            Section("Between the models", between or []),
            _subgroups_section(evaluation, roster, key),
            Section("Cohort", [_shifts_table(evaluation.shifts or [])], facts=cohort),
            provenance_section(evaluation, datasets, roster, []),
        ],
    )


def _difference_finding(across: Comparison, roster: Roster, key: str) -> Finding:
    verdicts: dict[str, list[str]] = {"higher": [], "lower": []}
    for name, difference in zip(roster.names[1:], across.differences, strict=True):
        estimate = difference.metrics[key]
        if estimate.low is not None and estimate.high is not None and estimate.low * estimate.high > 0:
            verdicts["higher" if estimate.low > 0 else "lower"].append(name)
    parts = [
        f"clearly {side} for {joined(names) if len(names) <= 3 else counted(len(names), 'model')}"
        for side, names in verdicts.items()
        if names
    ]
    others = roster.names[1] if len(roster) == 2 else "any other model"
    verdict = ", and ".join(parts) or f"not clearly different for {others}"
    return Finding(
        "Differences",
        f"Against {roster.names[0]}, on the same patients, the {metric_name(key)} is {verdict}.",
    )


def _difference_figure(across: Comparison, roster: Roster, key: str) -> Figure:
    others = list(zip(roster.names[1:], roster.series[1:], across.differences, strict=True))
    rows = [
        Row(name, [(series, d.metrics[key])], interval(d.metrics[key]))
        for name, series, d in others[:MOST_ROWS]
    ]
    ruler = Ruler(f"{metric_name(key)}, less that of {roster.names[0]}", 0)
    keys = list(across.differences[0].metrics)
    table = Table(
        "Differences",
        [Column("Model"), *(Column(metric_name(name), score) for name in keys)],
        [[name, *(d.metrics[k] for k in keys)] for name, _, d in others],
    )
    caption = (
        f"Paired, on the {across.rows:,} rows that all models share. An interval that crosses zero shows "
        f"no clear difference.{part_shown(len(rows), len(others), 'other models')}"
    )
    return Figure(
        "Difference from the base model",
        caption,
        [View(estimates_chart(rows, replace(roster.legend, shown=False), ruler), table)],
    )


def _subgroups_section(evaluation: Evaluation, roster: Roster, key: str) -> Section | None:
    """Models that leave out different rows may have different groups, so groups are matched by name."""
    everyone = evaluation.models[0].subgroups
    each = [
        {_label(group): group for group in entry.subgroups if group.patients >= _FEWEST_PATIENTS}
        for entry in evaluation.models
    ]
    hidden = len(everyone) - len(each[0])
    text = (
        f"Left out for privacy: {counted(hidden, 'group')} of fewer than {_FEWEST_PATIENTS} patients."
        if hidden
        else ""
    )
    if not each[0]:
        return Section("Subgroups", text=text)
    rows = [
        Row(
            label,
            [
                (s, own[label].metrics[key])
                for s, own in zip(roster.series, each, strict=True)
                if label in own
            ],
            f"{counted(group.patients, 'patient')}{', too few' if group.small else ''}",
        )
        for label, group in list(each[0].items())[:MOST_ROWS]
    ]
    draw = estimates_chart if roster.few else cloud_chart
    defined = [Row(r.label, [(s, e) for s, e in r.estimates if e.value is not None], r.note) for r in rows]
    keys = performance.main_metrics(evaluation.models[0].metrics)
    listed = zip(roster.names, each if roster.few else each[:1], strict=False)
    columns = [Column("Subgroup"), Column("Model"), Column("Patients", whole), Column("Events", whole)]
    table = Table(
        "Metrics by subgroup",
        [*columns, *(Column(metric_name(name), score) for name in keys)],
        [
            [label, name, group.patients, group.events, *(group.metrics.get(k) for k in keys)]
            for name, own in listed
            for label, group in own.items()
        ],
    )
    caption = f"{metric_guide(key)}. Don’t rely on a group marked as too few."
    caption += part_shown(len(rows), len(each[0]), "groups")
    figure = Figure(
        f"{metric_name(key)} by subgroup",
        caption,
        [View(draw(defined, roster.legend, Ruler(metric_name(key))))],
    )
    return Section("Subgroups", [figure, table], text)


def _label(group: Subgroup) -> str:
    return f"{group.column} is missing" if group.level is None else f"{group.column}: {group.level}"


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
