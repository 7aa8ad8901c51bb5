"""Stored things as the objects that the numerics use, cached within a memory bound.

Nothing here checks the workspace: ids from a request pass `resources.require` first.
"""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, BinaryIO, TypeVar

import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel, TypeAdapter
from sqlalchemy import select

from plurisk.core.cohort.preparation import PreparedCohort, Settled, prepare_cohort
from plurisk.core.cohort.question import Question
from plurisk.core.evaluate.multiplicity import MemberPredictions
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.families.base import Family
from plurisk.core.families.catalogue import FamilySpec
from plurisk.core.families.recalibration import MendedRecipe, RecalibrationRecipe
from plurisk.core.families.recipe import AverageRecipe, FixedRecipe, Recipe
from plurisk.core.models import archive
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.tables.table import Table
from plurisk.schemas.datasets import Dataset
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet, RashomonSetSummary
from plurisk.store import blobs
from plurisk.store.database import Database
from plurisk.store.resources import BODY
from plurisk.store.tables import JobRow, ResourceRow

T = TypeVar("T")
B = TypeVar("B", bound=BaseModel)

# The names of blobs: of a dataset; of a model; of a set.
TABLE = "table"
MODEL, VALIDATION, FAMILY, APPRAISAL = "model", "validation", "family", "appraisal"
MEMBER_PREDICTIONS, MEMBER_WEIGHTS, DRAFT, SETTLED = (
    "member_predictions",
    "member_weights",
    "draft",
    "settled",
)

_FAMILY: TypeAdapter[Family] = TypeAdapter(FamilySpec)

_FOOTER_BYTES = 4_000
# Parsed, a body takes 8 to 15 times its bytes.
_OBJECTS_FOR_JSON = 12


class Loader:
    """Each cached value belongs to a resource or an unfinished job, and is dropped when that is gone."""

    def __init__(self, database: Database, cache_bytes: int) -> None:
        self.database = database
        self._lock = threading.Lock()
        self._cache: LRUCache[tuple[str, Hashable], tuple[Any, int]] = LRUCache(
            cache_bytes, getsizeof=lambda entry: entry[1]
        )

    def cached(self, owner_id: str, key: Hashable, build: Callable[[], tuple[T, int]]) -> T:
        """`build` gives the value and about how many bytes it holds.

        One near or above the bound is kept too, with some room beside it, or each step would build it again.
        """
        with self._lock:
            entry = self._cache.get((owner_id, key))
        if entry is None:
            value, size = build()
            with self._lock:
                entry = self._cache[owner_id, key] = (
                    value,
                    min(size, max(3 * int(self._cache.maxsize) // 4, 1)),
                )
        return entry[0]

    def forget_deleted(self) -> None:
        with self._lock:
            owners = {owner_id for owner_id, _ in self._cache}
        if not owners:
            return
        with self.database.read() as session:
            owners -= {
                *session.scalars(select(ResourceRow.id).where(ResourceRow.id.in_(owners))),
                *session.scalars(
                    select(JobRow.id).where(JobRow.id.in_(owners), JobRow.finished_at.is_(None))
                ),
            }
        with self._lock:
            for key in [key for key in self._cache if key[0] in owners]:
                del self._cache[key]

    def blob(self, owner_id: str, name: str) -> bytes:
        with self.database.read() as session:
            return blobs.get(session, owner_id, name)

    def parsed(self, owner_id: str, name: str, cls: type[B]) -> B:
        def build() -> tuple[B, int]:
            data = self.blob(owner_id, name)
            return cls.model_validate_json(data), _OBJECTS_FOR_JSON * len(data)

        return self.cached(owner_id, (name, cls), build)

    def archived(self, owner_id: str, name: str, cls: type[T]) -> T:
        def build() -> tuple[T, int]:
            data = self.blob(owner_id, name)
            return archive.load(data, cls), 2 * len(data)

        return self.cached(owner_id, name, build)

    def body(self, resource_id: str, cls: type[B]) -> B:
        return self.parsed(resource_id, BODY, cls)

    def model_bodies(self, model_ids: Iterable[str]) -> list[FittedModel]:
        """With the names that they have now."""
        ids = list(model_ids)
        with self.database.read() as session:
            query = select(ResourceRow.id, ResourceRow.name).where(ResourceRow.id.in_(ids))
            names = {row.id: row.name for row in session.execute(query)}
        return [self.body(one, FittedModel).model_copy(update={"name": names.get(one)}) for one in ids]

    def model(self, model_id: str) -> Model:
        return self._sized_model(model_id)[0]

    def model_bytes(self, model_ids: Iterable[str]) -> int:
        """About what the models hold, for whatever keeps them alive."""
        return sum(self._sized_model(one)[1] for one in model_ids)

    def _sized_model(self, model_id: str) -> tuple[Model, int]:
        def build() -> tuple[tuple[Model, int], int]:
            data = self.blob(model_id, MODEL)
            model = archive.load(data, Model)
            return (model, 2 * len(data)), 2 * len(data)

        return self.cached(model_id, MODEL, build)

    def member_predictions(self, set_id: str) -> MemberPredictions:
        cohort = self.body(set_id, RashomonSet).cohort
        weights = self.archived(set_id, MEMBER_WEIGHTS, np.ndarray) if cohort and cohort.sampling else None
        return MemberPredictions(self.archived(set_id, MEMBER_PREDICTIONS, np.ndarray), weights)

    def validation(self, model_id: str) -> CrossValidation:
        return self.archived(model_id, VALIDATION, CrossValidation)

    def appraisal(self, model_id: str) -> Appraisal:
        """Of its out-of-fold predictions."""
        return self.parsed(model_id, APPRAISAL, Appraisal)

    def family(self, model_id: str) -> Family:
        """Of a fitted model."""
        return _FAMILY.validate_json(self.blob(model_id, FAMILY))

    def recipe(self, model_id: str) -> Recipe:
        """How to make the model again from other rows."""
        summary = self.body(model_id, ModelSummary)
        if summary.origin == "fitted":
            return self.family(model_id)
        made = self.body(model_id, FittedModel).recalibration
        if summary.origin == "combined":
            average = AverageRecipe(tuple(map(self.recipe, summary.parent_ids)))
            return MendedRecipe(average, made) if made else average
        if made:
            parent = self.body(summary.parent_ids[0], ModelSummary)
            if parent.origin != "imported" and parent.dataset_id == summary.dataset_id:
                return RecalibrationRecipe(self.recipe(parent.id), made.method, learns=True)
            return RecalibrationRecipe(self._fixed(parent.id), made.method)
        return self._fixed(model_id)

    def _fixed(self, model_id: str) -> Recipe:
        return FixedRecipe((model := self.model(model_id)).pipeline, model.gaps)

    def table(self, dataset_id: str) -> Table:
        """A table that fetches columns as they are asked for. It is one thread's to use."""
        file = blobs.open_file(self.database, dataset_id, TABLE)

        def build() -> tuple[Callable[[BinaryIO], Table], int]:
            columns = self.body(dataset_id, Dataset).columns
            return Table.open(file, columns).opener(), _FOOTER_BYTES * len(columns)

        return self.cached(dataset_id, TABLE, build)(file)

    def prepared(self, dataset_id: str, question: Question) -> PreparedCohort:
        """The cohort of a settled question."""

        def build() -> tuple[PreparedCohort, int]:
            prepared = prepare_cohort(self.table(dataset_id), question)
            # Each fold keeps one quantised matrix, with a column for each level and about 5 bytes a cell.
            cohort = prepared.cohort
            cells = len(cohort) * sum(len(feature.levels or ()) or 1 for feature in cohort.features)
            return prepared, prepared.whole.cohort.matrix.nbytes + 5 * cells * prepared.question.folds

        return self.cached(dataset_id, ("prepared", question.model_dump_json()), build)

    def cohort(self, dataset_id: str, settled: Settled) -> PreparedCohort:
        """The same, with all that settling had to say of it."""
        return self.prepared(dataset_id, settled.question).warning_of(settled.warnings)

    def cohort_of_set(self, set_id: str) -> PreparedCohort:
        dataset_id = self.body(set_id, RashomonSetSummary).dataset_id
        return self.cohort(dataset_id, self.parsed(set_id, SETTLED, Settled))
