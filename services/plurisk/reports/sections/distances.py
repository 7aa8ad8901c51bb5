"""How far apart the curves of several models lie."""

from collections.abc import Sequence

from plurisk.core.explain.across import AcrossModels
from plurisk.core.explain.distances import DistanceSpread
from plurisk.core.wording import number
from plurisk.findings.names import plain_name
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.rows import Ruler, box_chart
from plurisk.reports.layout import MOST_ROWS, Column, Figure, Section, Table, View, part_shown
from plurisk.reports.roster import Roster
from plurisk.reports.sections.importance import pairs_figure

_BOXES = "Boxes hold the middle half, with a line at the median, and whiskers reach the extremes."
_NOISE = "Noise floor"


def distances_section(across: AcrossModels, roster: Roster, quantity: Quantity) -> Section:
    ruler = Ruler(
        f"Distance from the base model ({quantity.gap_unit})", 0, quantity.factor, show=quantity.gap
    )
    scaled = [[quantity.factor * value for value in row] for row in across.distance_matrix or []]
    matrix = pairs_figure(
        roster,
        scaled,
        "Distance between all pairs of models",
        "The mean over features. Pale pairs tell much the same story.",
        f"Distance ({quantity.gap_unit})" if quantity.is_share else "Distance",
        lambda value: number(value, 2),
    )
    text = "A distance is the mean gap between two models’ curves for one feature."
    text += f" The base model is {roster.names[0]}."
    if across.noise_floor:
        text += (
            " The noise floor is its distance from itself, refitted with another seed: "
            "distances of that size may be chance."
        )
    blocks = [_by_model(across, roster, ruler), *_by_feature(across, ruler), matrix]
    return Section("How far apart the curves lie", blocks, text)


def _table(noun: str, boxes: Sequence[tuple[str, DistanceSpread]]) -> Table:
    columns = [Column(noun), *(Column(plain_name(name), number) for name in DistanceSpread.model_fields)]
    rows = [[label, *(getattr(box, name) for name in DistanceSpread.model_fields)] for label, box in boxes]
    return Table(f"Distances by {noun.lower()}", columns, rows)


def _by_model(across: AcrossModels, roster: Roster, ruler: Ruler) -> Figure:
    boxes: list[tuple[str, DistanceSpread]] = list(
        zip(roster.names[1:], across.distances_by_model, strict=True)
    )
    floor = [(_NOISE, across.noise_floor)] if across.noise_floor else []
    shown = [*boxes[:MOST_ROWS], *floor]
    chart = box_chart(shown, ruler, [], max(box.high for _, box in shown))
    caption = f"Each model’s distances, over all features. {_BOXES}"
    caption += part_shown(MOST_ROWS, len(boxes), "other models")
    return Figure("Distances by model", caption, [View(chart, _table("Model", [*boxes, *floor]))])


def _by_feature(across: AcrossModels, ruler: Ruler) -> list[Figure]:
    spreads = {spread.feature: spread for spread in across.distances_by_feature}
    floors = {gap.feature: gap.mean for gap in across.noise_floor.distances} if across.noise_floor else {}
    each = "Each feature’s distances, over the other models."
    if len(across.distances_by_model) == 1 or len(spreads) <= 20:
        largest = sorted(spreads, key=lambda name: -spreads[name].mean)[:20]
        parts = [
            ("Distances by feature", largest, each + part_shown(20, len(spreads), "features", "farthest"))
        ]
    else:
        among = f"Of the {len(spreads):,} features, those whose distances range"
        parts = [
            ("Distances by feature: the ten widest", across.widest, f"{each} {among} most."),
            (
                "Distances by feature: the ten narrowest",
                across.narrowest,
                f"{among} least, on the same axis.",
            ),
        ]
    reach = max(max(spreads[name].high, floors.get(name, 0)) for _, names, _ in parts for name in names)
    figures: list[Figure] = []
    for title, names, caption in parts:
        chart = box_chart(
            [(name, spreads[name]) for name in names], ruler, list(map(floors.get, names)), reach
        )
        # The first figure's file holds every feature.
        table = _table("Feature", [(name, spreads[name]) for name in (names if figures else spreads)])
        if floors:
            rows = [[*row, floors.get(str(row[0]))] for row in table.rows]
            table = Table(table.title, [*table.columns, Column(_NOISE, number)], rows)
        figures.append(Figure(title, caption, [View(chart, table)]))
    return figures
