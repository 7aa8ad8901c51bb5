"""Charts with a labelled row for each feature, model or group."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from unicodedata import east_asian_width

from plurisk.core.explain.distances import DistanceSpread
from plurisk.core.values import Estimate
from plurisk.core.wording import Format, interval, score, span, told_apart
from plurisk.reports.charts.theme import (
    BLUE,
    GREY,
    INK,
    LETTER,
    PALE,
    PHONE,
    VERMILION,
    Legend,
    at,
    axis,
    layer,
    layered,
    narrowed,
    rounded,
)
from plurisk.reports.layout import Chart

_WIDTH = 830
_LINE = 16


@dataclass(frozen=True)
class Row:
    """`estimates` are by series, and `note` stands at the right."""

    label: str
    estimates: Sequence[tuple[str, Estimate]] = ()
    note: str = ""


@dataclass(frozen=True)
class Ruler:
    """The horizontal axis. Values are multiplied by `factor`, and a line is drawn at `reference`."""

    title: str
    reference: float | None = None
    factor: float = 1
    percent: bool = False
    show: Format = score
    log_domain: tuple[float, float] | None = None

    def channel(self, field: str) -> Chart:
        if self.log_domain is None:
            return axis(field, self.title, self.percent, nice=True, padding=0 if self.reference == 0 else 12)
        low, high = self.log_domain
        channel = axis(field, self.title, type="log", domain=[low, high], clamp=True, nice=False)
        multiples = (1,) if high / low > 150 else (1, 2, 5) if high / low > 12 else (1, 1.5, 2, 3, 5, 7)
        steps = [round(multiple * 10.0**power, 4) for power in range(-2, 3) for multiple in multiples]
        ticks = {"values": [step for step in steps if low <= step <= high]} if high / low > 3 else {}
        channel["axis"] |= ticks | {"format": "~g"}
        return channel

    def scaled(self, value: float | None) -> float | None:
        return None if value is None else rounded(value * self.factor, 6)


def estimates_chart(rows: Sequence[Row], legend: Legend, ruler: Ruler, bars: bool = False) -> Chart:
    """Points or bars with their intervals, the series of a row one beneath another."""
    most = max(len(row.estimates) for row in rows)
    slot = 0.76 / max(most, 1)
    marks = [
        {
            "series": series,
            "y": i + (k - (len(row.estimates) - 1) / 2) * slot,
            "x": ruler.scaled(estimate.value),
            "low": ruler.scaled(estimate.low),
            "high": ruler.scaled(estimate.high),
            "tip": f"{row.label} · {series}: {interval(estimate, ruler.show)}",
        }
        for i, row in enumerate(rows)
        for k, (series, estimate) in enumerate(row.estimates)
        if estimate.value is not None
    ]
    bounded = [mark for mark in marks if mark["low"] is not None and mark["high"] is not None]
    whisker, step = (
        {"x": at("low"), "x2": {"field": "high"}, "y": at("y")},
        (18 if len(rows) < 8 else 12) + 13 * max(most, 1),
    )
    if bars:
        place = {"x": ruler.channel("x"), "x2": {"datum": 0}, "y": at("y")}
        layers = [
            layer(
                "bar",
                marks,
                place | legend.encoding("bar"),
                orient="horizontal",
                size=step * slot - 2,
                opacity=0.78,
            ),
            layer("rule", bounded, whisker, color=INK, strokeWidth=1.2),
        ]
    else:
        dots = legend.encoding("point")
        layers = [
            layer("rule", bounded, whisker | {"color": dots["color"]}, strokeWidth=2),
            layer(
                "point",
                marks,
                {"x": ruler.channel("x"), "y": at("y")} | dots,
                filled=True,
                size=80,
                opacity=1,
            ),
        ]
    return _framed(rows, ruler, layers, step)


def cloud_chart(rows: Sequence[Row], legend: Legend, ruler: Ruler, names: Sequence[str] = ()) -> Chart:
    """A dot for each of many models, on a bar from the lowest to the highest. The first stands out.

    `names` are the models', for the rows that have an estimate of each.
    """
    spans, base, others = [], [], []
    for i, row in enumerate(rows):
        if not (values := [estimate.value or 0.0 for _, estimate in row.estimates]):
            continue
        tip = f"{row.label}: {ruler.show(min(values))} to {ruler.show(max(values))}"
        spans.append({"y": i, "x": ruler.scaled(min(values)), "high": ruler.scaled(max(values)), "tip": tip})
        series = [one for one, _ in row.estimates]
        whose = names if len(names) == len(series) else series
        first, *rest = (
            {"y": i, "x": ruler.scaled(value), "series": own, "tip": f"{name}: {ruler.show(value)}"}
            for value, own, name in zip(values, series, whose, strict=True)
        )
        base.append(first)
        # Evenly spaced ranks show a large crowd's spread as well as all of it would.
        others += sorted(rest, key=itemgetter("x"))[:: 1 + len(rest) // 30]
    dots = {"x": at("x"), "y": at("y")} | legend.encoding("point")
    bar = {"x": ruler.channel("x"), "x2": {"field": "high"}, "y": at("y")}
    layers = [
        layer("rule", spans, bar, color="#cfe2ef", strokeWidth=12, strokeCap="round"),
        layer("point", others, dots, filled=True, size=42, opacity=0.65),
        layer("point", base, dots, filled=True, size=130, opacity=1, stroke="white", strokeWidth=0.8),
    ]
    return _framed(rows, ruler, layers, 25)


def box_chart(
    boxes: Sequence[tuple[str, DistanceSpread]], ruler: Ruler, floors: Sequence[float | None], reach: float
) -> Chart:
    """Quartiles and range, on an axis that runs to `reach`. Each row may have a noise floor."""
    marks = [
        {name: ruler.scaled(getattr(box, name)) for name in DistanceSpread.model_fields}
        | {"y": i, "tip": f"{label}: median {ruler.show(box.median)}, {span(box.low, box.high, ruler.show)}"}
        for i, (label, box) in enumerate(boxes)
    ]
    y = {"y": at("y")}
    quartiles = {"x": at("lower_quartile"), "x2": {"field": "upper_quartile"}}
    layers = [
        layer("point", [{"x": ruler.scaled(reach)}], {"x": ruler.channel("x")}, opacity=0),
        layer("rule", marks, y | {"x": at("low"), "x2": {"field": "high"}}, color=BLUE, strokeWidth=1.5),
        layer("bar", marks, y | quartiles, orient="horizontal", size=13, color="#a9cde6", stroke=BLUE),
        layer(
            "tick",
            marks,
            y | {"x": at("median")},
            orient="vertical",
            size=15,
            thickness=2.5,
            color=INK,
            opacity=1,
        ),
    ]
    name = "Noise floor: the base model, refitted"
    noise = [
        {"y": i, "x": ruler.scaled(x), "series": name, "tip": f"Noise floor: {ruler.show(x)}"}
        for i, x in enumerate(floors)
        if x is not None
    ]
    if noise:
        key = {"field": "series", "scale": {"range": [VERMILION]}, "legend": {"title": None}}
        style = {"shape": "diamond", "filled": True, "size": 90, "opacity": 1}
        layers.append(layer("point", noise, y | {"x": at("x"), "color": key}, **style))
    return _framed([Row(label) for label, _ in boxes], ruler, layers, 25)


def _pixels(text: str) -> int:
    return sum(2 * LETTER if east_asian_width(letter) in "WF" else LETTER for letter in text)


def _framed(rows: Sequence[Row], ruler: Ruler, layers: Sequence[Chart], step: int) -> Chart:
    """Rows are placed by number and labelled by text marks, so that any two labels may be alike.

    On a phone the texts stand above their row, on two lines if need be, and the plot takes the whole width.
    """
    labels = told_apart([row.label for row in rows], 44)
    texts = [
        {"y": i, "label": label, "note": row.note, "tip": row.label}
        for i, (label, row) in enumerate(zip(labels, rows, strict=True))
    ]
    width = max(_WIDTH - 40 - max(map(_pixels, labels)) - max(_pixels(row.note) for row in rows), 280)
    plot = PHONE - 16
    stacked = any(_pixels(label + row.note) > plot for label, row in zip(labels, rows, strict=True))
    above = _LINE * (1 + (stacked and any(row.note for row in rows)))
    tall = step + above
    lowered = f"round(datum.y) + ({step} * (datum.y - round(datum.y)) + {above / 2}) / {tall}"
    marks = [narrowed(one, transform=[{"calculate": lowered, "as": "y"}]) for one in layers]

    def text(field: str, x: tuple[int, int], align: tuple[str, str], down: int, **style: object) -> Chart:
        """Each pair is for a wide page and for a phone."""
        place = {"x": narrowed({"value": x[0]}, value=x[1]), "y": at("y"), "text": {"field": field}}
        narrow = {"align": align[1], "dy": 11 + down - tall / 2}
        return layer("text", texts, place, align=align[0], narrow=narrow, **style)

    y = at("y") | {"axis": None, "scale": {"domain": [len(rows) - 0.5, -0.5], "nice": False, "zero": False}}
    stripes = [{"y": i - 0.5, "end": i + 0.5} for i in range(0, len(rows), 2)]
    line = [] if ruler.reference is None else [{"x": ruler.reference}]
    # On a phone the line of reference is broken, so as not to run through the texts.
    gaps = {"strokeDash": [step, above], "strokeDashOffset": step}
    chart = {
        "width": width,
        "height": step * len(rows),
        "layer": layered(
            layer("rect", stripes, {"y": y, "y2": {"field": "end"}}, color=PALE, opacity=0.16),
            layer("rule", line, {"x": at("x")}, color=GREY, narrow=gaps),
            *marks,
            text("label", (-10, 3), ("right", "left"), 0),
            text("note", (width + 14, plot - 3), ("left", "right"), above - _LINE, color=GREY, fontSize=12),
        ),
    }
    return narrowed(chart, width=plot, height=tall * len(rows))
