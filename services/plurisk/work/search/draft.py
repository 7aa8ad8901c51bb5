"""A set between its search and its publication, and its trials' predictions and kept fits."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from typing import Self

import numpy as np
from pydantic import BaseModel

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import InputError, NotFoundError
from plurisk.core.families.base import Family
from plurisk.core.metrics.scoring import proper_loss
from plurisk.core.models import archive
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.rashomon.membership import ranked, select_members
from plurisk.core.rashomon.out_of_fold import OutOfFold, Predicted
from plurisk.core.rashomon.results import Selection, Trial
from plurisk.core.rashomon.search import trial_seed
from plurisk.core.rashomon.trials import FoldResult, KeptFits, family_of
from plurisk.core.values import Metric
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.rashomon_sets import Member, RashomonSet, SearchRecord
from plurisk.schemas.requests import RashomonSetRequest
from plurisk.store import blobs
from plurisk.work.step import Step, id_for

SELECTION = "selection"
TRIALS = "trial/"
_FITS = "fits/"
# The predictions of the best trials are held at once, up to this many numbers.
_MOST_CELLS = 2**27


class Draft(BaseModel):
    """A set whose members are chosen. It stays with the set, since a cut starts from it."""

    request: RashomonSetRequest
    record: SearchRecord
    members: list[Member]
    new_models: list[str]
    cut_from: str | None

    @classmethod
    def of(
        cls,
        request: RashomonSetRequest,
        record: SearchRecord,
        source: RashomonSet | None = None,
        *,
        chosen: Sequence[Trial] = (),
    ) -> Self:
        """A cut shares the models of any trials that its `source` kept too."""
        fitted = {member.trial: member.model_id for member in source.members} if source else {}
        numbers = {one.trial: one.number for one in source.members} if source else {}
        unused = count(1 + max([len(numbers), *filter(None, numbers.values())]))
        members = [
            Member(
                number=numbers[one.trial] if one.trial in numbers else next(unused),
                model_id=fitted.get(one.trial) or id_for(MODEL),
                trial=one.trial,
                family=one.family,
                score=one.score or 0,
            )
            for one in chosen or select_members(record.trials, request.ranking, request.keep)
        ]
        new_models = [member.model_id for member in members if member.trial not in fitted]
        return cls(
            request=request,
            record=record,
            members=members,
            new_models=new_models,
            cut_from=source and source.id,
        )

    def family(self, member: Member | Trial) -> Family:
        return family_of(self.record.trials[member.trial])

    def seed(self, member: Member | Trial) -> int:
        return trial_seed(self.request.seed, self.record.trials[member.trial].first_of_path)

    def corrected(self, step: Step) -> Self:
        """With what the job's step that corrects the best score has left."""
        if not (stored := step.blobs(SELECTION).get("")):
            return self
        selection = Selection.model_validate_json(stored)
        update = {"selection": selection, "corrected_score": selection.corrected_score}
        return self.model_copy(update={"record": self.record.model_copy(update=update)})


def result_blobs(trial: int, results: Mapping[int, FoldResult]) -> dict[str, bytes]:
    return {f"{TRIALS}{trial}/{fold}": archive.dump(result) for fold, result in results.items()}


def stored_results(step: Step, trial: int, set_id: str | None = None) -> list[FoldResult]:
    """In the order of the folds: this job's, or those of the search that made a set."""
    stored = _stored(step, f"{trial}/", set_id)
    return [archive.load(stored[str(fold)], FoldResult) for fold in range(len(stored))]


def fits_blobs(first: int, kept: Sequence[KeptFits]) -> dict[str, bytes]:
    return {f"{TRIALS}{_FITS}{first}/{fits.trial}": archive.dump(fits) for fits in kept}


def kept_pipelines(step: Step, trial: Trial, set_id: str | None = None) -> dict[int, Pipeline]:
    """By fold, if a portfolio kept them."""
    stored = _stored(step, f"{_FITS}{trial.first_of_path}/", set_id and _searched(step, set_id))
    nearest = stored.get(str(trial.trial)) or next(iter(stored.values()), None)
    return archive.load(nearest, KeptFits).by_fold(trial) if nearest else {}


def _stored(step: Step, prefix: str, set_id: str | None) -> dict[str, bytes]:
    if set_id is None:
        return step.blobs(TRIALS + prefix)
    with step.loader.database.read() as session:
        return blobs.get_all(session, set_id, prefix)


def out_of_fold(
    step: Step, prepared: PreparedCohort, trials: Sequence[Trial], metric: Metric, set_id: str | None = None
) -> tuple[list[Trial], OutOfFold]:
    """The trials that may join a set, best first, and their predictions."""
    target, searched = prepared.cohort.target, set_id and _searched(step, set_id)

    def predictions(trial: int) -> tuple[Predicted, int]:
        joined = np.empty((len(target), target.outputs), dtype=np.float32)
        for fold, result in enumerate(stored_results(step, trial, searched)):
            joined[prepared.held_out(fold)] = result.predictions
        return joined, joined.nbytes

    best = ranked(trials, metric)[: max(_MOST_CELLS // (len(target) * target.outputs), 2)]
    by_trial = {
        one.trial: step.cached(("predictions", searched, one.trial), partial(predictions, one.trial))
        for one in best
    }
    judged = target.by_risk(by_trial[best[0].trial].astype(np.float64)) if best else target
    loss = proper_loss(target, metric)
    return best, OutOfFold(judged, prepared.cohort.patients, prepared.design.fold, loss, by_trial)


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
