"""How models do within groups of patients."""

from collections.abc import Mapping, Sequence
from functools import partial

from plurisk.core.evaluate.groups.subgroups import SMALL_SUBGROUP
from plurisk.core.evaluate.results import Subgroup
from plurisk.core.wording import counted, score, whole
from plurisk.findings.names import metric_guide, metric_name
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.rows import Row, Ruler, cloud_chart, estimates_chart
from plurisk.reports.layout import (
    EVERY_ROW,
    MOST_ROWS,
    Column,
    Entry,
    Figure,
    Section,
    Table,
    View,
    part_shown,
)
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.over_time import FEWEST_PATIENTS, gaps_table
from plurisk.schemas.analyses import Evaluation

Listed = Sequence[tuple[str, Mapping[str, Subgroup]]]
_GROUP = (Column("Subgroup"), Column("Size", remark=True))


def subgroups_section(evaluation: Evaluation, roster: Roster, key: str) -> Section | None:
    """Models that leave out different rows may have different groups, so groups are matched by name."""
    everyone = evaluation.models[0].subgroups
    each = [
        {_label(group): group for group in entry.subgroups if group.patients >= FEWEST_PATIENTS}
        for entry in evaluation.models
    ]
    text = f"Any group of fewer than {FEWEST_PATIENTS} patients is left out, for privacy." * bool(everyone)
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
    draw = estimates_chart if roster.few else partial(cloud_chart, names=roster.names)
    defined = [Row(r.label, [(s, e) for s, e in r.estimates if e.value is not None], r.note) for r in rows]
    keys = performance.main_metrics(evaluation.models[0].metrics)
    listed = list(zip(roster.names, each if roster.few else each[:1], strict=False))

    caption = (
        f"{metric_guide(key)}. Too few means under {SMALL_SUBGROUP} patients, or under that of one outcome."
    )
    caption += part_shown(len(rows), len(each[0]), "groups")
    drawn = [{row.label: own[row.label] for row in rows if row.label in own} for own in each[:EVERY_ROW]]
    every = _metrics_table(list(zip(roster.names, drawn, strict=False)), [key])
    figure = Figure(
        f"{metric_name(key)} by subgroup",
        caption,
        [View(draw(defined, roster.legend, Ruler(metric_name(key))), whole=every)],
    )
    quantity = Quantity.labelled(roster.phrases, evaluation.models[0].class_)
    tables = [_observed_table(listed, quantity), _metrics_table(listed, keys)]
    return Section("Subgroups", [figure, *tables, gaps_table(roster.names[0], evaluation.models[0])], text)


def _observed_table(listed: Listed, quantity: Quantity) -> Table | None:
    """A result of the first release holds neither figure."""
    groups = {label: group for label, group in listed[0][1].items() if group.observed}
    giving = [(name, own) for name, own in listed if any(g.predicted is not None for g in own.values())]
    columns = [*_GROUP, Column("Patients", whole), Column("Events", whole)]
    columns += [Column("Observed", quantity.show), *(Column(name, quantity.show) for name, _ in giving)]
    rows: list[list[Entry]] = [
        [
            *_named(label, group),
            group.patients,
            group.events,
            group.observed,
            *(own[label].predicted if label in own else None for _, own in giving),
        ]
        for label, group in groups.items()
    ]
    caption = (
        "What was observed in each group, and beside it each model’s mean prediction. A model that is right "
        "for a group lies within or near its interval."
    )
    return (
        Table(f"Observed and predicted {quantity.noun}", columns, rows, caption, EVERY_ROW) if rows else None
    )


def _metrics_table(listed: Listed, keys: Sequence[str]) -> Table:
    columns = [*_GROUP, Column("Model"), Column("Patients", whole), Column("Events", whole)]
    rows: list[list[Entry]] = [
        [*_named(label, group), name, group.patients, group.events, *map(group.metrics.get, keys)]
        for label in listed[0][1]
        for name, own in listed
        if (group := own.get(label))
    ]
    columns += [Column(metric_name(name), score) for name in keys]
    return Table("Metrics by subgroup", columns, rows, performance.guide_to(keys), EVERY_ROW)


def _named(label: str, group: Subgroup) -> tuple[str, str]:
    return label, "Too few to rely on" * group.small


def _label(group: Subgroup) -> str:
    return f"{group.column} is missing" if group.level is None else f"{group.column}: {group.level}"
