"""The look that all charts share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plurisk.reports.layout import Chart

# Okabe and Ito's palette, which holds under every common colour blindness. Dashes and shapes repeat what
# the colours say, for a page printed in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, VERMILION = COLOURS[:2]
INK, GREY, PALE = "#1c2733", "#5b6875", "#c3ccd5"
_CROWD = (VERMILION, BLUE, COLOURS[2], INK, COLOURS[3], COLOURS[4])
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4], [12, 3])
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")

CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    # Vega-Lite would paste axis titles, which hold users' text, into the expressions that describe marks.
    "aria": False,
    "background": "white",
    "padding": 6,
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "labelColor": GREY,
        "labelFlush": False,
        "labelSeparation": 8,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "titleColor": INK,
        "titlePadding": 8,
        "gridColor": "#e8ecf0",
        "domainColor": PALE,
        "tickColor": PALE,
    },
    "legend": {"orient": "top", "labelFontSize": 13, "labelColor": INK, "labelLimit": 260, "offset": 10},
    "title": {
        "anchor": "start",
        "fontSize": 13,
        "color": INK,
        "subtitleColor": INK,
        "subtitleFontSize": 13,
        "subtitlePadding": 5,
        "subtitleLineHeight": 17,
    },
    "text": {"fontSize": 13, "color": INK},
    "concat": {"spacing": 28},
}


@dataclass(frozen=True)
class Legend:
    """Rows name their entry in the field `series`. In a `crowd`, the first entry stands out."""

    entries: Sequence[str]
    crowd: bool = False
    colours: Sequence[str] = COLOURS
    shown: bool = True

    def encoding(self, mark: str) -> Chart:
        """For a `line`, a `point` or a `bar`."""
        colours: Sequence[str] = _CROWD if self.crowd else self.colours
        ranges: dict[str, Sequence[Any]] = {"color": colours}
        guide: Chart = {"title": None, "columns": 4 if max(map(len, self.entries)) > 14 else 6}
        if mark == "line":
            ranges["strokeDash"] = (_DASHES[0], *_DASHES) if self.crowd else _DASHES
            guide |= {"symbolType": "stroke", "symbolSize": 700, "symbolStrokeWidth": 2.5}
        elif mark == "point":
            ranges["shape"] = ("diamond", *_SHAPES[:3], *_SHAPES[4:]) if self.crowd else _SHAPES
        return {
            channel: {
                "field": "series",
                "type": "nominal",
                "scale": {"domain": list(self.entries), "range": list(values[: len(self.entries)])},
                "legend": guide | {"symbolOpacity": 1} if self.shown and len(self.entries) > 1 else None,
            }
            for channel, values in ranges.items()
        }


def rounded(value: float | None, digits: int = 5) -> float | None:
    """More digits would only make the page larger."""
    return None if value is None else float(f"{value:.{digits}g}")


def layered(*layers: Chart) -> list[Chart]:
    """Vega warns of a layer without rows."""
    return [one for one in layers if one["data"]["values"]]


def heading(text: str) -> Chart:
    """Vega takes a title such as `if` or `constructor` for a name in its language, unless a space follows."""
    return {"text": f"{text} ", "frame": "group"}


def headed(chart: Chart, title: str, *subtitle: str) -> Chart:
    large = {"subtitle": list(subtitle) or "", "fontSize": 15, "offset": 12}
    return chart | {"title": heading(title) | large}


def at(field: str) -> Chart:
    return {"field": field, "type": "quantitative"}


def axis(field: str, title: str | None, percent: bool = False, ticks: int = 6, **scale: Any) -> Chart:
    guide: Chart = {"title": title, "tickCount": ticks} | ({"format": "~%"} if percent else {})
    return at(field) | {
        "axis": guide,
        "scale": ({} if scale.get("type") == "log" else {"zero": False}) | scale,
    }


def layer(mark: str, rows: Sequence[Chart], encoding: Chart, **style: Any) -> Chart:
    """Rows with a `tip` show it under the pointer."""
    tip = {"tooltip": {"field": "tip"}} if rows and "tip" in rows[0] else {}
    return {"mark": {"type": mark, **style}, "data": {"values": list(rows)}, "encoding": encoding | tip}


def lines(rows: Sequence[Chart], legend: Legend, x: Chart, y: Chart, width: float = 2.2) -> Chart:
    """A line for each row, from its lists `x` and `y`. In a crowd, the base lies on top."""
    ordered = [row | {"line": i} for i, row in enumerate(rows)]
    first = {"test": "datum.line == 0"}
    encoding = legend.encoding("line") | {"x": x, "y": y, "detail": {"field": "line"}}
    encoding["strokeWidth"] = {"value": width}
    if legend.crowd:
        encoding |= {
            "strokeWidth": {"condition": first | {"value": 3}, "value": 1.2},
            "opacity": {"condition": first | {"value": 1}, "value": 0.65},
        }
    drawn = layer("line", ordered[:: -1 if legend.crowd else 1], encoding, clip=True)
    return drawn | {"transform": [{"flatten": ["x", "y"]}]}
