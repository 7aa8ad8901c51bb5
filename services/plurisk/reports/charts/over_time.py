"""Estimates along a calendar."""

from collections.abc import Mapping, Sequence

from plurisk.core.evaluate.results import Period
from plurisk.core.monitoring.results import WatchedPeriod
from plurisk.core.values import Estimate
from plurisk.core.wording import Format, interval, percent
from plurisk.reports.charts.theme import (
    BLUE,
    GREY,
    VERMILION,
    Legend,
    at,
    axis,
    layer,
    layered,
    narrowed,
    rounded,
    sized,
)
from plurisk.reports.layout import Chart

_MOST_LABELS = 8


def periods_chart(
    periods: Sequence[Period | WatchedPeriod],
    series: Mapping[str, Sequence[Estimate]],
    show: Format,
    ideal: float | None,
    since: str | None,
) -> Chart:
    """The first of the `series` has whiskers. A line at `since` marks a change."""
    # Places are in months, so that periods without patients leave a gap.
    places = [12 * one.start.year + one.start.month - 1 for one in periods]
    step = 3 if "Q" in periods[0].period else 1 if "-" in periods[0].period else 12
    rows = [
        {"x": x, "series": name, "y": rounded(own.value), "low": rounded(own.low), "high": rounded(own.high)}
        | {"tip": f"{period.period}, {name}: {interval(own, show)}"}
        for name, estimates in series.items()
        for x, period, own in zip(places, periods, estimates, strict=True)
    ]
    drawn, first = [row for row in rows if row["y"] is not None], next(iter(series))
    x = axis("x", None, domain=[places[0] - step / 2, places[-1] + step / 2], nice=False)
    year, month = "floor(datum.value / 12)", "datum.value % 12"
    labels = {
        12: year,
        3: f"{year} + '-Q' + ({month} / 3 + 1)",
        1: f"{year} + '-' + pad({month} + 1, 2, '0', 'left')",
    }

    def ticks(most: int) -> list[int]:
        every = step * -(-((places[-1] - places[0]) // step + 1) // most)
        return list(range(places[0], places[-1] + 1, every))

    guide = {"values": ticks(_MOST_LABELS), "labelExpr": labels[step], "grid": False}
    x["axis"] = narrowed(x["axis"] | guide, values=ticks(_MOST_LABELS // 2))
    y = axis("y", first, show is percent, 5, **_domain(series, ideal, show is percent))
    legend, where = Legend(list(series), colours=(BLUE, GREY)), {"x": x, "y": y}
    whiskers = [row for row in drawn if row["series"] == first and row["low"] is not None]
    changes = [
        {"x": place - step / 2} for place, one in zip(places, periods, strict=True) if one.period == since
    ]
    colour = {"color": legend.encoding("point")["color"]}
    layers = layered(
        layer("rule", [] if ideal is None else [{"y": ideal}], {"y": y}, color=GREY, strokeDash=[4, 4]),
        layer("rule", changes, {"x": x}, color=VERMILION, strokeWidth=2),
        layer(
            "rule",
            whiskers,
            {"x": x, "y": y | {"field": "low"}, "y2": at("high")},
            color=BLUE,
            opacity=0.5,
            clip=True,
        ),
        layer("line", rows, where | colour, strokeWidth=1.5, clip=True),
        layer(
            "point",
            drawn,
            where | legend.encoding("point"),
            filled=True,
            opacity=1,
            size=45 if len(periods) < 60 else 15,
        ),
    )
    return sized(740, 180) | {"layer": layers}


def _domain(series: Mapping[str, Sequence[Estimate]], ideal: float | None, from_zero: bool) -> Chart:
    """It holds every estimate. The whiskers of a period with a handful of patients are cut off."""
    estimates = [one for own in series.values() for one in own if one.value is not None]
    values = [one.value for one in estimates if one.value is not None] + ([] if ideal is None else [ideal])
    bounds = [
        (one.low, one.high)
        for one in next(iter(series.values()))
        if one.low is not None and one.high is not None
    ]
    widths = sorted(high - low for low, high in bounds)
    values += [
        end for low, high in bounds if high - low <= 2.5 * widths[len(widths) // 2] for end in (low, high)
    ]
    low, high = 0 if from_zero else min(values), max(values)
    return {"domain": [rounded(low), rounded(high if high > low else low + 1)], "nice": True}
