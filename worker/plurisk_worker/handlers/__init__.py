"""One file for each kind of job. Each lists its actions, which `plurisk.planning` defines, in `HANDLERS`."""

from plurisk_worker.dispatch import Handler
from plurisk_worker.handlers import (
    batch,
    dataset,
    evaluation,
    explanation,
    inherited_sets,
    members,
    model,
    rashomon_set,
    review,
    search,
)

HANDLERS: dict[str, Handler] = {
    **batch.HANDLERS,
    **dataset.HANDLERS,
    **evaluation.HANDLERS,
    **explanation.HANDLERS,
    **inherited_sets.HANDLERS,
    **members.HANDLERS,
    **model.HANDLERS,
    **rashomon_set.HANDLERS,
    **review.HANDLERS,
    **search.HANDLERS,
}
