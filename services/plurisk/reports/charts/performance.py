"""How well models predict: discrimination, calibration, net benefit, and the scores of a search."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import Appraisal
from plurisk.core.rashomon.membership import RatioPoint
from plurisk.core.wording import counted, interval, percent, score
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.theme import (
    BLUE,
    GREY,
    INK,
    PHONE_PLOT,
    VERMILION,
    Legend,
    at,
    axis,
    heading,
    layer,
    lines,
    reading,
    rounded,
    side_by_side,
    sized,
)
from plurisk.reports.layout import Chart

Appraised = Sequence[tuple[str, Appraisal]]
_SIDE = 330


def calibration_chart(models: Appraised, legend: Legend, quantity: Quantity) -> Chart:
    """With the ROC curves beside it, if predictions are risks."""
    points = [
        {"series": series, "x": rounded(point.predicted), "y": rounded(point.observed.value)}
        | {"low": point.observed.low, "high": point.observed.high}
        | {
            "tip": f"{series}: {counted(point.rows, 'row')}, predicted {quantity.show(point.predicted)}, "
            f"observed {interval(point.observed, quantity.show)}"
        }
        for series, model in models[: 1 if legend.crowd else None]
        for point in model.calibration.curve
    ]
    rows = [
        {"series": series, "x": [rounded(p.predicted) for p in model.calibration.curve]}
        | {"y": [rounded(p.observed.value) for p in model.calibration.curve]}
        for series, model in models
    ]
    reach = [
        value
        for _, model in models
        for point in model.calibration.curve
        for value in (point.predicted, point.observed.value, point.observed.low, point.observed.high)
        if value is not None
    ]
    margin = 0.04 * (max(reach) - min(reach))
    ends = (
        [0.0, min(max(reach) + margin, 1)]
        if quantity.is_share
        else [min(reach) - margin, max(reach) + margin]
    )
    x, y = (
        axis(field, f"{word} {quantity.noun}", quantity.is_share, 5, domain=ends, nice=False)
        for field, word in (("x", "Predicted"), ("y", "Observed"))
    )
    colour = {"x": at("x"), "color": legend.encoding("line")["color"]}
    marks = [
        layer("rule", points, colour | {"y": at("low"), "y2": {"field": "high"}}, opacity=0.6),
        layer("point", points, colour | {"y": at("y")}, filled=True, size=45, opacity=1),
        lines(rows, legend, x, y, width=1.5),
    ]
    panels = [_square("Calibration", ends, marks)]
    if quantity.is_share:
        curves = [_roc(series, model) for series, model in models]
        x, y = (
            axis(f, t, True, 5, domain=[0, 1]) for f, t in (("x", "1 − specificity"), ("y", "Sensitivity"))
        )
        panels.append(_square("ROC curve", [0, 1], [lines(curves, legend, x, y)]))
    return side_by_side(panels)


def _roc(series: str, model: Appraisal) -> Chart:
    """Points that share a specificity must come in order, or the line would double back."""
    points = sorted((round(1 - p.specificity, 4), round(p.sensitivity, 4)) for p in model.roc_curve)
    return {"series": series, "x": [x for x, _ in points], "y": [y for _, y in points]}


def _square(title: str, ends: Sequence[float], layers: Sequence[Chart]) -> Chart:
    corners = [{"x": end, "y": end} for end in ends]
    diagonal = layer("line", corners, {"x": at("x"), "y": at("y")}, color=GREY, strokeWidth=0.8)
    return sized(_SIDE, _SIDE - 30, PHONE_PLOT) | {"title": heading(title), "layer": [diagonal, *layers]}


def net_benefit_chart(models: Appraised, legend: Legend) -> Chart:
    """To a little past the last threshold at which any model is of use."""
    first = models[0][1].net_benefit
    top = max([0.01, *(p.model.high or p.model.value or 0 for _, model in models for p in model.net_benefit)])
    useful = [p.threshold for _, m in models for p in m.net_benefit if (p.model.value or 0) > 0.02 * top]
    end, bottom = min(max(useful, default=0.4) + 0.1, 1), -0.15 * top
    x = axis("x", "Risk at which a patient is treated", True, 8, domain=[0, end], nice=False)
    y = axis("y", "Net benefit", domain=[bottom, 1.03 * top], nice=False)
    rows = [
        {"series": series, "x": [p.threshold for p in model.net_benefit]}
        | {"y": [rounded(p.model.value) for p in model.net_benefit]}
        for series, model in models
    ]
    place = {"x": at("x"), "y": at("y")}
    everyone = [{"series": "Treat all", "x": p.threshold, "y": rounded(p.treat_all.value)} for p in first]
    crossing = next((p.threshold for p in first if (p.treat_all.value or 0) < bottom / 2), end)
    labels = [
        {"x": min(crossing, 0.8 * end), "y": bottom * 0.6, "text": "Treat all"},
        {"x": 0, "y": 0.04 * top, "text": "Treat none"},
    ]
    layers = [
        layer("rule", [{"y": 0}], {"y": at("y")}, color=INK),
        layer("line", everyone, place, color=GREY, strokeWidth=1.3, clip=True)
        | {"transform": [reading(x, y)]},
        lines(rows, legend, x, y),
        layer("text", labels, place | {"text": {"field": "text"}}, align="left", dx=8, color=GREY),
    ]
    if len(models) == 1:
        band = [{"x": p.threshold, "y": rounded(p.model.low), "high": rounded(p.model.high)} for p in first]
        layers.insert(
            0, layer("area", band, place | {"y2": {"field": "high"}}, color=BLUE, opacity=0.15, clip=True)
        )
    return sized(740, 240) | {"layer": layers}


def ratio_chart(curve: Sequence[RatioPoint], kept: Sequence[float], metric: str, rising: bool) -> Chart:
    """The whole curve, and beside it its best part. `rising` says that higher scores are better."""
    members = set(kept)
    near = curve[-max(3 * len(members), 10) :]
    parts = [("All trials", curve), ("The best trials, enlarged", near)][: 2 if len(near) < len(curve) else 1]
    key = {"field": "series", "scale": {"range": [VERMILION]}, "legend": {"title": None}}
    panels = []
    for title, part in parts:
        points = [
            {"x": p.threshold, "y": p.ratio, "step": i, "tip": f"{percent(p.ratio)} at {score(p.threshold)}"}
            for i, p in enumerate(part)
        ]
        place = {
            "x": axis("x", f"{metric} (better to the right)", ticks=5, reverse=not rising, padding=8),
            "y": axis("y", "Share of trials that score better", True, 5, zero=True),
        }
        dots = [point | {"series": "Models in the set"} for point in points if point["x"] in members]
        layers = [
            layer("line", points, place | {"order": {"field": "step"}}, color=BLUE, interpolate="step-after"),
            layer("point", dots, place | {"color": key}, filled=True, size=55, opacity=1),
        ]
        panels.append(sized(680 // len(parts), 220) | {"title": heading(title), "layer": layers})
    return side_by_side(panels, spacing=36)
