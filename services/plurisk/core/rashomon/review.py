"""Reviews: how far each member's partial dependence departs from what an expert expects."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.errors import InputError, quoted
from plurisk.core.expectations import Expectation
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import FeatureCurve, ModelCurves
from plurisk.core.rashomon.results import Reviewed, ReviewedMember, Trend, Violation
from plurisk.core.tables.table import match
from plurisk.core.values import Floats, Ints, Notice

# Trees are summed in float32, which leaves ripples of about this relative size in a level curve.
_ROUNDING = 1e-6


def check_expectations(expectations: Sequence[Expectation], explained: Explained) -> None:
    for i, expectation in enumerate(expectations):
        pointer = f"/expectations/{i}"
        curve = _curve(_entries(explained)[0], expectation.feature, f"{pointer}/feature")
        expectation.check(isinstance(curve.grid[0], str), pointer)
        if expectation.is_ranged and len(_within(expectation, curve)) < 2:
            raise InputError(
                f"The curve of '{curve.name}' has fewer than two points in that range. It runs from "
                f"{curve.grid[0]:.10g} to {curve.grid[-1]:.10g}. Widen the range.",
                pointer,
            )


def review(expectations: Sequence[Expectation], explained: Explained) -> Reviewed:
    entries = _entries(explained)
    members = sorted((_review_member(expectations, entry) for entry in entries), key=lambda m: m.departure)
    if members[0].conforms:
        return Reviewed(scale=explained.scale, members=members, monotone=None, exclude=None, warnings=[])

    by_feature: dict[str, list[Expectation]] = {}
    for expectation in expectations:
        by_feature.setdefault(_curve(entries[0], expectation.feature).name, []).append(expectation)
    monotone: dict[str, Trend] = {}
    exclude, unmet = [], []
    for name, stated in by_feature.items():
        shapes = {expectation.shape for expectation in stated}
        if any(e.shape in ("flat", "unused") and e.start is None and e.end is None for e in stated):
            exclude.append(name)
        elif shapes in ({"increasing"}, {"decreasing"}):
            monotone[name] = "increasing" if "increasing" in shapes else "decreasing"
        else:
            unmet.append(name)
    message = "No member meets every expectation."
    if monotone or exclude:
        message += " Search again with this review's `monotone` and `exclude` to see what they cost in score."
    if unmet:
        message += (
            f" A constraint holds over a whole feature, so none states what is expected of {quoted(unmet)}."
        )
    return Reviewed(
        scale=explained.scale,
        members=members,
        monotone=monotone or None,
        exclude=exclude or None,
        warnings=[Notice(code="no_member_conforms", message=message, columns=list(by_feature))],
    )


def _entries(explained: Explained) -> list[ModelCurves]:
    return [entry for entry in explained.models if isinstance(entry, ModelCurves)]


def _curve(entry: ModelCurves, name: str, pointer: str = "") -> FeatureCurve:
    curves = {curve.name: curve for curve in entry.features}
    found = match(name, curves)
    if len(found) != 1:
        raise InputError(f"The set has no feature '{name}'. Its features are {quoted(curves, 20)}.", pointer)
    return curves[found[0]]


def _within(expectation: Expectation, curve: FeatureCurve) -> Ints:
    grid, inside = np.array(curve.grid), np.ones(len(curve.grid), dtype=bool)
    if expectation.start is not None:
        inside &= grid >= expectation.start
    if expectation.end is not None:
        inside &= grid <= expectation.end
    return np.flatnonzero(inside)


def _review_member(expectations: Sequence[Expectation], entry: ModelCurves) -> ReviewedMember:
    found = [_violations(e, _curve(entry, e.feature)) for e in dict.fromkeys(expectations)]
    return ReviewedMember(
        model_id=entry.model_id,
        conforms=not any(found),
        departure=sum(max(violation.size for violation in some) for some in found if some),
        violations=sorted((violation for some in found for violation in some), key=lambda v: -v.size),
    )


def _violations(expectation: Expectation, curve: FeatureCurve) -> list[Violation]:
    points = _within(expectation, curve)
    values, unordered = np.array(curve.values)[points], isinstance(curve.grid[0], str)
    ripple = _ROUNDING * np.abs(values).max()
    if unordered:
        stretches = [(int(values.argmin()), int(values.argmax()))]
    elif expectation.shape in ("flat", "unused"):
        stretches = [_widest_swing(values)]
    elif expectation.shape == "u_shaped":
        turn = int(values.argmin())
        after = [(turn + start, turn + end) for start, end in _falls(values[turn:], ripple)]
        stretches = [*_falls(-values[: turn + 1], ripple), *after]
    else:
        stretches = _falls(values if expectation.shape == "increasing" else -values, ripple)
    support = np.array(curve.support)[points]
    return [
        Violation(
            feature=curve.name,
            shape=expectation.shape,
            start=curve.grid[points[start]],
            end=curve.grid[points[end]],
            size=size,
            support=(support[[start, end]] if unordered else support[start : end + 1]).sum(),
        )
        for start, end in stretches
        if (size := abs(values[end] - values[start])) > (expectation.tolerance or 0) + ripple
    ]


def _widest_swing(values: Floats) -> tuple[int, int]:
    """The shortest stretch that leads from one extreme to the other."""
    lows, highs = np.flatnonzero(values == values.min()), np.flatnonzero(values == values.max())
    i, j = np.unravel_index(np.abs(lows[:, None] - highs).argmin(), (len(lows), len(highs)))
    return int(min(lows[i], highs[j])), int(max(lows[i], highs[j]))


def _falls(values: Floats, ripple: float) -> list[tuple[int, int]]:
    """From each highest point so far to the lowest one reached before the curve regains it.

    A slow decline in many small steps is one fall, so its size doesn't depend on the grid.
    """
    peaks = np.flatnonzero(values >= np.maximum.accumulate(values) - ripple).tolist()
    return [
        (peak, peak + int(values[peak:following].argmin()))
        for peak, following in zip(peaks, [*peaks[1:], len(values)], strict=True)
        if following > peak + 1
    ]
