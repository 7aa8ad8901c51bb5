"""One file for each kind of job. Each lists its actions, which `plurisk.planning` defines, in `HANDLERS`."""

from plurisk_worker.dispatch import Handler
from plurisk_worker.handlers import (
    alternatives,
    batch,
    consensus,
    dataset,
    evaluation,
    explanation,
    inherited_sets,
    members,
    model,
    own_models,
    portfolio,
    rashomon_set,
    review,
    search,
    study,
)

HANDLERS: dict[str, Handler] = {
    **alternatives.HANDLERS,
    **batch.HANDLERS,
    **consensus.HANDLERS,
    **dataset.HANDLERS,
    **evaluation.HANDLERS,
    **explanation.HANDLERS,
    **inherited_sets.HANDLERS,
    **members.HANDLERS,
    **model.HANDLERS,
    **own_models.HANDLERS,
    **portfolio.HANDLERS,
    **rashomon_set.HANDLERS,
    **review.HANDLERS,
    **search.HANDLERS,
    **study.HANDLERS,
}
