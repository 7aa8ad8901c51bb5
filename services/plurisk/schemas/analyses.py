"""Explanations, evaluations and reviews: what is found out about models that exist."""

from pydantic import Field

from plurisk.core.evaluate.results import Evaluated
from plurisk.core.explain.explained import Explained
from plurisk.core.rashomon.results import Reviewed
from plurisk.schemas.resources import Listed, NamesModels, Resource


class AboutModels(Listed):
    model_ids: list[str]
    rashomon_set_id: str | None
    dataset_id: str


class ExplanationSummary(AboutModels):
    method_type: str


class Explanation(Explained, ExplanationSummary, NamesModels, Resource):
    pass


class EvaluationSummary(AboutModels):
    out_of_fold: bool = Field(
        description="Some model learned from this dataset. Any such is judged out of fold."
    )


class Evaluation(Evaluated, EvaluationSummary, NamesModels, Resource):
    pass


class ReviewSummary(Listed):
    rashomon_set_id: str
    study_id: str | None = Field(None, description="The study whose members these are.")


class Review(Reviewed, ReviewSummary, NamesModels, Resource):
    pass
