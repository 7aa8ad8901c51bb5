from pydantic import Field

from plurisk.core.cohort.labels import Labelled
from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.cohort.summary import CohortSummary
from plurisk.core.evaluate.sample_size import SampleSize
from plurisk.core.evaluate.subgroups import Grouping
from plurisk.core.studies.missingness import MissingFeature
from plurisk.core.studies.stability import Stability
from plurisk.core.studies.verdict import Verdict
from plurisk.core.values import Finding, Notice
from plurisk.schemas.models import DatasetQuestion
from plurisk.schemas.rashomon_sets import Bootstraps
from plurisk.schemas.resources import Listed, Resource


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
    bootstraps: Bootstraps = 100


class StudySummary(Listed, Labelled):
    dataset_id: str
    outcome: Outcome
    verdict: Verdict
    rows_used: int
    rashomon_set_id: str = Field(description="The members.")
    consensus_model_id: str = Field(description="The members' average, which is the model to use.")


class Study(StudySummary, Resource):
    findings: list[Finding] = Field(description="The first gives the verdict, its figures and its rule.")
    warnings: list[Notice]
    benchmark_model_id: str = Field(description="A plain regression.")
    evaluation_id: str = Field(description="Of the consensus, the benchmark and the members, out of fold.")
    validation_id: str | None = Field(description="The same on the second cohort.")
    importance_id: str = Field(description="Permutation importance across the members.")
    stability: Stability
    missing: list[MissingFeature] = Field(description="The features that have any gap.")
    sample_size: SampleSize
    threshold: float | None
    features: list[str]
    patients: int
    exclusions: Exclusions
    cohort: CohortSummary | None
