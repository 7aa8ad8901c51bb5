"""How models do within groups of patients."""

from plurisk.core.evaluate.results import Subgroup
from plurisk.core.findings.names import metric_guide, metric_name
from plurisk.core.wording import counted, score, whole
from plurisk.reports.charts.rows import Row, Ruler, cloud_chart, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Figure, Section, Table, View
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.over_time import FEWEST_PATIENTS, gaps_table
from plurisk.reports.wording import part_shown
from plurisk.schemas.evaluations import Evaluation


def subgroups_section(evaluation: Evaluation, roster: Roster, key: str) -> Section | None:
    """Models that leave out different rows may have different groups, so groups are matched by name."""
    everyone = evaluation.models[0].subgroups
    each = [
        {_label(group): group for group in entry.subgroups if group.patients >= FEWEST_PATIENTS}
        for entry in evaluation.models
    ]
    hidden = len(everyone) - len(each[0])
    text = (
        f"Left out for privacy: {counted(hidden, 'group')} of fewer than {FEWEST_PATIENTS} patients."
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
    return Section("Subgroups", [figure, table, gaps_table(roster.names[0], evaluation.models[0])], text)


def _label(group: Subgroup) -> str:
    return f"{group.column} is missing" if group.level is None else f"{group.column}: {group.level}"
