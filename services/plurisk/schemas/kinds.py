"""The kinds of stored resource. A kind's name and prefix are kept in the database, and never change."""

from dataclasses import dataclass

from plurisk.schemas.analyses import (
    Evaluation,
    EvaluationSummary,
    Explanation,
    ExplanationSummary,
    Review,
    ReviewSummary,
)
from plurisk.schemas.datasets import Dataset, DatasetSummary
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.predictions import Batch, BatchSummary
from plurisk.schemas.rashomon_sets import RashomonSet, RashomonSetSummary
from plurisk.schemas.resources import Listed, Resource
from plurisk.schemas.studies import Alternatives, AlternativesSummary, Study, StudySummary


@dataclass(frozen=True)
class Kind:
    name: str
    prefix: str
    summary: type[Listed]
    body: type[Resource]

    @property
    def noun(self) -> str:
        return self.name.replace("_", " ").replace("rashomon", "Rashomon")

    @property
    def plural(self) -> str:
        return f"{self.name[:-1]}ies" if self.name.endswith("y") else f"{self.name}s"

    @property
    def path(self) -> str:
        return f"/v1/{self.plural.replace('_', '-')}"


DATASET = Kind("dataset", "ds", DatasetSummary, Dataset)
MODEL = Kind("model", "mdl", ModelSummary, FittedModel)
RASHOMON_SET = Kind("rashomon_set", "set", RashomonSetSummary, RashomonSet)
EXPLANATION = Kind("explanation", "exp", ExplanationSummary, Explanation)
EVALUATION = Kind("evaluation", "ev", EvaluationSummary, Evaluation)
REVIEW = Kind("review", "rev", ReviewSummary, Review)
STUDY = Kind("study", "stu", StudySummary, Study)
ALTERNATIVE = Kind("alternative", "alt", AlternativesSummary, Alternatives)
BATCH_PREDICTION = Kind("batch_prediction", "bat", BatchSummary, Batch)

_BY_PREFIX = {
    kind.prefix: kind
    for kind in (
        DATASET,
        MODEL,
        RASHOMON_SET,
        EXPLANATION,
        EVALUATION,
        REVIEW,
        STUDY,
        ALTERNATIVE,
        BATCH_PREDICTION,
    )
}


def kind_of(resource_id: str) -> Kind:
    return _BY_PREFIX[resource_id.partition("_")[0]]
