"""How predictions move along a feature, where the outcomes bear out a shape and the curves follow it."""

import math
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import cast

import numpy as np

from plurisk.core.cohort.titles import Phrases
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import FeatureCurve, ModelCurves, Shape
from plurisk.core.explain.shapes import LEAST_ARM
from plurisk.core.values import Finding, Floats
from plurisk.core.wording import joined, listed, named, sentence
from plurisk.findings.reliance import ranking
from plurisk.findings.subjects import Quantity, all_models

_MOST_TRENDS, _MOST_TURNS = 5, 3
_TURNING = ("u_shaped", "peaked")


def shape_findings(
    explained: Explained, phrases: Phrases, skip: Collection[str] = (), sound: Sequence[bool] = ()
) -> list[Finding]:
    """From partial dependence or local effects. `skip` names features to leave out, such as likely codes.

    Sizes come from the `sound` models, if there are any, since a miscalibrated one shrinks or swells them.
    """
    if explained.shapes is None:
        message = "These curves were not tested against the patients’ outcomes, so no shape is claimed."
        return [Finding(code="shapes_untested", message=message)]
    entries = cast(Sequence[ModelCurves], explained.models)
    position = {curve.name: j for j, curve in enumerate(entries[0].features)}
    found = [
        (shape, finding)
        for shape in explained.shapes
        if shape.name not in skip
        and (
            finding := _finding(
                shape, [e.features[position[shape.name]] for e in entries], explained, phrases, sound
            )
        )
    ]
    if not found:
        message = "No feature’s curve was clearly borne out by the outcomes, so any shape may be chance."
        return [Finding(code="no_shape_shown", message=message)]
    turns = [shape.name for shape, _ in found if shape.kind in _TURNING][:_MOST_TURNS]
    trends = [shape.name for shape, _ in found if shape.kind not in _TURNING][:_MOST_TRENDS]
    findings = [finding for shape, finding in found if shape.name in (*turns, *trends)]
    if rest := [shape.name for shape, _ in found if shape.name not in (*turns, *trends)]:
        message = f"The outcomes also bear out a link with {listed(map(phrases.feature, rest), 5)}."
        findings.append(Finding(code="more_shapes", message=message, values={"features": [*rest]}))
    # Silence about the largest curves would suggest that the smaller ones named here matter more.
    shown, order = (
        {shape.name for shape, _ in found},
        [entries[0].features[j].name for j in ranking(explained)],
    )
    ahead = takewhile(lambda name: name not in shown, order)
    if larger := [name for name in ahead if name not in skip]:
        message = (
            f"The curves are larger still for {listed(map(phrases.feature, larger), 3)}, but the outcomes "
            "don’t bear those out beside the other features. Closely related features can hide each other, "
            "and a curve can be large where few patients were measured."
        )
        findings.append(Finding(code="larger_curves", message=message, values={"features": [*larger]}))
    return findings


def _finding(
    shape: Shape, views: Sequence[FeatureCurve], explained: Explained, phrases: Phrases, sound: Sequence[bool]
) -> Finding | None:
    quantity = Quantity.labelled(phrases, explained.method.class_)
    curves, feature = np.array([view.values for view in views]), phrases.feature(shape.name)
    sign = -1 if shape.kind in ("falls", "peaked") else 1
    low, high = shape.points or usual_ends(views[0].support)
    follows = _follows(shape, sign * curves, low, high, quantity.is_share)
    if not follows.any():
        return _missed(shape, len(views), quantity, phrases) if shape.kind in _TURNING else None
    trusted = follows & sound if sound else follows
    if shape.kind not in _TURNING and not trusted.any() and follows.mean() <= 0.5:
        return None
    averaged = trusted if trusted.any() else follows
    over = f"averaged over {averaged.sum():,} models, " * bool(averaged.sum() > 1)
    mean, grid = curves[averaged].mean(axis=0), views[0].grid
    turn = low + int((sign * mean[low : high + 1]).argmin()) if shape.kind in _TURNING else None

    def at(point: int) -> str:
        value = grid[point]
        if isinstance(value, str):
            return named(value)
        # A hundredth of the range is as fine as a reader needs.
        width = abs(float(grid[high]) - float(grid[low]))
        return phrases.amount(shape.name, round(value, max(0, 2 - math.floor(math.log10(width)))))

    def size(point: int, against: int) -> str:
        """Local effects have no level of their own, so they are given as a change."""
        if explained.method.type == "partial_dependence":
            return f"{quantity.show(mean[point])} at {at(point)}"
        gap = mean[point] - mean[against]
        return (
            f"{quantity.gap(abs(gap))} {quantity.gap_unit} {'higher' if gap > 0 else 'lower'} at {at(point)}"
        )

    absolute, subject = explained.method.type == "partial_dependence", f"Predicted {quantity.noun}"
    if turn is not None:
        words = ("lowest", "higher") if sign > 0 else ("highest", "lower")
        sizes = [size(point, turn) for point in ((low, turn, high) if absolute else (low, high))]
        message = (
            f"{subject} is {words[0]} with {feature} near {at(turn)}, and {words[1]} on both sides: "
            f"{over}it is {joined(sizes)}."
        )
    else:
        sizes = [
            f"{size(low, high)} and {size(high, low)}" if absolute else f"{size(high, low)} than at {at(low)}"
        ]
        travelled = np.abs(np.diff(mean[low : high + 1])).sum()
        if shape.points:
            verb = "differs by"
        elif shape.steady and travelled <= 1.5 * abs(mean[high] - mean[low]):
            verb = f"{shape.kind} with"
        else:
            verb = f"{shape.kind} on the whole, though not steadily, with"
        message = f"{subject} {verb} {feature}: {over}it is {sizes[0]}."
    if not follows.all():
        message += f" That holds in {follows.sum():,} of the {len(views):,} models."
    if not trusted.any():
        message += " Those sizes are rough, as no calibrated model gives them."
    if shape.competing and phrases.competing:
        message += (
            f" But where the risk is low, {joined(phrases.competing, 'or')} comes sooner, and whoever has "
            f"that first can no longer have {phrases.event}. So the lower risk need not mean protection."
        )
    points = [low, high] if turn is None else [low, turn, high]
    values = {
        "feature": shape.name,
        "at": [grid[point] for point in points],
        "predicted": mean[points].tolist(),
        "models": int(follows.sum()),
        "competing": shape.competing,
    }
    return Finding.model_validate({"code": shape.kind, "message": message, "values": values})


def usual_ends(support: Sequence[int]) -> tuple[int, int]:
    """The points between which nearly all patients lie. Beyond them a curve rests on very few."""
    below, total = np.cumsum(support), sum(support)
    tail = np.clip(10, 0.025 * total, 0.1 * total)
    return int(np.searchsorted(below, tail)), int(np.searchsorted(below, total - tail))


def _follows(shape: Shape, curves: Floats, low: int, high: int, of_risks: bool) -> np.ndarray:
    """Which of the curves, turned so that they should rise or dip, have the shape."""
    if shape.kind not in _TURNING:
        return curves[:, high] - curves[:, low] > 1e-9 * np.abs(curves).max()
    inner = curves[:, low : high + 1]
    # A turn of under a percentage point, and under a tenth of the risk, is none to a doctor.
    least = np.minimum(0.01, 0.1 * np.abs(inner).max(axis=1)) * of_risks
    arm = inner[:, [0, -1]].min(axis=1) - inner.min(axis=1)
    return arm > np.maximum(LEAST_ARM / 2 * np.ptp(inner, axis=1), least)


def _missed(shape: Shape, models: int, quantity: Quantity, phrases: Phrases) -> Finding:
    side = "higher" if shape.kind == "u_shaped" else "lower"
    message = sentence(
        f"the observed {quantity.noun} is {side} at both low and high values of "
        f"{phrases.feature(shape.name)} than in between, and {all_models(models)} "
        f"{'misses' if models == 1 else 'miss'} that. A spline, or a family that can bend, may do better."
    )
    return Finding(code="shape_missed", message=message, values={"feature": shape.name, "kind": shape.kind})
