"""Trials' out-of-fold predictions, which are a search's blobs while it runs, and then its set's."""

from collections.abc import Mapping, Sequence

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import InputError
from plurisk.core.metrics.scoring import Metric
from plurisk.core.models import archive
from plurisk.core.rashomon.membership import ranked
from plurisk.core.rashomon.out_of_fold import OutOfFold, Predicted, proper_loss
from plurisk.core.rashomon.trials import FoldResult, Trial
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.store import blobs
from plurisk.store.errors import NotFoundError
from plurisk_worker.context import Step

TRIALS = "trial/"

# The predictions of the best trials are held at once, up to this many numbers.
_MOST_CELLS = 2**27


def result_blobs(trial: int, results: Mapping[int, FoldResult]) -> dict[str, bytes]:
    return {f"{TRIALS}{trial}/{fold}": archive.dump(result) for fold, result in results.items()}


def stored_results(step: Step, trial: int, set_id: str | None = None) -> list[FoldResult]:
    """In the order of the folds: this job's, or those of the search that made a set."""
    if set_id is None:
        stored = step.blobs(f"{TRIALS}{trial}/")
    else:
        with step.loader.database.read() as session:
            stored = blobs.get_all(session, set_id, f"{trial}/")
    return [archive.load(stored[str(fold)], FoldResult) for fold in range(len(stored))]


def out_of_fold(
    step: Step, prepared: PreparedCohort, trials: Sequence[Trial], metric: Metric, set_id: str | None = None
) -> tuple[list[Trial], OutOfFold]:
    """The trials that may join a set, best first, and their predictions."""
    target, searched = prepared.cohort.target, set_id and _searched(step, set_id)

    def predictions(trial: int) -> Predicted:
        joined = np.empty((len(target), target.outputs), dtype=np.float32)
        for fold, result in enumerate(stored_results(step, trial, searched)):
            joined[prepared.held_out(fold)] = result.predictions
        return joined

    best = ranked(trials, metric)[: max(_MOST_CELLS // (len(target) * target.outputs), 2)]
    by_trial = {one.trial: predictions(one.trial) for one in best}
    loss = proper_loss(target.kind, metric)
    return best, OutOfFold(target, prepared.cohort.patients, prepared.design.fold, loss, by_trial)


def _searched(step: Step, set_id: str) -> str:
    """The set that the search itself made, which this one may be a cut of."""
    try:
        while source := step.loader.body(set_id, RashomonSet).cut_from:
            set_id = source
    except NotFoundError:
        raise InputError(
            f"This needs every trial's predictions, which were deleted with the set '{set_id}'. Search again."
        ) from None
    return set_id
