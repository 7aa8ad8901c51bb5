"""Survival curves and risks at several horizons, for the models that have them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.encoding.gaps import Gaps
from plurisk.core.errors import InputError
from plurisk.core.models.averaging import averaged
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.incidence import CurveSpan, SurvivalLink
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.timing import Timing
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, SurvivalCurve

MAX_TIMES = 1_000
_DEFAULT_TIMES = 101
_BLOCK_ROWS = 512


def survival_curves(
    pipeline: PredictionFunction,
    matrix: Floats,
    times: Sequence[float] | None = None,
    gaps: Gaps | None = None,
    timing: Timing | None = None,
    horizons: Sequence[float] = (),
) -> list[SurvivalCurve]:
    """One curve for each row: by default at the horizons and at equal steps to the end of follow-up."""
    if (span := CurveSpan(timing.horizon, timing.end) if timing else pipeline.curve_span) is None:
        raise InputError(
            "This model has no survival curves. A study of a time to an event has. So do the families cox "
            "and neural_cox, and any model that is fitted by Cox's likelihood or with outcome.horizons.",
            "/curves",
        )
    if times is None:
        marked = [span.horizon, *(one for one in horizons if one <= span.end)]
        times = np.union1d(np.linspace(0, span.end, _DEFAULT_TIMES), marked).tolist()
    if not 1 <= len(times) <= MAX_TIMES:
        raise InputError(f"Give from 1 to {MAX_TIMES:,} times, not {len(times):,}.", "/times")
    if outside := [time for time in times if not 0 <= time <= span.end]:
        raise InputError(
            f"The time {outside[0]:.10g} lies outside follow-up. Choose times from 0 to {span.end:.10g}.",
            "/times",
        )
    if not len(matrix):
        return []
    at = np.array(times, dtype=np.float64)
    if timing:
        curves = timing.anchored(incidence(timing, gaps, matrix, at), averaged(pipeline, gaps, matrix)[:, 0])
    else:
        curves = _over_gaps(lambda rows: pipeline.curves(rows, at), gaps, matrix)
    return [SurvivalCurve(times=list(times), risk=risk, survival=free) for risk, free in curves.tolist()]


def incidence(timing: Timing, gaps: Gaps | None, matrix: Floats, times: Floats) -> Floats:
    """`Timing.incidence`, averaged over what the gaps could be."""
    return _over_gaps(lambda rows: timing.incidence(rows, times), gaps, matrix)


def risks_at(model: Model, matrix: Floats, horizons: Sequence[float], risks: Floats) -> Floats:
    """(rows, horizons), given the `risks` (rows,) at its main one."""
    if model.timing:
        return model.timing.anchored(incidence(model.timing, model.gaps, matrix, np.array(horizons)), risks)[
            :, 0
        ]
    return np.hstack([averaged(at_horizon(model.pipeline, one), model.gaps, matrix) for one in horizons])


def at_horizon(function: PredictionFunction, horizon: float) -> Pipeline:
    """A pipeline with curves of its own, predicting the risk by another time."""
    (own,) = function.pipelines
    assert isinstance(own.link, SurvivalLink)
    return replace(own, link=own.link.at(horizon))


def _over_gaps(curves: Callable[[Floats], Floats], gaps: Gaps | None, matrix: Floats) -> Floats:
    def block(rows: Floats) -> Floats:
        whole, parts = np.ones(len(rows), dtype=bool), []
        for filling in gaps.fillings(rows) if gaps else ():
            assert gaps
            whole[filling.rows], draws = False, gaps.completed(rows, filling)
            each = curves(draws.reshape(-1, rows.shape[1]))
            parts.append((filling.rows, each.reshape(*draws.shape[:2], *each.shape[1:]).mean(axis=1)))
        if whole.any():
            parts.append((np.flatnonzero(whole), curves(rows[whole])))
        places, values = (np.concatenate(each) for each in zip(*parts, strict=True))
        return values[np.argsort(places)]

    return np.concatenate([block(matrix[rows]) for rows in blocks(len(matrix), _BLOCK_ROWS)])
