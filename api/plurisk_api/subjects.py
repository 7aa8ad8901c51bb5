"""Checking the ids that an explanation or an evaluation names."""

from plurisk.schemas.explanations import Subjects
from plurisk.schemas.kinds import DATASET, MODEL, RASHOMON_SET
from plurisk.store.subjects import Cast, cast_of
from plurisk_api.access import Access


def require_cast(access: Access, subjects: Subjects) -> Cast:
    for position, model_id in enumerate(subjects.model_ids or []):
        access.require(MODEL, model_id, f"/model_ids/{position}")
    if subjects.rashomon_set_id is not None:
        access.require(RASHOMON_SET, subjects.rashomon_set_id, "/rashomon_set_id")
    if subjects.dataset_id is not None:
        access.require(DATASET, subjects.dataset_id, "/dataset_id")
    return cast_of(access.loader, subjects)
