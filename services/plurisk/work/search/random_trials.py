"""The random search: one step for each trial, or with racing for each trial and fold, and then a judge."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.families.base import fit_along_each
from plurisk.core.families.catalogue import FamilySpec
from plurisk.core.families.recipe import fold_seed
from plurisk.core.metrics.scoring import merit_sign
from plurisk.core.models import archive
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.racing import contenders
from plurisk.core.rashomon.search import Candidate, trial_seed
from plurisk.core.rashomon.trials import recorded_trial, score_fold
from plurisk.jobs.plans import StepResult
from plurisk.schemas.requests import RashomonSetRequest
from plurisk.work.devices import device_for
from plurisk.work.effort import CohortSize
from plurisk.work.search.draft import result_blobs, stored_results
from plurisk.work.search.members import CorrectScore, conclude, expected_members, steps_after_search
from plurisk.work.step import Action, Step


class PlanSearch(Action):
    stored_as = "search.plan"

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        return _round(step, request, request.candidates(request.seed), first_folds(request))


def _round(
    step: Step, request: RashomonSetRequest, candidates: Sequence[Candidate], folds: range
) -> StepResult:
    shape = CohortSize(*step.cohort(request.dataset_id).cohort.matrix.shape)
    trials = [
        RunTrial(trial=one.trial, settings=one.family, folds=list(folds)).step(
            "search", device_for(one.family, shape, request.device, len(folds)), optional=True
        )
        for one in candidates
    ]
    return StepResult(
        then=[trials, [JudgeTrials(seen=folds.stop).step("search")]],
        later=steps_after_round(request, len(trials), folds),
    )


class RunTrial(Action):
    stored_as = "search.trial"
    trial: int
    settings: FamilySpec
    folds: list[int]

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        prepared = step.cohort(request.dataset_id)
        seed = trial_seed(request.seed, self.trial)
        folds = ((prepared.training(fold), fold_seed(seed, fold)) for fold in self.folds)
        fitted = fit_along_each([self.settings], folds, step.device)
        fits = {fold: fit for fold, (fit,) in zip(self.folds, fitted, strict=True)}
        results = {fold: score_fold(prepared, fit, fold, request.ranking) for fold, fit in fits.items()}
        blobs = result_blobs(self.trial, results)

        # A trial that is among the leaders so far keeps its pipelines, which saves fitting them again if it
        # becomes a member. That changes no result, since a second fit would be the same.
        merit = merit_sign(request.ranking) * float(np.mean([result.score for result in results.values()]))
        leaders = expected_members(request) * (2 if request.racing else 1)
        if sum(other > merit for other in step.outputs_beside()) < leaders:
            blobs |= {
                f"pipeline/{self.trial}/{fold}": archive.dump(fit.export()) for fold, fit in fits.items()
            }
        return StepResult(output=merit, blobs=blobs)


class JudgeTrials(Action):
    stored_as = "search.judge"
    seen: int

    def run(self, step: Step) -> StepResult:
        """With `seen` folds run, send the contenders on to the next, or choose the members."""
        request = step.request(RashomonSetRequest)
        ran = step.ended(RunTrial)
        candidates = request.candidates(request.seed)
        results = {one.trial: stored_results(step, one.trial) for one in candidates}
        if self.seen < request.folds and not isinstance(request.keep, Indistinguishable):
            running = {trial: folds for trial, folds in sorted(results.items()) if len(folds) == self.seen}
            going_on = contenders(step.cohort(request.dataset_id), running, request.ranking, request.keep)
            if going_on:
                return _round(
                    step, request, [candidates[trial] for trial in going_on], range(self.seen, self.seen + 1)
                )

        errors = {one.arguments.trial: one.error for one in ran if one.error}
        trials = [
            recorded_trial(one.trial, one.family, results[one.trial], request.folds, errors.get(one.trial))
            for one in candidates
        ]
        return conclude(step, request, trials, [CorrectScore().step("members")])


def first_folds(request: RashomonSetRequest) -> range:
    return range(1 if request.racing else request.folds)


def steps_after_round(request: RashomonSetRequest, trials: int, folds: range) -> int:
    """About how many steps follow this round: more rounds, the fits, the correction and the rest."""
    return (trials + 1) * (request.folds - folds.stop) + steps_after_search(request, trials)
