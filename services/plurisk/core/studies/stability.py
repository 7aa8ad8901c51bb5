"""How far a patient's prediction would move with another sample of patients, or with another member."""

from collections.abc import Sequence
from itertools import combinations
from typing import Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.evaluate.multiplicity import PatientSpread
from plurisk.core.findings.subjects import Quantity
from plurisk.core.findings.variety import threshold_format
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction, predict_each
from plurisk.core.values import Finding, Floats, Interval, Result
from plurisk.core.wording import joined, percent

_MOST_ROWS = 5_000
_BANDS = 20
_ROWS_IN_A_BAND = 10


class Movement(Result):
    """Between the two models of a pair, on average over the pairs."""

    prediction: PatientSpread = Field(description="The size of the gap between a patient's two predictions.")
    decisions: float | None = Field(description="The share of patients whom the two class differently.")

    @classmethod
    def of(cls, first: Floats, second: Floats, output: int, threshold: float | None) -> Self:
        """Both are (pairs, rows, C). With several classes, the decision is the likeliest."""
        one, other = first[..., output], second[..., output]
        differs = None if threshold is None else (one >= threshold) != (other >= threshold)
        if first.shape[2] > 1:
            differs = first.argmax(axis=2) != second.argmax(axis=2)
        return cls(
            prediction=PatientSpread.of(np.abs(one - other).mean(axis=0)),
            decisions=None if differs is None else differs.mean(),
        )


class Band(Result):
    """Means over patients whose consensus predictions are alike."""

    rows: int
    value: float
    low: float = Field(description="With `high`, the members' range.")
    high: float
    interval: Interval | None


class Stability(Result):
    """Of the cohort's own rows, or of an evenly spaced part of a large one."""

    rows: int
    bootstraps: int
    threshold: float | None
    between_resamples: Movement | None = Field(description="A member, and itself refitted to a resample.")
    between_members: Movement | None = Field(description="Two members. Null if there is one.")
    interval_width: PatientSpread | None
    bands: list[Band]


def measure_stability(
    cohort: Cohort,
    consensus: PredictionFunction,
    members: Sequence[PredictionFunction],
    spread: BootstrapSpread | None,
    output: int,
    threshold: float | None,
) -> Stability:
    matrix = cohort.matrix[:: -(-len(cohort) // _MOST_ROWS)]
    own, value = predict_each(members, matrix), consensus.predict(matrix)[:, output]
    pairs = np.array(list(combinations(range(len(members)), 2)))
    resampled = bounds = None
    if spread:
        refitted = predict_each(spread.refits, matrix)
        resampled = Movement.of(own[spread.members], refitted, output, threshold)
        bounds = spread.bounds(own[..., output], refitted[..., output])
    count = int(np.clip(len(matrix) // _ROWS_IN_A_BAND, 1, _BANDS))
    bands = [
        Band(
            rows=len(rows),
            value=value[rows].mean(),
            low=own[:, rows, output].min(axis=0).mean(),
            high=own[:, rows, output].max(axis=0).mean(),
            interval=None
            if bounds is None
            else Interval(low=bounds[rows, 0].mean(), high=bounds[rows, 1].mean()),
        )
        for rows in np.array_split(np.argsort(value, kind="stable"), count)
    ]
    return Stability(
        rows=len(matrix),
        bootstraps=len(spread.refits) if spread else 0,
        threshold=threshold,
        between_resamples=resampled,
        between_members=Movement.of(own[pairs[:, 0]], own[pairs[:, 1]], output, threshold)
        if len(pairs)
        else None,
        interval_width=None if bounds is None else PatientSpread.of(bounds[:, 1] - bounds[:, 0]),
        bands=bands,
    )


def stability_finding(stability: Stability, quantity: Quantity) -> Finding | None:
    resampled, between, width = (
        stability.between_resamples,
        stability.between_members,
        stability.interval_width,
    )
    if resampled is None or width is None:
        return None

    def moves(movement: Movement) -> str:
        size = quantity.gap(movement.prediction.median)
        parts = [f"a typical patient’s prediction by {size} {quantity.gap_unit}"]
        if movement.decisions is not None:
            at = "likeliest class"
            if stability.threshold is not None:
                at = f"decision at {threshold_format(quantity)(stability.threshold)}"
            parts.append(f"the {at} for {percent(movement.decisions)} of patients")
        return joined(parts)

    message = f"Fitting a member again to a resampled cohort changes {moves(resampled)}."
    if between:
        message += f" Swapping one member for another changes {moves(between)}."
    message += (
        f" A typical patient’s 95% interval is {quantity.gap(width.median)} {quantity.gap_unit} wide. Read "
        "that interval for a patient’s uncertainty, and not the members’ range, which leaves chance out."
    )
    return Finding(code="stability", message=message, values=stability.model_dump(exclude={"bands"}))
