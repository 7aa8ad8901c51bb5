"""What planning needs, and the checks that several kinds of job share."""

from typing import Protocol

from plurisk.core.errors import InputError
from plurisk.jobs.workers import NO_GPU, live_slots
from plurisk.schemas.explanations import Subjects
from plurisk.schemas.kinds import DATASET, MODEL, RASHOMON_SET, Kind
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.settings import Settings
from plurisk.store.loader import Loader
from plurisk.store.subjects import ResolvedSubjects, resolve_subjects


class Planner(Protocol):
    """A route's `Access`, or the `Step` of a handler that plans a child."""

    @property
    def settings(self) -> Settings: ...

    @property
    def loader(self) -> Loader: ...

    def require(self, kind: Kind, resource_id: str, pointer: str = "") -> str:
        """The id, if the planner may use it. `pointer` says where in the request it stood."""


def check_device(planner: Planner, device: str, accelerated: bool) -> None:
    if device != "gpu":
        return
    with planner.loader.database.read() as session:
        if "gpu" not in live_slots(session):
            raise InputError(NO_GPU, "/device")
    if not accelerated:
        raise InputError(
            "Only XGBoost and the families fitted with torch run on a GPU. Use the device 'auto'.", "/device"
        )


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
