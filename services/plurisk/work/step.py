"""What a step may know of itself and its job, and the action that it runs."""

import json
import math
import platform
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, BinaryIO, ClassVar, Generic, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, select

from plurisk.core.cohort.preparation import PreparedCohort, Settled
from plurisk.core.errors import NotFoundError
from plurisk.core.values import Device
from plurisk.jobs.leases import Claim
from plurisk.jobs.plans import DeviceChoice, StepPlan, StepResult
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.kinds import Kind
from plurisk.schemas.resources import Provenance, Source
from plurisk.settings import Settings
from plurisk.store import blobs, resources
from plurisk.store.ids import new_id
from plurisk.store.loader import SETTLED, Loader
from plurisk.store.tables import ChildRow, StepRow

T = TypeVar("T")
B = TypeVar("B", bound=BaseModel)
_LIBRARIES = ("plurisk", "numpy", "scipy", "numba", "pandas", "pyarrow", "scikit-learn", "torch", "xgboost")
A = TypeVar("A", bound="Action")


@dataclass(frozen=True)
class Sibling(Generic[T]):
    """An ended step of the same job."""

    arguments: T
    output: Any
    error: str | None


@dataclass(frozen=True)
class ChildEnding:
    """An optional child that failed has an `error` in place of a result."""

    result_id: str | None
    error: str | None


class Heading(TypedDict):
    """The fields that every resource has."""

    id: str
    job_id: str
    created_at: datetime
    provenance: Provenance


@dataclass(frozen=True)
class Step:
    """An action only reads. What it returns is committed with the step.

    In a child, the request, blobs, steps and children are the child's own, so an action works alike in both.
    """

    claim: Claim
    settings: Settings
    loader: Loader

    @property
    def most_screened_cells(self) -> float:
        return math.inf

    @property
    def job_id(self) -> str:
        """The outermost job's, which is the only one that users know."""
        return self.claim.job_id

    @property
    def device(self) -> Device:
        return "gpu" if self.claim.queue == "gpu" else "cpu"

    def request(self, cls: type[B]) -> B:
        return cls.model_validate_json(self.claim.request)

    def require(self, kind: Kind, resource_id: str, pointer: str = "") -> str:
        """The id, if it is this workspace's, or something that the job has made so far."""
        with self.loader.database.reader.connect() as connection:
            resources.require(connection, self.claim.workspace, kind, resource_id, pointer, self.job_id)
        return resource_id

    def blobs(self, prefix: str) -> dict[str, bytes]:
        """What earlier steps left under names that start with `prefix`, by the rest of their names."""
        with self.loader.database.read() as session:
            return blobs.get_all(session, self.job_id, self._blob_name(prefix))

    def file(self, name: str) -> BinaryIO:
        return blobs.open_file(self.loader.database, self.job_id, self._blob_name(name))

    def parsed(self, name: str, cls: type[B]) -> B:
        """A blob of JSON that an earlier step left."""
        return self.loader.parsed(self.job_id, self._blob_name(name), cls)

    def cohort(self, dataset_id: str) -> PreparedCohort:
        """As the job's plan settled it."""
        return self.loader.cohort(dataset_id, self.parsed(SETTLED, Settled))

    def cached(self, key: Hashable, build: Callable[[], tuple[T, int]]) -> T:
        """Something that the job's steps in this process share. `build` gives it, and its size in bytes."""
        return self.loader.cached(self.job_id, (self.claim.child_id, key), build)

    def child(self, name: str) -> ChildEnding:
        """How a child of an earlier phase ended."""
        query = select(ChildRow.result_id, ChildRow.error).where(
            ChildRow.job_id == self.job_id,
            ChildRow.parent_id == self.claim.child_id,
            ChildRow.name == name,
            ChildRow.ended,
        )
        with self.loader.database.read() as session:
            if (row := session.execute(query).first()) is None:
                raise NotFoundError(f"The job has no ended part named '{name}'.")
        return ChildEnding(row.result_id, row.error)

    def result_of(self, name: str) -> str:
        """The id of the result of a child that isn't optional."""
        result_id = self.child(name).result_id
        assert result_id is not None
        return result_id

    def ended(self, action: type[A]) -> list[Sibling[A]]:
        """In the order in which they were planned."""
        query = select(StepRow.arguments, StepRow.output, StepRow.error).where(
            self._mine, StepRow.status.in_(["succeeded", "failed"]), StepRow.action == action.stored_as
        )
        with self.loader.database.read() as session:
            rows = session.execute(query.order_by(StepRow.phase, StepRow.position)).all()
        return [
            Sibling(action.model_validate_json(row.arguments), json.loads(row.output or "null"), row.error)
            for row in rows
        ]

    def outputs_beside(self) -> list[Any]:
        """The outputs so far in this step's phase. They depend on timing, so no result may."""
        query = select(StepRow.output).where(
            self._mine, StepRow.status == "succeeded", StepRow.phase == self.claim.phase
        )
        with self.loader.database.read() as session:
            return [json.loads(output or "null") for output in session.scalars(query)]

    def sources(self, dataset_ids: Sequence[str]) -> list[Source]:
        return [
            Source(dataset_id=one, sha256=self.loader.body(one, DatasetSummary).sha256) for one in dataset_ids
        ]

    def heading(self, resource_id: str, data: list[Source], seed: int | None = None) -> Heading:
        provenance = Provenance(
            data=data, request=json.loads(self.claim.request), seed=seed, versions=_versions()
        )
        return Heading(
            id=resource_id, job_id=self.job_id, created_at=datetime.now(UTC), provenance=provenance
        )

    @property
    def _mine(self) -> ColumnElement[bool]:
        return (StepRow.job_id == self.job_id) & (StepRow.child_id == self.claim.child_id)

    def _blob_name(self, name: str) -> str:
        return blobs.folder(self.claim.child_id) + name


def id_for(kind: Kind) -> str:
    return new_id(kind.prefix)


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}


class Action(BaseModel):
    """Something that a step does. An unfinished job holds its `stored_as` and its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)

    stored_as: ClassVar[str]

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        ACTIONS[cls.stored_as] = cls

    def step(self, stage: str, device: DeviceChoice = "cpu", *, optional: bool = False) -> StepPlan:
        return StepPlan(self.stored_as, stage, self.model_dump(mode="json"), device, optional)

    @abstractmethod
    def run(self, step: Step) -> StepResult: ...


ACTIONS: dict[str, type[Action]] = {}
