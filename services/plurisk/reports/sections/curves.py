"""Partial dependence, accumulated local effects and Lek profiles: a curve for each feature."""

from collections.abc import Callable, Sequence
from typing import cast

from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import ModelCurves, ModelLekCurves
from plurisk.core.wording import number, percent, shortened, whole
from plurisk.findings.reliance import ranking
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.curves import Panel, curves_chart
from plurisk.reports.charts.theme import Legend, headed
from plurisk.reports.layout import Column, Entry, Figure, Table, View, part_shown
from plurisk.reports.roster import MOST_CURVES, Roster

# What a page may spend on one figure's views, counted in numbers. Each panel also costs its description.
BUDGET = 300_000
_PANEL_COST = 650
_OFTEN_MISSING = 0.2
# Light to dark, for curves that have an order.
_ORDERED = ("#e69f00", "#8fb339", "#2a9d8f", "#2b7bba", "#3d4aa0", "#2a1245")


def affordable(
    positions: Sequence[int], panels_of: Callable[[int], Sequence[Panel]]
) -> dict[int, Sequence[Panel]]:
    """The panels of as many of the positions, in order, as a page has room for. There is always one."""
    chosen: dict[int, Sequence[Panel]] = {}
    spent = 0
    for position in positions:
        panels = panels_of(position)
        spent += sum(map(_cost, panels))
        if chosen and spent > BUDGET:
            break
        chosen[position] = panels
    return chosen


def _cost(panel: Panel) -> int:
    """A point that stands alone takes more room than a point on a line."""
    return _PANEL_COST + len(panel.grid) * (len(panel.curves) + 3) * (6 if panel.stepwise else 1)


def panels_table(panels: Sequence[Panel], names: Sequence[str]) -> Table:
    """`names` head the curves."""
    first, rows = panels[0], []
    titles = [*names[: len(first.curves)], *(["Lowest", "Highest"] if first.band else [])]
    columns = [Column("Value"), *(Column(title, number) for title in titles)]
    for panel in panels:
        lists: list[Sequence[Entry]] = [
            panel.grid,
            *(values for _, values in panel.curves),
            *(panel.band or ()),
        ]
        lists += [panel.support] if panel.support else []
        lead = [panel.title or panel.name] if len(panels) > 1 else []
        rows += [[*lead, *row] for row in zip(*lists, strict=True)]
    columns = [
        *[Column("Panel")] * (len(panels) > 1),
        *columns,
        *[Column("Rows", whole)] * bool(first.support),
    ]
    return Table(first.name, columns, rows)


def crowd_note(roster: Roster) -> str:
    if roster.few:
        return ""
    return f" The band spans all {len(roster):,} models.{part_shown(MOST_CURVES, len(roster), 'curves')}"


def curve_figures(explained: Explained, roster: Roster, quantity: Quantity) -> list[Figure]:
    """The top features at a glance, and then any one at full size."""
    order, across = ranking(explained), explained.across_models
    entries = cast(Sequence[ModelCurves], explained.models)

    rows = max(entries[0].rows_used, *(sum(curve.support) for curve in entries[0].features))

    def panel(j: int) -> Panel:
        own = entries[0].features[j]
        curves = [(s, e.features[j].values) for s, e in zip(roster.lines, entries, strict=False)]
        band = None if across is None or roster.few else (across.envelopes[j].low, across.envelopes[j].high)
        # The curve gives every patient a value, though it may have been measured in few.
        missing = 1 - sum(own.support) / rows
        note = f"{percent(missing, 0)} missing" * (missing >= _OFTEN_MISSING)
        title = roster.phrases.heading(own.name)
        named = next((one.points or () for one in explained.shapes or () if one.name == own.name), ())
        return Panel(own.name, own.grid, curves, own.support, band, title=title, note=note, named=named)

    if explained.method.type == "partial_dependence":
        title = f"Mean predicted {quantity.noun}"
        meaning = f"The mean predicted {quantity.noun} if every patient had that value."
    else:
        title = f"Absolute change in {quantity.noun}"
        meaning = (
            f"How predicted {quantity.noun} moves about its mean, measured among patients near each value."
        )
    meaning += (
        f" Grey bars show where the patients are: trust a curve less where they are few.{crowd_note(roster)}"
    )
    top = [panel(j) for j in order[:6]]
    overview = Figure(
        "The features with the largest curves" if len(order) > len(top) else "All features at a glance",
        meaning,
        [
            View(
                curves_chart(top, roster.line_legend, title, quantity.is_share),
                panels_table(top, roster.names),
            )
        ],
    )
    positions = {feature.name: j for j, feature in enumerate(entries[0].features)}
    widest = [positions[name] for name in across.widest] if across and len(roster) > 2 else []
    chosen = affordable(list(dict.fromkeys([*widest, *order])), lambda j: [panel(j)])
    caption = "It starts with the feature whose distances between models range most." if widest else ""
    picker = _picker(
        chosen,
        len(order),
        roster.names,
        roster.line_legend,
        title,
        quantity,
        meaning if len(order) == 1 else caption,
    )
    return [overview, picker] if len(order) > 1 else [picker]


def lek_figure(explained: Explained, roster: Roster, quantity: Quantity) -> Figure:
    """One model's six curves share a panel. Several models get a panel for each quantile."""
    entries, across = cast(Sequence[ModelLekCurves], explained.models), explained.across_models
    quantiles = [curve.quantile for curve in entries[0].features[0].curves]
    held = [{0.0: "Minimum", 1.0: "Maximum"}.get(q, f"{100 * q:g}th percentile") for q in quantiles]

    def panels(j: int) -> list[Panel]:
        own = entries[0].features[j]
        if across is None:
            curves = [(h, c.values) for h, c in zip(held, own.curves, strict=True)]
            return [Panel(own.name, own.grid, curves, title=roster.phrases.heading(own.name))]
        drawn = list(zip(roster.lines, entries, strict=False))
        bands = across.envelopes[j * len(held) : (j + 1) * len(held)]
        return [
            Panel(
                own.name,
                own.grid,
                [(series, entry.features[j].curves[q].values) for series, entry in drawn],
                band=None if roster.few else (band.low, band.high),
                title=f"Others at {held[q].lower()}",
            )
            for q, band in enumerate(bands)
        ]

    order = ranking(explained)
    names, legend = (roster.names, roster.line_legend) if across else (held, Legend(held, colours=_ORDERED))
    caption = (
        "The prediction along one feature, with all others held at their minimum, a percentile or their "
        "maximum. Categories stay at their commonest level. Such a patient may not exist."
        + crowd_note(roster)
    )
    title = f"Predicted {quantity.noun}"
    return _picker(affordable(order, panels), len(order), names, legend, title, quantity, caption)


def _picker(
    chosen: dict[int, Sequence[Panel]],
    total: int,
    names: Sequence[str],
    legend: Legend,
    title: str,
    quantity: Quantity,
    caption: str,
) -> Figure:
    """The list is alphabetical, to find a feature by. The first that was chosen is selected."""
    listed = sorted(chosen, key=lambda j: chosen[j][0].name.casefold())
    views = []
    for panels in (chosen[j] for j in listed):
        chart = curves_chart(panels, legend, title, quantity.is_share)
        chart = headed(chart, shortened(panels[0].name, 90)) if len(panels) > 1 else chart
        views.append(View(chart, panels_table(panels, names), panels[0].name))
    if len(chosen) < total:
        caption += part_shown(len(chosen), total, "features", "top") + " For another, explain it by name."
    return Figure("Curves of one feature", caption, views, "Feature", listed.index(next(iter(chosen))))
