"""What a study and its alternatives answer."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.results import Treatment
from plurisk.core.evaluate.multiplicity import PatientSpread
from plurisk.core.explain.results import Points
from plurisk.core.values import Estimate, Floats, Interval, Result


class MissingFeature(Result):
    """The outcomes are means: a risk, a number, or the share in the explained class."""

    feature: str
    rows: int
    share: float
    handling: list[Treatment] = Field(description="What the members do with a gap. They may differ.")
    outcome_when_missing: float | None = None
    outcome_when_present: float | None = None
    predicts_outcome: bool | None = Field(
        None,
        description="Beyond chance, allowing for all the features tested. Null if too few rows can tell.",
    )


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


class RiskGroup(Result):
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
    bands: list[RiskGroup]


class Interaction(Result):
    """The mean prediction along the first feature's `grid`, with the second held `at` each of a few values.

    The `curves` are those of an additive model with interactions, which keeps no expectation.
    """

    features: list[str]
    z: float = Field(description="The size of its test's statistic.")
    grid: Points
    at: Points
    curves: list[list[float]]


Form = Literal["points", "regression", "additive"]


class Performance(Result):
    model_id: str
    metrics: dict[str, Estimate] = Field(description="Out of fold.")
    net_benefit: Estimate | None = Field(description="At the threshold. Null for a continuous outcome.")


class Step(Performance):
    """Its figures are those of folds that each chose their own features, bands and form."""

    form: Form
    features: list[str]
    cost: float | None = Field(description="Of its features, if the request gave prices.")
    loss: Estimate = Field(description="Its loss less the consensus's, paired by patient.")
    as_good: bool
    decisions_differ: float | None = Field(
        description="The share of patients whom it and the consensus put on different sides of the threshold."
    )
    chosen: dict[str, float] = Field(
        description="For its features, and any other that a fold chose: the share of the folds that did."
    )
    stand_ins: dict[str, list[str]] = Field(description="Others that could replace one of its features.")
