from typing import Literal

from pydantic import Field

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.results import CohortSummary, Exclusions
from plurisk.core.cohort.titles import Labelled
from plurisk.core.explain.explained import Profile
from plurisk.core.rashomon.membership import Keep, RatioPoint
from plurisk.core.rashomon.results import Selection, Strategy, Trial
from plurisk.core.values import Estimate, Metric, Monotone, Notice, Result
from plurisk.schemas.resources import Listed, Resource

Shortfall = Literal["miscalibrated", "no_signal"]


class Member(Result):
    model_id: str
    trial: int
    family: str
    score: float
    number: int | None = Field(None, description="That in its label. A cut's members keep theirs.")
    shortfalls: list[Shortfall] = Field(default_factory=list, description="Why it is not equally good.")


class ScoreCost(Result):
    """How much worse this set's best score is than another's. The interval is paired over folds."""

    rashomon_set_id: str
    its_best_score: float
    cost: Estimate


class RashomonSetSummary(Listed, Labelled):
    dataset_id: str
    outcome: Outcome
    metric: Metric
    higher_is_better: bool
    best_score: float
    keep: Keep
    base_model_id: str
    explanation_id: str
    worst_score: float | None = Field(None, description="The last member's.")


class SearchRecord(Result):
    """What the search found, which every cut of it shares."""

    trials: list[Trial]
    ratio_curve: list[RatioPoint]
    ratio_curve_complete_to: float | None = Field(description="With racing, the curve stops at this score.")
    corrected_score: Estimate = Field(description="The best score, less the optimism of having chosen it.")
    selection: Selection | None = Field(None, description="The corrected score against the average risk.")
    score_cost: ScoreCost | None


class RashomonSet(RashomonSetSummary, SearchRecord, Resource):
    members: list[Member] = Field(description="Best first.")
    cut_from: str | None
    strategy: Strategy = "random"
    cohort: CohortSummary | None = None
    features: list[str]
    rows_used: int
    exclusions: Exclusions
    racing: bool
    monotone: Monotone
    profile: Profile
    warnings: list[Notice]

    @property
    def explained_class(self) -> str | None:
        return None if self.profile.class_ is None else str(self.profile.class_)
