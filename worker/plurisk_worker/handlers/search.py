"""The search: one step for each trial, or with racing one for each trial and fold, and then a judge."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.families.base import Family
from plurisk.core.families.training import fit_fold
from plurisk.core.models import archive
from plurisk.core.rashomon.cost import score_cost
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.membership import merit_sign, ratio_curve, select_members
from plurisk.core.rashomon.optimism import measure_selection
from plurisk.core.rashomon.racing import contenders
from plurisk.core.rashomon.search import Candidate, trial_seed
from plurisk.core.rashomon.trials import Trial, score_fold
from plurisk.core.values import Estimate
from plurisk.jobs.plans import StepResult, device_for
from plurisk.planning.rashomon_set import (
    CorrectScore,
    CutSet,
    JudgeTrials,
    PlanSearch,
    RunTrial,
    expected_members,
    first_folds,
    steps_after_round,
)
from plurisk.schemas.rashomon_sets import CutRequest, RashomonSet, RashomonSetRequest, ScoreCost, SearchRecord
from plurisk.store.loader import DRAFT
from plurisk_worker.context import Step
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.draft import SELECTION, Draft
from plurisk_worker.handlers.members import build_set
from plurisk_worker.handlers.trial_results import out_of_fold, result_blobs, stored_results


def plan(step: Step) -> StepResult:
    request = step.request(RashomonSetRequest)
    return _round(request, request.candidates(request.seed), first_folds(request))


def _round(request: RashomonSetRequest, candidates: Sequence[Candidate], folds: range) -> StepResult:
    trials = [
        RunTrial(trial=one.trial, settings=one.family, folds=list(folds)).step(
            "search", device_for(one.family.accelerated, request.device), optional=True
        )
        for one in candidates
    ]
    return StepResult(
        then=[trials, [JudgeTrials(seen=folds.stop).step("search")]],
        later=steps_after_round(request, len(trials), folds),
    )


def run_trial(step: Step, trial: int, settings: Family, folds: list[int]) -> StepResult:
    request = step.request(RashomonSetRequest)
    prepared = step.loader.prepared(request.dataset_id, request)
    fits = {
        fold: fit_fold(prepared, settings, fold, trial_seed(request.seed, trial), step.device)
        for fold in folds
    }
    results = {fold: score_fold(prepared, fit, fold, request.ranking) for fold, fit in fits.items()}
    blobs = result_blobs(trial, results)

    # A trial that is among the leaders so far keeps its pipelines, which saves fitting them again if it
    # becomes a member. That changes no result, since a second fit would be the same.
    merit = merit_sign(request.ranking) * float(np.mean([result.score for result in results.values()]))
    leaders = expected_members(request) * (2 if request.racing else 1)
    if sum(other > merit for other in step.outputs_beside()) < leaders:
        blobs |= {f"pipeline/{trial}/{fold}": archive.dump(fit.export()) for fold, fit in fits.items()}
    return StepResult(output=merit, blobs=blobs)


def judge(step: Step, seen: int) -> StepResult:
    """With `seen` folds run, send the contenders on to the next, or choose the members."""
    request = step.request(RashomonSetRequest)
    ran = step.ended(RunTrial)
    candidates = request.candidates(request.seed)
    results = {one.trial: stored_results(step, one.trial) for one in candidates}
    if seen < request.folds and not isinstance(request.keep, Indistinguishable):
        running = {trial: folds for trial, folds in sorted(results.items()) if len(folds) == seen}
        going_on = contenders(
            step.loader.prepared(request.dataset_id, request), running, request.ranking, request.keep
        )
        if going_on:
            return _round(request, [candidates[trial] for trial in going_on], range(seen, seen + 1))

    errors = {one.arguments.trial: one.error for one in ran if one.error}
    trials = [
        Trial.of(one.trial, one.family, results[one.trial], request.folds, errors.get(one.trial))
        for one in candidates
    ]
    return conclude(step, request, trials)


def conclude(step: Step, request: RashomonSetRequest, trials: list[Trial]) -> StepResult:
    """Choose the members from the finished trials."""
    members = _members(step, request, trials)
    raced = any(trial.status == "dropped" and not trial.constant for trial in trials)
    complete_to = members[-1].score if raced else None
    record = SearchRecord(
        trials=trials,
        ratio_curve=ratio_curve(trials, request.ranking, complete_to),
        ratio_curve_complete_to=complete_to,
        corrected_score=Estimate(value=None),
        score_cost=_cost(step, request, members[0]),
    )
    return build_set(Draft.of(request, record, chosen=members), [CorrectScore().step("members")])


def correct(step: Step) -> StepResult:
    draft = step.parsed(DRAFT, Draft)
    request = draft.request
    prepared = step.loader.prepared(request.dataset_id, request)
    seen = out_of_fold(step, prepared, draft.record.trials, request.ranking)[1]
    selection = measure_selection(
        request.ranking, seen.target, list(seen.predictions.values()), seen.fold, seen.patients, request.seed
    )
    return StepResult(blobs={SELECTION: selection.model_dump_json().encode()} if selection else {})


def cut(step: Step, set_id: str) -> StepResult:
    source = step.loader.parsed(set_id, DRAFT, Draft)
    request = source.request.model_copy(update={"keep": step.request(CutRequest).keep})
    members = _members(step, request, source.record.trials, set_id)
    return build_set(
        Draft.of(request, source.record, step.loader.body(set_id, RashomonSet), chosen=members), []
    )


def _members(
    step: Step, request: RashomonSetRequest, trials: list[Trial], set_id: str | None = None
) -> list[Trial]:
    if not isinstance(request.keep, Indistinguishable):
        return select_members(trials, request.ranking, request.keep)
    prepared = step.loader.prepared(request.dataset_id, request)
    able, evidence = out_of_fold(step, prepared, trials, request.ranking, set_id)
    return select_members(able or trials, request.ranking, request.keep, evidence)


def _cost(step: Step, request: RashomonSetRequest, best: Trial) -> ScoreCost | None:
    if request.compare_to is None:
        return None
    other = step.loader.parsed(request.compare_to, DRAFT, Draft)
    its_best = other.record.trials[other.members[0].trial]
    same_folds = all(
        getattr(request, name) == getattr(other.request, name)
        for name in ("folds", "fold_by", "seed", "patient_id")
    )
    return ScoreCost(
        rashomon_set_id=request.compare_to,
        its_best_score=other.members[0].score,
        cost=score_cost(request.ranking, best.fold_scores, its_best.fold_scores, paired=same_folds),
    )


HANDLERS = by_stored_name(
    {PlanSearch: plan, RunTrial: run_trial, JudgeTrials: judge, CorrectScore: correct, CutSet: cut}
)
