"""A value for each pair of models."""

from collections.abc import Sequence

from plurisk.core.wording import Format
from plurisk.reports.charts.theme import INK, LETTER, at, layer, narrowed, rounded
from plurisk.reports.layout import Chart

_MOST_WITH_NUMBERS = 12


def matrix_chart(
    names: Sequence[str], values: Sequence[Sequence[float | None]], title: str, show: Format
) -> Chart:
    """`names` are ours, and unique. One hue from light to dark reads the same without colour."""
    cells = [
        {"row": row, "column": column, "value": rounded(value), "text": show(value)}
        | {"tip": f"{row} and {column}: {show(value)}"}
        for row, own in zip(names, values, strict=True)
        for column, value in zip(names, own, strict=True)
        if value is not None and row != column
    ]
    known = [
        value for i, own in enumerate(values) for j, value in enumerate(own) if value is not None and i != j
    ]
    low, high = min(known, default=0.0), max(known, default=1.0)
    span, step = high - low or 1.0, min(64, 560 // len(names))
    small = max(min(64, 200 // len(names)), 14)
    guide = {"title": None, "domain": False, "ticks": False, "labelColor": INK, "labelPadding": 6}
    guide["labelLimit"] = 0  # Vega would cut off the ends, which tell the names apart
    place = {"type": "nominal", "scale": {"domain": list(names), "paddingInner": 0.05}}
    slant = narrowed({"labelAngle": -40 if step > 30 else -90, "labelOverlap": False}, labelAngle=-90)
    grid = {
        "x": place | {"field": "column", "axis": guide | slant},
        "y": place | {"field": "row", "axis": guide},
    }
    shade = at("value") | {
        "scale": {
            "range": ["#eef5fb", "#a9cde6", "#1668a5", "#08306b"],
            "domain": [low, low + 0.5 * span, low + 0.75 * span, low + span],
        },
        "legend": {
            "title": title.replace(" (", "\n(").splitlines(),
            "orient": "right",
            "titleFontWeight": "normal",
            "offset": 20,
        }
        | {"titleFontSize": 12, "labelFontSize": 12, "gradientLength": min(step * len(names) - 40, 200)}
        | {
            "narrow": {"title": title, "orient": "top", "offset": 8, "gradientLength": 180, "titleLimit": 200}
        },
    }
    layers = [layer("rect", cells, grid | {"color": shade})]
    if len(names) <= _MOST_WITH_NUMBERS:
        dark = {"test": {"field": "value", "gt": low + 0.65 * span}, "value": "white"}
        ink = {"text": {"field": "text"}, "color": {"condition": dark, "value": INK}}
        fits = all(LETTER * len(str(cell["text"])) < small for cell in cells)
        layers.append(layer("text", cells, grid | ink, fontSize=12, narrow={"opacity": int(fits)}))
    chart = {"width": step * len(names), "height": min(step, 34) * len(names), "layer": layers}
    return narrowed(chart, width=small * len(names), height=min(small, 34) * len(names))
