from typing import Annotated, Self

from pydantic import Field

from plurisk.core.cohort.labels import Labelled
from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.cohort.summary import CohortSummary
from plurisk.core.explain import Profile
from plurisk.core.families.trees.xgboost import Monotone
from plurisk.core.metrics.scoring import Metric
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.membership import Keep, RatioPoint, Within
from plurisk.core.rashomon.optimism import Selection
from plurisk.core.rashomon.search import Search, Strategy
from plurisk.core.rashomon.shortfalls import Shortfall
from plurisk.core.rashomon.trials import Trial
from plurisk.core.values import Estimate, Notice, Result
from plurisk.schemas.models import DatasetQuestion
from plurisk.schemas.resources import Listed, Named, Resource

Bootstraps = Annotated[
    int, Field(ge=0, le=1_000, description="Refits to resampled cohorts, for intervals. 0 turns them off.")
]


class RashomonSetRequest(Search, DatasetQuestion):
    merge_sites: bool = Field(True, description="Sites that lack one of the outcomes share a fold.")
    compare_to: str | None = Field(
        None, description="A set to give `score_cost` against, such as one without `monotone`."
    )


class CutRequest(Named):
    keep: Keep


class ConsensusRequest(Named):
    bootstraps: Bootstraps = 100


class Member(Result):
    model_id: str
    trial: int
    family: str
    score: float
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
    kept_by: str | None = Field(None, description="The keep rule's name.")
    worst_score: float | None = Field(None, description="The last member's.")

    def as_listed(self) -> Self:
        """Clients of 0.1.0 refuse a whole list if it names a rule that they don't know. So a list gives the
        rule `indistinguishable` as the band that its members lie within, and its name in `kept_by`.
        """
        if not isinstance(self.keep, Indistinguishable):
            return self
        band = Within(rule="within", epsilon=abs(self.best_score - (self.worst_score or self.best_score)))
        return self.model_copy(update={"keep": band})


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
