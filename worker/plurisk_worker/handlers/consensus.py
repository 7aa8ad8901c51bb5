"""A set's members, averaged into one ordinary model.

Its out-of-fold predictions must not profit from the members having been chosen on the same patients. So for
each fold the keep rule is applied again without that fold, and those who are chosen then predict it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import FitError
from plurisk.core.families.inference import Inference
from plurisk.core.families.recipe import AverageRecipe, cross_validate, fold_seed, refit_resampled
from plurisk.core.families.training import Trained, named_model
from plurisk.core.models import archive
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.rashomon.membership import select_members
from plurisk.core.rashomon.trials import Trial, without_fold
from plurisk.core.values import Notice, derive_seed
from plurisk.jobs.plans import StepResult
from plurisk.planning.consensus import ChooseWithoutFold, FinishConsensus, Resample
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.rashomon_sets import ConsensusRequest, RashomonSet
from plurisk.store.loader import DRAFT
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.draft import Draft
from plurisk_worker.handlers.model import model_resource
from plurisk_worker.handlers.trial_results import kept_pipelines, out_of_fold

CONSENSUS = "consensus"


def choose_without_fold(step: Step, set_id: str, fold: int) -> StepResult:
    draft, prepared = _load(step, set_id)
    request, members = draft.request, {member.trial: member.model_id for member in draft.members}
    able, evidence = out_of_fold(step, prepared, draft.record.trials, request.ranking, set_id)
    unseen = [without_fold(trial, fold) for trial in able]

    def fitted(trial: Trial) -> PredictionFunction:
        if trial.trial in members:
            return step.loader.validation(members[trial.trial]).pipelines[fold]
        if kept := kept_pipelines(step, trial, set_id):
            return kept[fold]
        return trial.candidate.refit(prepared.training(fold), fold_seed(draft.seed(trial), fold), step.device)

    chosen = select_members(unseen, request.ranking, request.keep, evidence.without(fold))
    return StepResult(blobs={f"fold/{fold}": archive.dump(Average(tuple(map(fitted, chosen))))})


def resample(step: Step, set_id: str, first: int, end: int) -> StepResult:
    draft, prepared = _load(step, set_id)
    whole, blobs = prepared.whole.cohort, {}
    for number in range(first, end):
        recipe = step.loader.recipe(draft.members[number % len(draft.members)].model_id)
        # A sample may hold no patient of a rare class.
        with suppress(FitError):
            seed = derive_seed(draft.request.seed, 3, number)
            blobs[f"refit/{number}"] = archive.dump(
                refit_resampled(whole, recipe, seed, step.device, len(prepared.cohort) / len(whole))
            )
    return StepResult(blobs=blobs)


def finish(step: Step, set_id: str) -> StepResult:
    (draft, prepared), found = _load(step, set_id), step.loader.body(set_id, RashomonSet)
    member_ids, seed = [member.model_id for member in draft.members], draft.request.seed
    average = Average(tuple(step.loader.model(one).pipeline for one in member_ids))
    stored = step.blobs("fold/")
    by_fold = {fold: archive.load(stored[str(fold)], Average) for fold in range(prepared.question.folds)}
    recipe = AverageRecipe(tuple(map(step.loader.recipe, member_ids)))
    spread, warnings = _spread(step, found, prepared)
    trained = Trained(
        family=None,
        model=replace(named_model(prepared, CONSENSUS, average), uncertainty=spread),
        validation=cross_validate(prepared, recipe, seed, step.device, by_fold),
        settings={"rashomon_set_id": set_id, "bootstraps": len(spread.refits) if spread else 0},
        inference=Inference(),
        warnings=warnings,
    )
    made = model_resource(step, id_for(MODEL), found.dataset_id, prepared, trained, seed)
    origin = {"origin": "combined", "parent_ids": member_ids, "selection": found.selection}
    body = made.body.model_copy(update=origin)
    return StepResult(resources=[replace(made, body=body, needs=[*made.needs, *member_ids])])


def _spread(
    step: Step, found: RashomonSet, prepared: PreparedCohort
) -> tuple[BootstrapSpread | None, list[Notice]]:
    asked, stored, target = (
        step.request(ConsensusRequest).bootstraps,
        step.blobs("refit/"),
        prepared.cohort.target,
    )
    numbers = [number for number in range(asked) if str(number) in stored]
    message = f"{asked - len(numbers):,} of {asked:,} refits failed, as happens when a sample lacks a class. "
    if 2 * len(numbers) <= asked:
        return None, [
            Notice(code="refits_failed", message=message + "There are no intervals.")
        ] if asked else []
    spread = BootstrapSpread(
        refits=tuple(archive.load(stored[str(number)], Pipeline) for number in numbers),
        members=np.array(numbers) % len(found.members),
        output=target.classes.index(found.explained_class) if found.explained_class else 0,
        of_risk=target.kind != "continuous",
    )
    failed = Notice(code="refits_failed", message=message + "Intervals rest on the others.")
    return spread, [failed] if len(numbers) < asked else []


def _load(step: Step, set_id: str) -> tuple[Draft, PreparedCohort]:
    draft = step.loader.parsed(set_id, DRAFT, Draft)
    return draft, step.loader.prepared(draft.request.dataset_id, draft.request)


HANDLERS = by_stored_name(
    {ChooseWithoutFold: choose_without_fold, Resample: resample, FinishConsensus: finish}
)
