"""Coefficients, in the columns' own units."""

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


class Inference(Result):
    """What a family can say about its parameters. These fields appear in the model's body."""

    coefficients: list[Coefficient] | None = None
    intercepts: list[Intercept] | None = None
