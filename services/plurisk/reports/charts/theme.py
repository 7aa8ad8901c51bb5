"""The look that all charts share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plurisk.core.wording import shortened
from plurisk.reports.layout import Chart

# Okabe and Ito's palette, which holds under every common colour blindness. Dashes and shapes repeat what
# the colours say, for a page printed in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, VERMILION = COLOURS[:2]
INK, GREY, PALE = "#1c2733", "#5b6875", "#c3ccd5"
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4], [12, 3])
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")
# In a crowd the base is black, and no two of the others share both a colour and a dash or a shape.
_CROWD: dict[str, Sequence[Any]] = {
    "color": (INK, *COLOURS, *COLOURS),
    "strokeDash": (_DASHES[0], *(_DASHES[(k + k // 6) % 3] for k in range(12))),
    "shape": ("diamond", *(_SHAPES[(k + k // 6) % 3] for k in range(12))),
}
# In pixels: a whole chart on a phone, a plot with an axis at its side there, and an average letter.
PHONE, PHONE_PLOT, LETTER = 344, 284, 7

CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    # Vega-Lite would paste axis titles, which hold users' text, into the expressions that describe marks.
    "aria": False,
    # The series under the pointer, which `drawChart` sets.
    "params": [{"name": "pointed", "value": None}],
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
    "axisY": {"labelPadding": 4},
    "legend": {"orient": "top", "labelFontSize": 13, "labelColor": INK, "labelLimit": 420, "offset": 10},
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
        styles = _CROWD if self.crowd else {"color": self.colours, "strokeDash": _DASHES, "shape": _SHAPES}
        channels = {"line": ("color", "strokeDash"), "point": ("color", "shape")}.get(mark, ("color",))
        ranges: dict[str, Sequence[Any]] = {channel: styles[channel] for channel in channels}
        entry = 40 + 5.8 * max(map(len, self.entries))
        guide = narrowed({"title": None, "columns": int(780 // entry)}, columns=max(int(PHONE // entry), 1))
        guide |= {"direction": "horizontal", "rowPadding": 4}
        if mark == "line":
            guide |= {"symbolType": "stroke", "symbolSize": 700, "symbolStrokeWidth": 2.5}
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


def narrowed(part: Chart, **changes: Any) -> Chart:
    """Any part of a chart, with the entries that replace its own on a phone."""
    return part | {"narrow": part.get("narrow", {}) | changes}


def sized(width: int, height: int, on_a_phone: int | None = None) -> Chart:
    """A plot's size. On a phone it takes the whole width, and the height given last."""
    return narrowed({"width": width, "height": height}, width=PHONE_PLOT, height=on_a_phone or height)


def side_by_side(panels: Sequence[Chart], columns: int = 2, spacing: int = 44) -> Chart:
    return narrowed({"concat": list(panels), "columns": columns, "spacing": spacing}, columns=1, spacing=20)


def wrapped(text: str, width: int, most: int = 2) -> list[str]:
    """Lines that fit in `width` pixels. Vega takes a line such as `if` for a name, unless a space follows."""
    letters = width // LETTER
    pattern = rf".{{1,{letters}}}(?:$| |(?<=_))|.{{{letters}}}"
    lines = re.findall(pattern, shortened(text, 1000))
    lines[most - 1 :] = [shortened("".join(lines[most - 1 :]), letters)] if lines[most - 1 :] else []
    return [f"{line.strip()} " for line in lines or [""]]


def heading(text: str, width: int = 740) -> Chart:
    return narrowed({"text": wrapped(text, width), "frame": "group"}, text=wrapped(text, PHONE_PLOT))


def headed(chart: Chart, title: str, *subtitle: str) -> Chart:
    def below(width: int) -> list[str] | str:
        return [line for text in subtitle for line in wrapped(text, width, 4)] or ""

    large = heading(title) | {"subtitle": below(800), "fontSize": 15, "offset": 12, "frame": "bounds"}
    return chart | {"title": narrowed(large, subtitle=below(PHONE))}


def at(field: str) -> Chart:
    return {"field": field, "type": "quantitative"}


def axis(field: str, title: str | None, percent: bool = False, ticks: int = 6, **scale: Any) -> Chart:
    guide: Chart = {"title": title, "tickCount": ticks} | ({"format": "~%"} if percent else {})
    guide = narrowed(guide, tickCount=min(ticks, 5), title=title and wrapped(title, PHONE - 20, 3))
    return at(field) | {
        "axis": guide,
        "scale": ({} if scale.get("type") == "log" else {"zero": False}) | scale,
    }


def layer(mark: str, rows: Sequence[Chart], encoding: Chart, **style: Any) -> Chart:
    """Rows with a `tip` show it under the pointer."""
    return {"mark": {"type": mark, **style}, "data": {"values": list(rows)}, "encoding": encoding}


def reading(x: Chart, y: Chart) -> Chart:
    """A transform that gives each point of a line its `tip`, so that the page needn't hold them all."""

    def shown(channel: Chart) -> str:
        digits = ".1%" if channel["axis"].get("format") == "~%" else ".4~r" if channel is y else ".6~r"
        return f"format(datum.{channel['field']}, '{digits}')"

    return {"calculate": f"datum.series + ': ' + {shown(y)} + ' at ' + {shown(x)}", "as": "tip"}


def lines(rows: Sequence[Chart], legend: Legend, x: Chart, y: Chart, width: float = 2.2) -> Chart:
    """A line for each row, from its lists `x` and `y`. In a crowd, the base lies on top.

    While one is pointed at, on the chart or in the legend, the others fade.
    """
    ordered = [row | {"line": i} for i, row in enumerate(rows)]
    encoding = legend.encoding("line") | {"x": x, "y": y, "detail": {"field": "line"}}
    bold = {"test": "datum.series === pointed" + " || datum.line == 0" * legend.crowd, "value": 3}
    encoding |= {
        "strokeWidth": {"condition": bold, "value": 1.5 if legend.crowd else width},
        "opacity": {"condition": {"test": "pointed && datum.series !== pointed", "value": 0.2}, "value": 1},
    }
    drawn = layer("line", ordered[:: -1 if legend.crowd else 1], encoding, clip=True)
    return drawn | {"transform": [{"flatten": ["x", "y"]}, reading(x, y)]}
