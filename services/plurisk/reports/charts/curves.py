"""Predictions along a feature, with the rows that support them beneath."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plurisk.core.explain.results import Points
from plurisk.core.wording import Format, number, shortened, told_apart
from plurisk.core.wording import percent as share
from plurisk.findings.patients import observed
from plurisk.reports.charts.theme import (
    BLUE,
    GREY,
    LETTER,
    PALE,
    PHONE_PLOT,
    Legend,
    at,
    axis,
    heading,
    layer,
    layered,
    lines,
    narrowed,
    rounded,
    side_by_side,
    sized,
)
from plurisk.reports.layout import Chart

_BINS = 36
_TAIL = 0.02
_MOST_UPRIGHT = 5


@dataclass(frozen=True)
class Panel:
    """`curves` are by series. `band` spans models that may not be drawn, and `own` is a patient's value.

    The levels at the places `named` are those that a finding speaks of.
    """

    name: str
    grid: Points
    curves: Sequence[tuple[str, Sequence[float]]]
    support: Sequence[int] | None = None
    band: tuple[Sequence[float], Sequence[float]] | None = None
    own: float | str | None = None
    title: str = ""
    note: str = ""
    named: Sequence[int] = ()

    @property
    def stepwise(self) -> bool:
        """A line would suggest values between the points."""
        return isinstance(self.grid[0], str) or len(self.grid) <= 2

    def take(self, points: Sequence[int]) -> "Panel":
        def pick(values: Sequence[Any]) -> list[Any]:
            return [values[i] for i in points]

        return replace(
            self,
            grid=pick(self.grid),
            curves=[(series, pick(values)) for series, values in self.curves],
            support=self.support and pick(self.support),
            band=self.band and (pick(self.band[0]), pick(self.band[1])),
        )


def curves_chart(panels: Sequence[Panel], legend: Legend, title: str, percent: bool) -> Chart:
    """One large panel, or rows of three small ones on a common vertical scale."""
    width, height = {1: (740, 250), 2: (345, 210), 4: (345, 180)}.get(len(panels), (215, 150))
    # A heading has two lines, and loses a few letters where it wraps.
    titles = told_apart([one.title or one.name for one in panels], 2 * min(width, PHONE_PLOT) // LETTER - 10)
    trimmed = [
        _trimmed(replace(one, title=own), width // 50) for one, own in zip(panels, titles, strict=True)
    ]
    values = [v for p, _ in trimmed for own in (*(c for _, c in p.curves), *(p.band or ())) for v in own]
    low, high = min(values), max(values)
    margin = 0.04 * (high - low) or 0.05 * abs(high) or 0.01
    domain, columns = [low - margin, high + margin], 3 if width < 300 else 2
    # One legend can't show both dashes and shapes, so points among lines are told apart by colour.
    shapes = all(panel.stepwise for panel in panels)
    drawn = []
    for i, (panel, note) in enumerate(trimmed):
        y = axis("y", None if i % columns else title, percent, 5, domain=domain, nice=False)
        y["axis"] = narrowed(y["axis"] | {"minExtent": 40}, title=title)
        drawn.append(
            _panel(panel, "; ".join(filter(None, [panel.note, note])), legend, y, (width, height), shapes)
        )
    return side_by_side(drawn, columns, 28) | {"align": "each"}


def _trimmed(panel: Panel, most_levels: int) -> tuple[Panel, str]:
    """Without the rarest levels, or the few extreme values that would squeeze all others into a corner."""
    count = len(panel.grid)
    weights = np.array(panel.support or [1] * count, dtype=np.float64)
    if panel.stepwise:
        weights[[point == panel.own for point in panel.grid]] = np.inf
        weights[list(panel.named)] = np.inf
        kept = sorted(np.argsort(-weights, kind="stable")[:most_levels].tolist())
        return panel.take(kept), f"{len(kept)} of {count:,} levels shown" if len(kept) < count else ""
    grid, below = np.array(panel.grid), np.cumsum(weights) / max(weights.sum(), 1)
    first, last = np.minimum(np.searchsorted(below, [_TAIL, 1 - _TAIL]), count - 1)
    bulk = grid[last] - grid[first]
    inside = (grid >= grid[first] - bulk / 3) & (grid <= grid[last] + bulk / 3)
    kept_grid = grid[inside]
    squeezed = len(kept_grid) > 2 and np.ptp(kept_grid) < 0.7 * np.ptp(grid)
    if not squeezed or (isinstance(panel.own, float) and not kept_grid[0] <= panel.own <= kept_grid[-1]):
        return panel, ""
    return panel.take(np.flatnonzero(inside).tolist()), "extremes not shown"


def _panel(panel: Panel, note: str, legend: Legend, y: Chart, size: tuple[int, int], shapes: bool) -> Chart:
    (width, height), count = size, len(panel.grid)
    places = [float(p) for p in (range(count) if panel.stepwise else panel.grid)]
    reach = [*places, *([panel.own] if isinstance(panel.own, float) and not panel.stepwise else [])]
    room = 0.4 * (_even_gap(places) or 0) if panel.support else 0
    domain = [-0.5, count - 0.5] if panel.stepwise else [min(reach) - room, max(reach) + room]
    x = axis("x", None, ticks=width // 70 + 1, domain=domain, nice=False)
    if 1000 <= max(domain) < 10_000:  # such as years, which take no comma
        x["axis"] |= {"format": "f"}
    x["axis"] |= {"grid": False} | ({"labels": False, "ticks": False} if panel.stepwise else {})
    upper = x | {"axis": x["axis"] | {"labels": False, "ticks": False}} if panel.support else x
    layers = _points(panel, legend, upper, y, shapes) if panel.stepwise else _lines(panel, legend, upper, y)
    if panel.own is not None and (not panel.stepwise or panel.own in panel.grid):
        place = list(panel.grid).index(panel.own) if panel.stepwise else panel.own
        layers.insert(0, layer("rule", [{"x": place}], {"x": at("x")}, color=GREY, strokeWidth=1.5))
    title = heading(panel.title or panel.name, width)
    parts: list[Chart] = [sized(width, height) | {"title": title, "layer": layers}]
    if panel.support:
        bars = _support(places, panel.support, panel.stepwise, x, large=width > 400)
        parts.append(sized(width, height // 6) | {"layer": [bars]})
    last, below = parts[-1]["layer"], height // 6 if panel.support else height

    if panel.stepwise:
        last.append(_levels(panel.grid, width, below + 13))
    if note:
        corner = {"x": {"value": "width"}, "y": {"value": below + 31}, "text": {"field": "text"}}
        if panel.stepwise and count > _MOST_UPRIGHT:
            corner["y"] = narrowed({"value": below + 31}, value=below + 90)
        last.append(layer("text", [{"text": note}], corner, align="right", color=GREY, fontSize=11))
    return {"vconcat": parts, "spacing": 4}


def _levels(grid: Points, width: int, y: int) -> Chart:
    """Their names, which slant on a phone if there are many."""
    slanted = len(grid) > _MOST_UPRIGHT
    names = [observed(grid[k]) for k in range(len(grid))]
    wide = told_apart(names, max(int(width / len(grid) / 6.6), 5))
    narrow = told_apart(names, 14 if slanted else int(PHONE_PLOT / len(grid) / 6.6))
    rows = [narrowed({"x": i, "tip": name, "text": wide[i]}, text=narrow[i]) for i, name in enumerate(names)]
    slant = {"angle": 305, "align": "right"} if slanted else {}
    place = {"x": at("x"), "y": {"value": y}, "text": {"field": "text"}}
    return layer("text", rows, place, color=GREY, fontSize=12, narrow=slant)


def _lines(panel: Panel, legend: Legend, x: Chart, y: Chart) -> list[Chart]:
    """The grid is stored once, and looked up by each curve."""
    grid = [rounded(float(point), 7) for point in panel.grid]
    rows = [{"series": series, "y": list(map(rounded, values))} for series, values in panel.curves]
    drawn = lines(rows, legend, x, y)
    shared = {"data": {"values": [{"key": 0, "x": grid}]}, "key": "key", "fields": ["x"]}
    drawn["transform"][:0] = [{"calculate": "0", "as": "key"}, {"lookup": "key", "from": shared}]
    if panel.band is None:
        return [drawn]
    low, high = ([rounded(value) for value in edge] for edge in panel.band)
    span = {"x": at("x"), "y": at("y"), "y2": {"field": "high"}}
    band = layer("area", [{"x": grid, "y": low, "high": high}], span, color=BLUE, opacity=0.12)
    return [band | {"transform": [{"flatten": ["x", "y", "high"]}]}, drawn]


def _points(panel: Panel, legend: Legend, x: Chart, y: Chart, shapes: bool) -> list[Chart]:
    spacing = min(0.5 / len(panel.curves), 0.16)
    show: Format = share if y["axis"].get("format") else number
    rows = [
        {"series": series, "x": round(i + (k - (len(panel.curves) - 1) / 2) * spacing, 3), "y": rounded(v)}
        | {"tip": f"{series}: {show(v)} at {shortened(observed(panel.grid[i]))}"}
        for k, (series, values) in enumerate(panel.curves)
        for i, v in enumerate(values)
    ]
    colours = legend.encoding("point") if shapes else {"color": legend.encoding("line")["color"]}
    place, base = {"x": x, "y": y} | colours, len(panel.grid) if legend.crowd else 0
    drawn = layered(
        layer("point", rows[base:], place, filled=True, size=40 if base else 90, opacity=0.9),
        layer("point", rows[:base], place, filled=True, size=130, opacity=1, shape="diamond"),
    )
    if panel.band is not None:
        spans = [
            {"x": i - 0.3, "end": i + 0.3, "y": rounded(low), "high": rounded(high)}
            for i, (low, high) in enumerate(zip(*panel.band, strict=True))
        ]
        box = {"x": at("x"), "x2": {"field": "end"}, "y": at("y"), "y2": {"field": "high"}}
        drawn.insert(0, layer("rect", spans, box, color=BLUE, opacity=0.12))
    return drawn


def _even_gap(places: Sequence[float]) -> float | None:
    """The least step, if the points are so few and so far apart that each can have a bar of its own."""
    steps = np.diff(places)
    return float(steps.min()) if len(steps) and steps.sum() <= _BINS * steps.min() else None


def _support(places: Sequence[float], support: Sequence[int], stepwise: bool, x: Chart, large: bool) -> Chart:
    """On a quantile grid all points have about as many rows, so the rows are spread over equal bins."""
    grid, counts = np.array(places), np.array(support, dtype=np.float64)
    if gap := 1.0 if stepwise else _even_gap(places):
        starts, ends = grid - 0.35 * gap, grid + 0.35 * gap
    else:
        edges = np.linspace(grid[0], grid[-1], _BINS + 1)
        cells = np.concatenate([grid[:1], (grid[:-1] + grid[1:]) / 2, grid[-1:]])
        counts = np.diff(np.interp(edges, cells, np.concatenate([[0], np.cumsum(counts)])))
        starts, ends = edges[:-1], edges[1:]
    row = {name: [rounded(v, 7) for v in own] for name, own in (("x", starts), ("end", ends))}
    y = axis("y", "Rows" if large else None, ticks=2, zero=True, nice=False)
    y["axis"] |= {"grid": False, "labels": large, "ticks": large, "domain": large, "minExtent": 40}
    box = {"x": x, "x2": {"field": "end"}, "y": y, "y2": {"datum": 0}}
    bars = layer("rect", [row | {"y": counts.round(1).tolist()}], box, color=PALE, clip=True)
    tip = {"calculate": "'Rows: about ' + format(datum.y, ',.0f')", "as": "tip"}
    return bars | {"transform": [{"flatten": ["x", "end", "y"]}, tip]}
