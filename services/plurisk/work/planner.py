"""What planning needs, and the checks that several kinds of job share."""

from dataclasses import replace
from typing import Protocol

from plurisk.core.cohort.preparation import CohortDesign, FixedFeatures
from plurisk.core.cohort.settling import outline_cohort, settle_cohort
from plurisk.core.errors import InputError
from plurisk.core.tables.table import Table
from plurisk.jobs.plans import JobPlan
from plurisk.schemas.kinds import DATASET, MODEL, RASHOMON_SET, Kind
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import DatasetQuestion, StudyRequest, Subjects
from plurisk.settings import Settings
from plurisk.store.loader import SETTLED, Loader
from plurisk.store.subjects import ResolvedSubjects, resolve_subjects

# Screening a column takes about as long as screening this many more of its rows.
_COLUMN_OVERHEAD = 1_000


class Planner(Protocol):
    """A route's `Access`, or the `Step` of an action that plans a child."""

    @property
    def settings(self) -> Settings: ...

    @property
    def loader(self) -> Loader: ...

    @property
    def most_screened_cells(self) -> float:
        """Screening holds the feature matrix, so a route leaves that of a large cohort to a worker."""

    def require(self, kind: Kind, resource_id: str, pointer: str = "") -> str:
        """The id, if the planner may use it. `pointer` says where in the request it stood."""


def require_set(planner: Planner, set_id: str, pointer: str = "") -> RashomonSet:
    return planner.loader.body(planner.require(RASHOMON_SET, set_id, pointer), RashomonSet)


def require_subjects(planner: Planner, subjects: Subjects) -> ResolvedSubjects:
    for position, model_id in enumerate(subjects.model_ids or []):
        planner.require(MODEL, model_id, f"/model_ids/{position}")
    if subjects.rashomon_set_id is not None:
        planner.require(RASHOMON_SET, subjects.rashomon_set_id, "/rashomon_set_id")
    if subjects.dataset_id is not None:
        planner.require(DATASET, subjects.dataset_id, "/dataset_id")
    return resolve_subjects(planner.loader, subjects)


def screens_here(planner: Planner, table: Table, columns: int) -> bool:
    return (table.row_count + _COLUMN_OVERHEAD) * columns <= planner.most_screened_cells


def settle(planner: Planner, request: DatasetQuestion, model: FixedFeatures | None = None) -> CohortDesign:
    """A study's second cohort is screened with its first."""
    table, second = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id")), None
    if isinstance(request, StudyRequest) and request.validation_where:
        if request.validation_dataset_id:
            raise InputError("Give validation_where or validation_dataset_id, not both.", "/validation_where")
        second = table
    elif isinstance(request, StudyRequest) and (second_id := request.validation_dataset_id):
        second = planner.loader.table(planner.require(DATASET, second_id, "/validation_dataset_id"))
    columns = len(request.features or table.columns)
    if not all(screens_here(planner, one, columns) for one in (table, second) if one):
        return outline_cohort(table, request, model)
    return settle_cohort(table, request, model, second).whole.design


def with_design(plan: JobPlan, design: CohortDesign) -> JobPlan:
    """The plan of a job whose steps work on this cohort."""
    blobs = {SETTLED: design.settled.model_dump_json().encode()}
    return replace(plan, blobs=blobs, provisional=not design.screened)
