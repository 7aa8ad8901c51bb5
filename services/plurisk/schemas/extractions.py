from typing import Annotated, Self

from pydantic import Field, model_validator

from plurisk.core.records.durations import Time
from plurisk.core.records.recipe import Name, Readings, Recipe
from plurisk.core.records.results import Extracted
from plurisk.core.values import Notice, Result, Row, Spec
from plurisk.schemas.problems import Problem
from plurisk.schemas.resources import Named

Tables = Annotated[
    dict[Name, str | Annotated[list[str], Field(max_length=1_000)]],
    Field(
        max_length=50, description="By the recipe's name for it, a dataset, or a list that holds its rows."
    ),
]


class Replayed(Spec):
    """What may be said of new records, to a recipe that is settled."""

    as_of: Time | None = Field(
        None, description="The moment, for everyone who is in hospital then. By default, the recipe's own."
    )
    readings: Readings = Field(default_factory=dict, description="For units and codes that it has not met.")

    def either(self, plain: str, raw: str) -> Self:
        """Of two fields, one is given. Only the `raw` one is replayed."""
        if (getattr(self, plain) in (None, [])) == (getattr(self, raw) is None):
            raise ValueError(f"Give either {plain} or {raw}")
        if getattr(self, raw) is None and (self.as_of or self.readings):
            raise ValueError(f"as_of and readings go with {raw}")
        return self


class ExtractionRequest(Named, Replayed):
    tables: Tables
    recipe: Recipe | None = None
    like: str | None = Field(None, description="An extracted dataset, whose columns the result will have.")

    @model_validator(mode="after")
    def _one_recipe(self) -> Self:
        return self.either("recipe", "like")


class ExtractionPreview(Extracted):
    whole: bool = Field(
        description="If not, the columns and the warnings rest on the first 2,000 moments, and `flow` lacks "
        "the conditions on derived columns."
    )
    columns: list[str]
    rows: list[Row] = Field(description="The first few.")
    warnings: list[Notice]


class ExtractionCheck(Result):
    """Both are null if the recipe fits its tables' columns, and they are too large to read at once."""

    refusal: Problem | None = Field(description="What the request or its job would answer.")
    preview: ExtractionPreview | None
