"""Coefficients in the columns' own units, and the tests that go with them."""

from typing import Literal

from pydantic import Field

from plurisk.core.values import Estimate, Result


class Intercept(Result):
    class_: str | None = Field(None, alias="class")
    estimate: Estimate
    std_error: float | None = None


class Coefficient(Result):
    """For one unit of a number, or for a `level` against the first. `ratio` is the odds or hazard ratio."""

    feature: str
    level: str | None = None
    class_: str | None = Field(None, alias="class")
    estimate: Estimate
    std_error: float | None = None
    p_value: float | None = None
    ratio: Estimate | None = None


class ChiSquared(Result):
    statistic: float | None
    degrees_of_freedom: int
    p_value: float | None


class FitStatistics(Result):
    """On the training rows. Cox's likelihood is the partial one, of the event of interest.

    What isn't valid is null: the test and the AIC with censoring weights, repeated patients or a penalty.
    """

    parameters: int
    events: int | None = None
    log_likelihood: float | None = None
    null_log_likelihood: float | None = None
    deviance: float | None = None
    null_deviance: float | None = None
    aic: float | None = None
    likelihood_ratio_test: ChiSquared | None = None
    r_squared: float | None = None
    residual_std_error: float | None = None


class FeatureTest(ChiSquared):
    feature: str


class ProportionalHazards(Result):
    """Score tests of whether hazard ratios drift over time. A small `p_value` says that they do."""

    overall: ChiSquared
    features: list[FeatureTest]


class Inference(Result):
    """What a family can say about its parameters. These fields appear in the model's body."""

    coefficients: list[Coefficient] | None = None
    intercepts: list[Intercept] | None = None
    reference_class: str | None = Field(None, description="What a `class`'s coefficients compare it with.")
    standard_errors: Literal["model", "robust"] | None = None
    fit_statistics: FitStatistics | None = None
    proportional_hazards: ProportionalHazards | None = None
