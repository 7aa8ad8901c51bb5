"""Reviews: how far members' and their consensus's curves depart from what an expert expects."""

from collections.abc import Collection, Sequence

import numpy as np

from plurisk.core.errors import InputError, quoted
from plurisk.core.expectations import Expectation
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import FeatureCurve, ModelCurves
from plurisk.core.rashomon.results import Conformity, Reviewed, ReviewedConsensus, ReviewedMember, Violation
from plurisk.core.tables.table import match
from plurisk.core.values import Floats, Ints, Notice

# Trees are summed in float32, which leaves ripples of about this relative size in a level curve.
_ROUNDING = 1e-6


def check_expectations(
    expectations: Sequence[Expectation], explained: Explained, absent: Collection[str] = ()
) -> None:
    """One about a column that was left out, and so is `absent`, holds by itself."""
    for i, expectation in enumerate(expectations):
        if match(expectation.feature, absent):
            continue
        pointer = f"/expectations/{i}"
        curve = _curve(_entries(explained)[0], expectation.feature, f"{pointer}/feature")
        expectation.check(isinstance(curve.grid[0], str), pointer)
        if expectation.is_ranged and len(_within(expectation, curve)) < 2:
            raise InputError(
                f"The curve of '{curve.name}' has fewer than two points in that range. It runs from "
                f"{curve.grid[0]:.10g} to {curve.grid[-1]:.10g}. Widen the range.",
                pointer,
            )


def too_small_to_matter(predictions: Floats, are_risks: bool) -> float:
    """A percentage point, or a tenth of a low mean risk. For a number, a twentieth of the predictions' SD."""
    return min(0.01, 0.1 * float(predictions.mean())) if are_risks else 0.05 * float(predictions.std())


def review(
    expectations: Sequence[Expectation],
    explained: Explained,
    tolerance: float = 0,
    consensus: ModelCurves | None = None,
) -> Reviewed:
    """Without the curves of a `consensus`, the members' average is judged."""
    stated = [
        one.model_copy(update={"tolerance": tolerance}) if one.tolerance is None else one
        for one in expectations
    ]
    entries = _entries(explained)
    members = sorted(
        (ReviewedMember(model_id=one.model_id, **dict(conformity(stated, one))) for one in entries),
        key=lambda one: one.departure,
    )
    judged = conformity(stated, consensus or average_curves(explained))
    found = Reviewed(
        scale=explained.scale,
        members=members,
        consensus=ReviewedConsensus(model_id=consensus and consensus.model_id, **dict(judged)),
        tolerance=tolerance,
        monotone=None,
        exclude=None,
        warnings=[],
    )
    if members[0].conforms:
        return found
    by_feature: dict[str, list[Expectation]] = {}
    for expectation in expectations:
        by_feature.setdefault(_curve(entries[0], expectation.feature).name, []).append(expectation)
    exclude = [name for name, own in by_feature.items() if any(one.excludes for one in own)]
    monotone = {
        name: own[0].shape
        for name, own in by_feature.items()
        if {one.shape for one in own} in ({"increasing"}, {"decreasing"})
    }
    notice = Notice(
        code="no_member_conforms", message="No member meets every expectation.", columns=[*by_feature]
    )
    return found.model_copy(
        update={"monotone": monotone or None, "exclude": exclude or None, "warnings": [notice]}
    )


def average_curves(explained: Explained) -> ModelCurves:
    """The partial dependence of an average is the average of the members'."""
    entries = _entries(explained)
    curves = [
        views[0].model_copy(update={"values": np.mean([one.values for one in views], axis=0).tolist()})
        for views in zip(*(entry.features for entry in entries), strict=True)
    ]
    return entries[0].model_copy(update={"features": curves})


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


def conformity(expectations: Sequence[Expectation], entry: ModelCurves) -> Conformity:
    found = [_violations(e, _curve(entry, e.feature)) for e in dict.fromkeys(expectations)]
    return Conformity(
        conforms=not any(found),
        departure=sum(max(violation.size for violation in some) for some in found if some),
        violations=sorted((violation for some in found for violation in some), key=lambda v: -v.size),
    )


def _violations(expectation: Expectation, curve: FeatureCurve) -> list[Violation]:
    if len(points := _within(expectation, curve)) < 2:
        return []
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
