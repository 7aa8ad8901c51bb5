"""What a search and a review answer."""

from typing import Literal

from pydantic import Field, JsonValue

from plurisk.core.expectations import ExpectedShape
from plurisk.core.explain.results import Scale
from plurisk.core.values import Estimate, Metric, Notice, Result

Trend = Literal["increasing", "decreasing"]


class Trial(Result):
    """`score` is the mean of `fold_scores`, and null unless every fold was run."""

    trial: int
    family: str
    settings: dict[str, JsonValue]
    status: Literal["succeeded", "dropped", "failed"] = Field(description="Racing marks trials as dropped.")
    score: float | None = None
    fold_scores: list[float]
    constant: bool = Field(False, description="It gives all patients the same answer, and joins no set.")
    error: str | None = None
    path: int | None = Field(None, description="In a portfolio: the first trial whose fits it shares.")

    @property
    def first_of_path(self) -> int:
        """The trial whose seed it has."""
        return self.trial if self.path is None else self.path


class Selection(Result):
    """What to expect of the best of several models that were compared on the same folds."""

    candidates: int = Field(description="How many it was chosen among.")
    metric: Metric
    corrected_score: Estimate = Field(description="The best score, less the optimism of having chosen it.")
    baseline: float = Field(description="The score of giving every patient the average of the other folds.")
    gain: Estimate = Field(description="How much better the corrected score is than the baseline.")

    @property
    def has_signal(self) -> bool:
        return self.gain.low is not None and self.gain.low > 0


Strategy = Literal["random", "portfolio"]


class Violation(Result):
    """A stretch of a curve that goes against an expectation, and by how much."""

    feature: str
    shape: ExpectedShape
    start: float | str = Field(description="A value of the feature. For a category, its lowest level.")
    end: float | str = Field(description="For a category, the level with the highest prediction.")
    size: float
    support: int = Field(description="The rows that lie in this stretch.")


class Conformity(Result):
    conforms: bool
    departure: float = Field(description="The largest violation of each expectation, summed.")
    violations: list[Violation] = Field(description="Largest first.")


class ReviewedMember(Conformity):
    model_id: str


class ReviewedConsensus(Conformity):
    model_id: str | None = Field(
        description="A study's. Otherwise it is the members' average that is judged."
    )


class Recommendation(Result):
    """To `use` the `target_id`, or to `revise` or `search` by posting the `request` to the `path`."""

    action: Literal["use", "revise", "search", "none"]
    message: str
    target_id: str | None = None
    path: str | None = None
    request: dict[str, JsonValue] | None = None


class Reviewed(Result):
    scale: Scale
    members: list[ReviewedMember] = Field(description="Closest first, and in the set's order where equal.")
    consensus: ReviewedConsensus | None = None
    tolerance: float = Field(0, description="What was let pass, where an expectation gave no tolerance.")
    recommendation: Recommendation | None = None
    monotone: dict[str, Trend] | None = Field(description="If none conforms, what to search again under.")
    exclude: list[str] | None = Field(description="If none conforms, what to search again without.")
    warnings: list[Notice]
