"""What a handler may know of its step and its job."""

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import select

from plurisk.core.values import Device
from plurisk.jobs.leases import Claim
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.kinds import Kind
from plurisk.schemas.resources import Provenance, Source
from plurisk.settings import Settings
from plurisk.store import blobs
from plurisk.store.ids import new_id
from plurisk.store.loader import Loader
from plurisk.store.tables import StepRow

B = TypeVar("B", bound=BaseModel)

_LIBRARIES = ("plurisk", "numpy", "scipy", "numba", "pandas", "pyarrow", "scikit-learn", "torch", "xgboost")


@dataclass(frozen=True)
class Sibling:
    """An ended step of the same job."""

    arguments: dict[str, Any]
    output: Any
    error: str | None


@dataclass(frozen=True)
class Step:
    """A handler only reads. What it returns is committed with the step."""

    claim: Claim
    settings: Settings
    loader: Loader

    @property
    def job_id(self) -> str:
        return self.claim.job_id

    @property
    def device(self) -> Device:
        return "gpu" if self.claim.queue == "gpu" else "cpu"

    def request(self, cls: type[B]) -> B:
        return cls.model_validate_json(self.claim.request)

    def blobs(self, prefix: str) -> dict[str, bytes]:
        """What earlier steps left under names that start with `prefix`."""
        with self.loader.database.read() as session:
            return blobs.get_all(session, self.job_id, prefix)

    def ended(self, action: str) -> list[Sibling]:
        query = select(StepRow.arguments, StepRow.output, StepRow.error).where(
            StepRow.job_id == self.job_id,
            StepRow.status.in_(["succeeded", "failed"]),
            StepRow.action == action,
        )
        with self.loader.database.read() as session:
            rows = session.execute(query).all()
        return [
            Sibling(json.loads(row.arguments), json.loads(row.output or "null"), row.error) for row in rows
        ]

    def outputs_beside(self) -> list[Any]:
        """The outputs so far in this step's phase. They depend on timing, so no result may."""
        query = select(StepRow.output).where(
            StepRow.job_id == self.job_id, StepRow.status == "succeeded", StepRow.phase == self.claim.phase
        )
        with self.loader.database.read() as session:
            return [json.loads(output or "null") for output in session.scalars(query)]

    def sources(self, dataset_ids: Sequence[str]) -> list[Source]:
        return [
            Source(dataset_id=one, sha256=self.loader.body(one, DatasetSummary).sha256) for one in dataset_ids
        ]

    def heading(self, resource_id: str, data: list[Source], seed: int | None = None) -> dict[str, Any]:
        """The fields that every resource has."""
        provenance = Provenance(
            data=data, request=json.loads(self.claim.request), seed=seed, versions=_versions()
        )
        return {
            "id": resource_id,
            "job_id": self.job_id,
            "created_at": datetime.now(UTC),
            "provenance": provenance,
        }


def id_for(kind: Kind) -> str:
    return new_id(kind.prefix)


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}
