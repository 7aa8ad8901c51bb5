from typing import Literal

from pydantic import Field

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.results import CohortSummary, Exclusions
from plurisk.core.cohort.titles import Labelled
from plurisk.core.evaluate.cost_results import Margin
from plurisk.core.evaluate.sample_size import SampleSize
from plurisk.core.expectations import Expectation
from plurisk.core.studies.results import Interaction, MissingFeature, Performance, Revision, Stability, Step
from plurisk.core.values import Finding, Notice, Result
from plurisk.schemas.problems import Problem
from plurisk.schemas.resources import Listed, Resource

Verdict = Literal["no_signal", "not_validated", "too_few_patients", "supported"]


class StudySummary(Listed, Labelled):
    dataset_id: str
    outcome: Outcome
    verdict: Verdict
    rows_used: int
    rashomon_set_id: str = Field(description="The members.")
    consensus_model_id: str = Field(description="The members' average, which is the model to use.")
    parent_id: str | None = Field(None, description="The study that this one revises.")


class Study(StudySummary, Resource):
    summary: str = Field("", description="The findings in at most 120 plain words, on a few lines.")
    findings: list[Finding] = Field(description="The first gives the verdict, its figures and its rule.")
    warnings: list[Notice]
    benchmark_model_id: str = Field(description="A plain regression.")
    evaluation_id: str = Field(description="Of the consensus, the benchmark and the members, out of fold.")
    validation_id: str | None = Field(description="The same on the second cohort.")
    importance_id: str = Field(description="Permutation importance across the members.")
    necessity_id: str | None = Field(
        None, description="Whether a good model could do without each leading feature. Null without signal."
    )
    expectations: list[Expectation] = Field(default_factory=list, description="What all its models obey.")
    interactions: list[Interaction] = Field(default_factory=list, description="Those beyond chance.")
    revision: Revision | None = None
    stability: Stability
    missing: list[MissingFeature] = Field(description="The features that have any gap.")
    sample_size: SampleSize
    threshold: float | None
    features: list[str]
    patients: int
    exclusions: Exclusions
    cohort: CohortSummary | None


class CheckedCohort(Result):
    question: Question = Field(description="With its defaults filled in, such as the features and the codes.")
    predicts: str = Field(description='After "the": `risk of death within 365 days`.')
    rows_used: int
    patients: int
    events: int | None = Field(description="Rows with the event, by the horizon if there is one.")
    exclusions: Exclusions
    screened: bool = Field(description="False if it is too large to look for leaks before the study runs.")
    warnings: list[Notice]


class StudyCheck(Result):
    """One of the two is null."""

    refusal: Problem | None = Field(description="What `POST /v1/studies` would answer, if not a job.")
    cohort: CheckedCohort | None


class AlternativesSummary(Listed, Labelled):
    study_id: str
    dataset_id: str
    outcome: Outcome
    recommended: Step | None = Field(description="The first step that is as good as the consensus.")
    reason: str = Field(description="Why that step is recommended, or why none is.")


class Alternatives(AlternativesSummary, Resource):
    steps: list[Step] = Field(description="By size, or by cost. Empty if the study found no signal.")
    consensus: Performance
    margin: Margin
    threshold: float | None = Field(description="The study's or, if it has none, the mean risk.")
    findings: list[Finding]
    warnings: list[Notice]
