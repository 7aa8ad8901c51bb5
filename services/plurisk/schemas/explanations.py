from typing import Self

from pydantic import Field, model_validator

from plurisk.core.explain import Explained, MethodSpec
from plurisk.core.values import Seed
from plurisk.schemas.resources import Listed, Named, NamesModels, Resource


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


class AboutModels(Listed):
    model_ids: list[str]
    rashomon_set_id: str | None
    dataset_id: str


class ExplanationRequest(Subjects):
    method: MethodSpec
    seed: Seed = 0


class ExplanationSummary(AboutModels):
    method_type: str


class Explanation(Explained, ExplanationSummary, NamesModels, Resource):
    pass
