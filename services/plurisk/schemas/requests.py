"""Requests that start a job. They hold the families and the methods, so the client never imports them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.question import MAX_FOLDS, Question, RowOptions
from plurisk.core.evaluate.costs import MARGIN
from plurisk.core.evaluate.groups.periods import OverTime
from plurisk.core.evaluate.groups.subgroups import Grouping
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.expectations import MOST_EXPECTATIONS, Expectation
from plurisk.core.explain.catalogue import AnyMethod
from plurisk.core.explain.necessity import Necessity
from plurisk.core.families.base import Family
from plurisk.core.families.catalogue import AnyFamily, FamilySpec
from plurisk.core.families.imported import AnyImport
from plurisk.core.families.inference import Method
from plurisk.core.rashomon.membership import Keep
from plurisk.core.rashomon.search import Search
from plurisk.core.records.aggregation import Aggregation
from plurisk.core.studies.alternatives.spec import AlternativesSpec
from plurisk.core.values import Monotone, Seed
from plurisk.schemas.resources import Named


class AggregationRequest(Named, Aggregation):
    join_dataset_id: str | None = Field(None, description="A dataset with one row for each patient.")


class DatasetQuestion(Named, Question):
    dataset_id: str


class ModelRequest(DatasetQuestion):
    model: FamilySpec

    @property
    def takes_changing_features(self) -> bool:
        return self.model.by_partial_likelihood


class AnyModelRequest(DatasetQuestion):
    model: Annotated[AnyFamily | AnyImport, Field(discriminator="family")]

    @model_validator(mode="after")
    def _constrains_only_a_fit(self) -> Self:
        if self.expectations and not isinstance(self.model, Family):
            raise ValueError("An imported model isn't fitted here, so it takes no expectations")
        return self


class ImportRequest(DatasetQuestion):
    model: Annotated[AnyImport, Field(discriminator="family")]


class RecalibrationRequest(Named, RowOptions):
    dataset_id: str
    method: Method = Field(
        "auto", description="`slope` fits both. `auto` changes no more than a closed test asks for."
    )
    outcome: Outcome | None = Field(None, description="If this dataset names or codes it otherwise.")
    folds: int = Field(5, ge=2, le=MAX_FOLDS, description="A parent fitted to this dataset keeps its own.")
    seed: Seed = 0
    over_time: OverTime | None = Field(
        None,
        description="The dates along which to look for drift, so as to use the patients since. By default, "
        "any column that holds the date of the prediction.",
    )
    pool: bool = Field(False, description="Use all patients, whatever drift there was.")

    @model_validator(mode="after")
    def _pools_or_not(self) -> Self:
        if self.pool and self.over_time:
            raise ValueError("Give over_time or pool, not both")
        return self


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


class ReviewRequest(Named):
    expectations: list[Expectation] = Field(min_length=1, max_length=MOST_EXPECTATIONS)


class Subjects(Named):
    """The models that a request is about, and the rows to use."""

    model_ids: list[str] | None = Field(
        None, min_length=1, max_length=1000, description="The first is the base."
    )
    rashomon_set_id: str | None = None
    dataset_id: str | None = Field(None, description="A second cohort. By default, the models' own rows.")

    @model_validator(mode="after")
    def _names_models_once(self) -> Self:
        if (self.model_ids is None) == (self.rashomon_set_id is None):
            raise ValueError("Give either model_ids or rashomon_set_id")
        return self


class ExplanationRequest(Subjects):
    method: Annotated[AnyMethod | Necessity, Field(discriminator="type")]
    seed: Seed = 0


class EvaluationRequest(EvaluationSpec, Subjects):
    pass


class StudyRequest(DatasetQuestion):
    merge_sites: bool = Field(True, description="Sites that lack one of the outcomes share a fold.")
    threshold: float | None = Field(None, description="The risk at which you would act, such as 0.2 for 20%.")
    validation_dataset_id: str | None = Field(None, description="A second cohort, to judge the models on.")
    subgroups: list[str | Grouping] = Field(
        default_factory=list, max_length=50, description="Columns to group by, which need not be features."
    )
    compare_with: list[str] = Field(
        default_factory=list, max_length=10, description="Models to set the consensus against."
    )
    members: int = Field(10, ge=1, le=50, description="The most models to keep.")
    monotone: Monotone = Field(
        default_factory=dict,
        max_length=MOST_EXPECTATIONS,
        description="Short for expectations of these shapes.",
    )
    bootstraps: Bootstraps = 100

    @property
    def second_id(self) -> str | None:
        """The dataset that has the second cohort."""
        return self.dataset_id if self.validation_where else self.validation_dataset_id


class RevisionRequest(Named):
    expectations: list[Expectation] = Field(
        default_factory=list,
        max_length=MOST_EXPECTATIONS,
        description="They join the study's own, and replace those about the same feature.",
    )
    exclude: list[str] = Field(default_factory=list, description="Features to do without.")
    margin: float = Field(
        MARGIN, gt=0, le=0.5, description="The share of the parent's gain that a free revision may give up."
    )
    bootstraps: Bootstraps | None = Field(None, description="By default the parent's, but at most 50.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.expectations or self.exclude):
            raise ValueError("Give expectations, exclude or both")
        return self


class AlternativesRequest(Named, AlternativesSpec):
    pass
