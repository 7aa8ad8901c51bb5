"""A patient's risk over time."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.pipeline import Pipeline
from plurisk.core.predictors.incidence import CumulativeIncidence
from plurisk.core.values import Floats, Result

MAX_TIMES = 1_000
_DEFAULT_TIMES = 101


class Curve(Result):
    """With competing events, `risk` and `survival` add up to less than 1: the rest is their risk."""

    times: list[float]
    risk: list[float] = Field(description="The cumulative incidence of the event of interest.")
    survival: list[float] = Field(description="The chance of no event of any kind.")


def survival_curves(pipeline: Pipeline, matrix: Floats, times: Sequence[float] | None = None) -> list[Curve]:
    """One curve for each row: by default at the horizon and at equal steps from 0 to the end of follow-up."""
    link = pipeline.link
    if not isinstance(link, CumulativeIncidence):
        raise InputError("This model has no survival curves. The families cox and neural_cox do.", "/curves")
    if times is None:
        times = np.union1d(np.linspace(0, link.end, _DEFAULT_TIMES), [link.horizon]).tolist()
    if not 1 <= len(times) <= MAX_TIMES:
        raise InputError(f"Give from 1 to {MAX_TIMES:,} times, not {len(times):,}.", "/times")
    if outside := [time for time in times if not 0 <= time <= link.end]:
        raise InputError(
            f"The time {outside[0]:.10g} lies outside follow-up. Choose times from 0 to {link.end:.10g}.",
            "/times",
        )
    scores = pipeline.predictor.scores(pipeline.encoder.encode(matrix))
    curves = (link.curve(row, np.array(times, dtype=np.float64)) for row in scores)
    return [Curve(times=list(times), risk=risk.tolist(), survival=free.tolist()) for risk, free in curves]
