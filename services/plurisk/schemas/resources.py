"""What all stored results have in common."""

from datetime import datetime
from typing import Annotated, Generic, TypeVar

from pydantic import Field, JsonValue, StringConstraints

from plurisk.core.values import Result, Spec

T = TypeVar("T")
ONE_LINE = r"^[^\x00-\x1f]*$"
Name = Annotated[str, StringConstraints(max_length=255, pattern=ONE_LINE)]
Label = Annotated[Name, StringConstraints(min_length=1)]
Labels = Annotated[dict[Label, Name], Field(max_length=50)] | Annotated[list[Label], Field(max_length=50)]


class Named(Spec):
    """What any request that starts a job may call the job and its result. It changes no number."""

    name: Name | None = None
    labels: Labels = Field(default_factory=dict, description='To find it by, such as `{"ward": "icu"}`.')


class Renaming(Spec):
    name: Label


class Source(Result):
    dataset_id: str
    sha256: str


class Provenance(Result):
    """All that is needed to get the same result again."""

    data: list[Source]
    request: dict[str, JsonValue]
    seed: int | None
    versions: dict[str, str]


class Listed(Result):
    """What a list shows of any resource."""

    id: str
    job_id: str
    created_at: datetime
    name: str | None = None
    labels: dict[str, str] | list[str] = Field(default_factory=dict)


class Resource(Listed):
    provenance: Provenance


class NamesModels(Result):
    model_names: dict[str, str] = Field(
        default_factory=dict, description="By id, what the findings and the report call each model."
    )


class Page(Result, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


class Dependent(Result):
    id: str
    kind: str
    name: str | None


class OtherReading(Dependent):
    same_file: bool = Field(description="False if only its file's name, or a `replaces` label, links it.")


class Dependents(Result):
    """What deleting something with `cascade` would take along, as things stand."""

    results: list[Dependent] = Field(description="All that was made from it, directly or not.")
    job_ids: list[str] = Field(description="The unfinished jobs that would be cancelled.")
    aliases: list[str] = Field(description="These serve it, or one of `results`, and so forbid the deletion.")
    other_readings: list[OtherReading] = Field(
        default_factory=list,
        description="Of a dataset: others that may hold the same patients. They would stay.",
    )
