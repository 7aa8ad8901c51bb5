"""What an evaluation measured: each model's performance, the gaps between them, periods, sites and groups."""

from dataclasses import replace

from plurisk.core.evaluate.results import Comparison
from plurisk.core.wording import exact_percent, interval, named, score
from plurisk.findings.names import metric_name
from plurisk.findings.signal import leading_metric
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Entry, Figure, Section, Table, View, part_shown
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.horizons import horizons_table
from plurisk.reports.sections.over_time import over_time_section
from plurisk.reports.sections.regression import nested_table
from plurisk.reports.sections.sites import sites_section
from plurisk.reports.sections.stability import decisions_table
from plurisk.reports.sections.stays import stays_section
from plurisk.reports.sections.subgroups import subgroups_section
from plurisk.schemas.analyses import Evaluation


def is_folded(evaluation: Evaluation, roster: Roster) -> bool:
    return evaluation.out_of_fold and all(model.origin != "imported" for model in roster.models)


def judged_sections(evaluation: Evaluation, roster: Roster) -> list[Section | None]:
    first, across, entries = evaluation.models[0], evaluation.across_models, evaluation.models
    metrics, key = [entry.metrics for entry in entries], leading_metric(first.metrics)
    quantity = Quantity.labelled(roster.phrases)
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
        horizons_table(roster, [entry.horizons for entry in entries]),
        *performance.appraisal_blocks(roster, entries),
    ]
    between = across and [
        _difference_figure(across, roster, key),
        _differences_table(across, roster, {at.threshold for at in first.thresholds}),
        nested_table(evaluation.likelihood_ratio_tests, roster),
        decisions_table(across.multiplicity, quantity),
    ]
    sites = [(name, entry.sites) for name, entry in zip(roster.names, entries, strict=True)]
    return [
        Section("Performance", blocks, f"{text} {performance.INTERVALS}"),
        stays_section(roster, entries),
        over_time_section(roster.names, entries, quantity),
        Section("Between the models", between or []),
        sites_section(sites, is_folded(evaluation, roster)),
        subgroups_section(evaluation, roster, key),
    ]


def _differences_table(across: Comparison, roster: Roster, thresholds: set[float]) -> Table | None:
    """For a few models. A crowd's are in the figure's file."""
    each = [
        {metric_name(name): gap for name, gap in (one.metrics | (one.refitted or {})).items()}
        | {
            f"Net benefit at {exact_percent(at.threshold)}": at.difference
            for at in one.net_benefit
            if at.threshold in thresholds
        }
        for one in across.differences
    ]
    rows: list[list[Entry]] = [[title, *(own.get(title) for own in each)] for title in each[0]]
    columns = [Column("Metric"), *(Column(name, score) for name in roster.names[1:])]
    caption = "Paired on the same patients. Among so many intervals, some may exclude 0 by chance."
    return Table(f"Each model less {roster.names[0]}", columns, rows, caption) if roster.few else None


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
