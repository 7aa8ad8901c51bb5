from pydantic import Field

from plurisk.core.cohort.labels import Labelled
from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.studies.alternatives.spec import AlternativesSpec
from plurisk.core.studies.alternatives.steps import Margin, Performance, Step
from plurisk.core.values import Finding, Notice
from plurisk.schemas.resources import Listed, Named, Resource


class AlternativesRequest(Named, AlternativesSpec):
    pass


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
