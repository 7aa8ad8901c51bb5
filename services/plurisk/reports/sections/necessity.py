"""What a good model loses without each feature, and where one feature's effect depends on another."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.cost_results import CalibrationChange
from plurisk.core.explain.across import AcrossModels
from plurisk.core.explain.results import FeatureNecessity
from plurisk.core.studies.results import Interaction
from plurisk.core.values import Estimate
from plurisk.core.wording import exact_percent, joined, listed, number, percent, shortened, whole
from plurisk.findings.interactions import value_of
from plurisk.findings.names import family_name
from plurisk.findings.necessity import of_the_gain
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.curves import Panel, curves_chart
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.charts.theme import Legend
from plurisk.reports.layout import Column, Entry, Figure, Table, View, part_shown
from plurisk.reports.sections.curves import panels_table

_MOST_FEATURES = 20
_LOST = "Share of the gain over the average that is lost"
_ALONE, _GROUP = "Without the feature", "Without all of its group"


def _costs(entry: FeatureNecessity, across: AcrossModels) -> list[tuple[str, Estimate]]:
    assert across.margin
    costs = {_ALONE: entry.cost, _GROUP: entry.group_cost}
    return [(name, of_the_gain(cost, across.margin)) for name, cost in costs.items() if cost]


def necessity_table(across: AcrossModels) -> Table:
    columns = [
        Column("Feature"),
        Column("Answer"),
        Column(_ALONE, percent),
        Column(_GROUP, percent),
        Column("Its group"),
    ]
    rows: list[list[Entry]] = [
        [
            one.feature,
            one.answer,
            *map(dict(_costs(one, across)).get, (_ALONE, _GROUP)),
            listed(one.related, 3),
        ]
        for one in across.necessity
    ]
    return Table("Necessity", columns, rows, f"{_LOST}, with its 95% interval.")


def necessity_figure(across: AcrossModels, phrases: Phrases) -> Figure:
    entries, margin = across.necessity, across.margin
    assert margin
    rows = [
        Row(phrases.titles.get(one.feature, one.feature), _costs(one, across), one.answer) for one in entries
    ]
    ruler = Ruler(_LOST, 0, percent=True, show=percent)
    legend = Legend([_ALONE, _GROUP] if any(one.related for one in entries) else [_ALONE])
    caption = (
        f"Models were fitted again without the feature, and without its group of related features: "
        f"{joined(list(map(family_name, across.refitted)))}. The best is shown, with its 95% interval. A "
        f"feature can go if that interval ends below {exact_percent(margin.share)}. It is necessary if the "
        "loss is beyond chance, allowing for the number of features."
    ) + part_shown(_MOST_FEATURES, len(rows), "features", "top")
    view = View(estimates_chart(rows[:_MOST_FEATURES], legend, ruler), necessity_table(across))
    return Figure("Could a good model do without it?", caption, [view])


def changes_table(
    changes: Sequence[tuple[str, CalibrationChange]], heading: str, quantity: Quantity, phrases: Phrases
) -> Table | None:
    """Each change comes with its cause, which stands under the `heading`."""

    def scaled(gap: Estimate) -> Estimate:
        return gap.model_copy(
            update={name: value * quantity.factor for name, value in gap if value is not None}
        )

    columns = [
        Column(heading),
        Column("Group"),
        Column("Patients", whole),
        Column("Observed", quantity.show),
        Column("Too low before, by", number),
        Column("Too low after, by", number),
    ]
    rows: list[list[Entry]] = [
        [
            cause,
            f"{phrases.heading(one.column)}: {one.level or 'missing'}",
            one.patients,
            one.observed,
            scaled(one.gap_before),
            scaled(one.gap_after),
        ]
        for cause, one in changes
    ]
    caption = (
        f"Observed less predicted {quantity.noun}, out of fold, in {quantity.gap_unit}. Below 0, "
        "predictions are too high."
    )
    return Table("Calibration in each group", columns, rows, caption) if rows else None


def interaction_figure(found: Interaction, quantity: Quantity, phrases: Phrases) -> Figure:
    first, second = found.features
    held = shortened(phrases.titles.get(second, second), 24)
    series = [f"{held} = {value_of(second, value, phrases)}" for value in found.at]
    panel = Panel(
        first, found.grid, list(zip(series, found.curves, strict=True)), title=phrases.heading(first)
    )
    chart = curves_chart([panel], Legend(series), f"Mean predicted {quantity.noun}", quantity.is_share)
    caption = (
        f"The mean predicted {quantity.noun} if every patient had both values, by an additive model with "
        "interactions. The test is on the scale of a regression, where effects would otherwise add up."
    )
    title = f"How the effect of {phrases.feature(first)} depends on {phrases.feature(second)}"
    return Figure(title, caption, [View(chart, panels_table([panel], series))])
