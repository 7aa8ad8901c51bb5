"""Survival curves, for the models that have them."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.encoding.gaps import Gaps
from plurisk.core.errors import InputError
from plurisk.core.models.function import PredictionFunction
from plurisk.core.values import Floats, SurvivalCurve

MAX_TIMES = 1_000
_DEFAULT_TIMES = 101


def survival_curves(
    pipeline: PredictionFunction,
    matrix: Floats,
    times: Sequence[float] | None = None,
    gaps: Gaps | None = None,
) -> list[SurvivalCurve]:
    """One curve for each row: by default at the horizon and at equal steps from 0 to the end of follow-up."""
    if (span := pipeline.curve_span) is None:
        raise InputError(
            "This model has no survival curves. The families cox and neural_cox do, and so does any model or "
            "consensus that is fitted by Cox's likelihood alone.",
            "/curves",
        )
    if times is None:
        times = np.union1d(np.linspace(0, span.end, _DEFAULT_TIMES), [span.horizon]).tolist()
    if not 1 <= len(times) <= MAX_TIMES:
        raise InputError(f"Give from 1 to {MAX_TIMES:,} times, not {len(times):,}.", "/times")
    if outside := [time for time in times if not 0 <= time <= span.end]:
        raise InputError(
            f"The time {outside[0]:.10g} lies outside follow-up. Choose times from 0 to {span.end:.10g}.",
            "/times",
        )
    at, curves = np.array(times, dtype=np.float64), np.empty((len(matrix), 2, len(times)))
    whole = np.ones(len(matrix), dtype=bool)
    for filling in gaps.fillings(matrix) if gaps else ():
        assert gaps
        whole[filling.rows] = False
        for row, draws in zip(filling.rows, gaps.completed(matrix, filling), strict=True):
            curves[row] = pipeline.curves(draws, at).mean(axis=0)
    if whole.any():
        curves[whole] = pipeline.curves(matrix[whole], at)
    return [SurvivalCurve(times=list(times), risk=risk, survival=free) for risk, free in curves.tolist()]
