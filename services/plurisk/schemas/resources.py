"""What all stored results have in common."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import Field, JsonValue

from plurisk.core.values import Result

T = TypeVar("T")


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


class Resource(Listed):
    provenance: Provenance


class Page(Result, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")
