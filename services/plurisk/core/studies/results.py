"""What a study and its alternatives answer."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.results import Treatment
from plurisk.core.evaluate.cost_results import CalibrationChange, Margin
from plurisk.core.evaluate.multiplicity import PatientSpread
from plurisk.core.expectations import Expectation
from plurisk.core.explain.results import Points
from plurisk.core.rashomon.results import Violation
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


class Contradiction(Result):
    """An expectation that the data go against. A column that was left out stands as `unused`."""

    expectation: Expectation
    cost: Estimate = Field(description="Of keeping it, beside the revision's other changes.")
    where: Violation | None = Field(description="The parent's largest departure from it, on average.")
    outcomes_differ: bool = Field(False, description="The outcomes show another shape, beyond chance.")


class Revision(Result):
    """A study set against the one that it revises, out of fold, on the same patients and folds."""

    parent_id: str
    expectations: list[Expectation] = Field(description="Those that this revision added.")
    exclude: list[str] = Field(description="The parent's features that it lacks.")
    cost: Estimate = Field(description="Its consensus's loss less the parent's, paired by patient.")
    margin: Margin
    answer: Literal["free", "costly", "unclear"]
    threshold: float | None = Field(description="The study's or, if it has none, the mean risk.")
    decisions_differ: float | None = Field(description="The share of patients whose decision changes.")
    contradictions: list[Contradiction] = Field(description="The dearest first.")
    subgroups: list[CalibrationChange] = Field(
        description="By each column left out, and the study's subgroups."
    )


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
