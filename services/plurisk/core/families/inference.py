"""Coefficients in the columns' own units, and the tests that go with them."""

from typing import Annotated, Literal

from pydantic import Field

from plurisk.core.metrics.target import Target
from plurisk.core.models.equations.form import FeaturePoints, TotalRisk
from plurisk.core.values import Estimate, Result

MissingInformation = Annotated[
    float | None,
    Field(None, description="With multiple imputation, the fraction of missing information."),
]


class Intercept(Result):
    class_: str | None = Field(None, alias="class")
    estimate: Estimate
    std_error: float | None = None
    missing_information: MissingInformation


class Effect(Result):
    """A difference in the score. `ratio` is its exponential: the odds or hazard ratio."""

    feature: str
    class_: str | None = Field(None, alias="class")
    estimate: Estimate
    std_error: float | None = None
    p_value: float | None = None
    ratio: Estimate | None = None
    missing_information: MissingInformation


class Coefficient(Effect):
    """For one unit of a term, or for a `level` against the `reference`. A spline's terms have no ratio.

    The `feature` of an interaction is `age:smoke`.
    """

    level: str | None = None
    reference: str | None = None
    term: str | None = Field(None, description="Such as `log(ldl)`, `age''` or `age × race = 2`.")


class Contrast(Effect):
    """For one value of a feature against another: by default a number's quartiles, or two levels."""

    from_: float | str = Field(alias="from")
    to: float | str
    at: dict[str, float | str] = Field(
        default_factory=dict, description="Where the features that it interacts with are held."
    )


class ChiSquared(Result):
    statistic: float | None
    degrees_of_freedom: int
    p_value: float | None


class FitStatistics(Result):
    """On the training rows. Cox's likelihood is the partial one, of the event of interest.

    What isn't valid is null: the test and the AIC with censoring weights, repeated patients or a penalty,
    and all but the counts with multiple imputation.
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


class WaldTest(FeatureTest):
    """Of all of a feature's terms at once, with its interactions."""

    nonlinear: ChiSquared | None = Field(None, description="Of the terms that bend a spline.")
    interactions: ChiSquared | None = Field(None, description="Of the terms that it shares with others.")


class WaldTests(Result):
    """Where intervals are Student's, `p_value` is that of F: the statistic over its degrees of freedom."""

    overall: ChiSquared
    features: list[WaldTest]
    interactions: list[FeatureTest] = Field(default_factory=list)


class Imputation(Result):
    """Chained imputation, pooled by Rubin's rules."""

    imputations: int
    incomplete_rows: int
    features: list[str] = Field(description="Those that were imputed.")


RatioName = Literal[
    "odds ratio",
    "hazard ratio",
    "cause-specific hazard ratio",
    "subdistribution hazard ratio",
    "ratio of means",
]


def ratio_name_of(target: Target) -> RatioName | None:
    """Of a fit to the outcome's `Response`."""
    return "ratio of means" if target.skewed else None if target.kind == "continuous" else "odds ratio"


class Inference(Result):
    """What a family can say about its parameters. These fields appear in the model's body."""

    coefficients: list[Coefficient] | None = None
    intercepts: list[Intercept] | None = None
    reference_class: str | None = Field(None, description="What a `class`'s coefficients compare it with.")
    standard_errors: Literal["model", "robust"] | None = None
    fit_statistics: FitStatistics | None = None
    proportional_hazards: ProportionalHazards | None = None
    ratio_name: RatioName | None = None
    contrasts: list[Contrast] | None = None
    wald_tests: WaldTests | None = None
    knots: dict[str, list[float]] | None = Field(None, description="Of each spline, in its column's units.")
    imputation: Imputation | None = None
    points: list[FeaturePoints] | None = Field(None, description="Of a points score.")
    risks: list[TotalRisk] | None = Field(None, description="For every total that its points can make.")
    chosen_among: int | None = Field(
        None, description="How many features its own were chosen among. Each fold chose again."
    )


Method = Literal["intercept", "slope", "auto"]
Update = Literal["none", "intercept", "slope"]


class Since(Result):
    """The patients that a recalibration learned from, if it left out some by their dates."""

    column: str
    period: str | None = Field(description="The first since calibration last changed. Null if it never did.")
    rows: int
    earlier: int = Field(description="The rows left out from before that, or for having no date.")
    awaited: int = Field(description="Those left out from the last periods, whose outcomes aren't all in.")


class Recalibration(Result):
    """The new log odds are `intercept` + `slope` × the parent's. For points or a number, × its value."""

    method: Method
    chosen: Update = Field(description="What was changed. Only `auto` may change nothing.")
    intercept: float
    slope: float
    deviances: dict[Update, float] = Field(description="Of each update that the cohort defines.")
    p_values: dict[Update, float] = Field(
        description="The closed test: each simpler update against `slope`, by the likelihood ratio."
    )
    zero_as: float | None = Field(None, description="What the parent's rounded risks of 0 were read as.")
    one_as: float | None = Field(None, description="The same for its risks of 1.")
    logged: bool = Field(False, description="It moves a skewed number's logarithm, from `zero_as` up.")
    since: Since | None = None
