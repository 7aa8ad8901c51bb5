"""The smooth calibration curve in its band, and beside it where the predictions lie."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import Appraisal, Calibration
from plurisk.core.wording import Format, counted, interval, number, percent, span, whole
from plurisk.reports.charts.theme import (
    BLUE,
    GREY,
    PHONE_PLOT,
    at,
    axis,
    heading,
    layer,
    layered,
    rounded,
    side_by_side,
    sized,
)
from plurisk.reports.layout import Chart, Column, Figure, Table, View

_SIDE = 330


def smooth_calibration_figure(
    models: Sequence[tuple[str, Appraisal]], noun: str, is_share: bool
) -> Figure | None:
    """`noun` says what is predicted, such as "risk". The reader picks among the named `models`."""
    views = [
        View(
            _chart(own.calibration, noun, is_share),
            _table(own.calibration),
            name,
            whole=_with_spread(own.calibration),
        )
        for name, own in models
        if own.calibration.smooth
    ]
    caption = (
        "What was observed, as a smooth function of the prediction, over the middle 98% of predictions. The "
        "band is a 95% interval at each point, so a calibrated model's may still leave the diagonal for a "
        "stretch. Where few patients lie, the curve says little."
    )
    if len(views) < len(models):
        caption += f" It could be fitted for {len(views):,} of {counted(len(models), 'model')}."
    if len(views) == 1 < len(models):
        caption += f" This is {views[0].label}."
    return Figure("Smooth calibration", caption, views, "Model") if views else None


def _table(calibration: Calibration) -> Table:
    rows = [(point.predicted, point.observed) for point in calibration.smooth]
    return Table("Smooth calibration", [Column("Predicted", number), Column("Observed", number)], rows)


def _with_spread(calibration: Calibration) -> Table:
    """The curve's points, and then the bars beside it."""
    curve = _table(calibration)
    columns = [*curve.columns, Column("From", number), Column("To", number), Column("Rows", whole)]
    bars = [(None, None, bar.low, bar.high, bar.rows) for bar in calibration.spread]
    return Table(curve.title, columns, [*((*row, None, None, None) for row in curve.rows), *bars])


def _chart(calibration: Calibration, noun: str, is_share: bool) -> Chart:
    show: Format = percent if is_share else number
    curve = [
        {"x": rounded(point.predicted), "y": rounded(point.observed.value)}
        | {"low": rounded(point.observed.low), "high": rounded(point.observed.high)}
        for point in calibration.smooth
    ]
    bars = [
        {"x": rounded(bar.low), "end": rounded(bar.high), "y": bar.rows}
        | {"tip": f"{counted(bar.rows, 'row')} {span(bar.low, bar.high, show)}"}
        for bar in calibration.spread
    ]
    reach = [value for point in curve for value in point.values() if value is not None]
    ends = [0 if is_share else min(reach), max(reach)]
    x = axis("x", f"Predicted {noun}", is_share, 5, domain=ends, nice=False)
    y = axis("y", f"Observed {noun}", is_share, 5, domain=ends, nice=False)
    band = [point for point in curve if point["low"] is not None]
    line = [
        point | {"tip": f"Predicted {show(own.predicted)}, observed {interval(own.observed, show)}"}
        for point, own in zip(curve, calibration.smooth, strict=True)
    ]
    marks = layered(
        layer("line", [{"x": end, "y": end} for end in ends], {"x": x, "y": y}, color=GREY, strokeWidth=0.8),
        layer(
            "area", band, {"x": at("x"), "y": at("low"), "y2": {"field": "high"}}, color=BLUE, opacity=0.18
        ),
        layer("line", line, {"x": at("x"), "y": at("y")}, color=BLUE, strokeWidth=2.2),
    )
    counts = {
        "x": axis("x", f"Predicted {noun}", is_share, 5, zero=is_share),
        "x2": {"field": "end"},
        "y": axis("y", "Rows", ticks=5, zero=True),
        "y2": {"datum": 0},
    }
    panels = {
        "Smooth curve": marks,
        "Spread of the predictions": [layer("rect", bars, counts, color=BLUE, opacity=0.7)],
    }
    size = sized(_SIDE, _SIDE - 30, PHONE_PLOT)
    return side_by_side([{"title": heading(t), "layer": own} | size for t, own in panels.items()])
