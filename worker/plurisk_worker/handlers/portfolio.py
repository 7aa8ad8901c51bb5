"""The portfolio search: one step for each path, a second round near the best, and then a judge."""

from collections.abc import Sequence
from itertools import accumulate

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.families.base import Family
from plurisk.core.families.paths import fit_along
from plurisk.core.families.recipe import fold_seed
from plurisk.core.rashomon.kept_fits import KeptFits
from plurisk.core.rashomon.portfolio import Path, Portfolio, second_round
from plurisk.core.rashomon.search import trial_seed
from plurisk.core.rashomon.trials import Trial, score_fold
from plurisk.jobs.plans import Action, StepResult, device_for
from plurisk.planning.effort import Shape, fit_seconds
from plurisk.planning.rashomon_set import (
    JudgePortfolio,
    PlanPortfolio,
    RunPath,
    WidenPortfolio,
    expected_members,
    steps_after_search,
)
from plurisk.schemas.rashomon_sets import RashomonSetRequest
from plurisk_worker.context import Step
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.search import conclude
from plurisk_worker.handlers.trial_results import fits_blobs, out_of_fold, result_blobs, stored_results


def plan(step: Step) -> StepResult:
    request = step.request(RashomonSetRequest)
    cohort = step.loader.prepared(request.dataset_id, request).cohort
    return _round(request, cohort, request.admitted(Portfolio.of(cohort).first_round()), 0, WidenPortfolio())


def _round(
    request: RashomonSetRequest, cohort: Cohort, paths: Sequence[Path], first: int, then: Action
) -> StepResult:
    """The longest paths go first, so that no worker idles while another ends one."""
    numbered = zip(accumulate(map(len, paths), initial=first), paths, strict=False)
    shape = Shape(*cohort.matrix.shape)
    steps = [
        RunPath(first=start, path=path).step(
            "search", device_for(path[0].accelerated, request.device), optional=True
        )
        for start, path in sorted(numbered, key=lambda one: -fit_seconds(one[1][-1], shape))
    ]
    return StepResult(then=[*filter(None, [steps]), [then.step("search")]], later=steps_after_search(request))


def run_path(step: Step, first: int, path: list[Family]) -> StepResult:
    request = step.request(RashomonSetRequest)
    prepared, seed = step.loader.prepared(request.dataset_id, request), trial_seed(request.seed, first)
    by_fold = [
        fit_along(path, prepared.training(fold), fold_seed(seed, fold), step.device)
        for fold in range(request.folds)
    ]
    blobs: dict[str, bytes] = {}
    losses = []
    for trial, fits in enumerate(zip(*by_fold, strict=True), first):
        results = {fold: score_fold(prepared, fit, fold, request.ranking) for fold, fit in enumerate(fits)}
        blobs |= result_blobs(trial, results)
        losses.append(sum(result.score for result in results.values()))
    return StepResult(blobs=blobs | fits_blobs(first, KeptFits.of(first, path[0], by_fold, losses)))


def widen(step: Step) -> StepResult:
    request = step.request(RashomonSetRequest)
    prepared, trials = step.loader.prepared(request.dataset_id, request), _trials(step, request)
    able, evidence = out_of_fold(step, prepared, trials, request.ranking)
    paths = second_round(Portfolio.of(prepared.cohort), able, evidence, expected_members(request))
    admitted = request.admitted(paths, [trial.candidate for trial in trials])
    return _round(request, prepared.cohort, admitted, len(trials), JudgePortfolio())


def judge(step: Step) -> StepResult:
    request = step.request(RashomonSetRequest)
    return conclude(step, request, _trials(step, request))


def _trials(step: Step, request: RashomonSetRequest) -> list[Trial]:
    return [
        Trial.of(trial, family, stored_results(step, trial), request.folds, ran.error, ran.arguments.first)
        for ran in sorted(step.ended(RunPath), key=lambda one: one.arguments.first)
        for trial, family in enumerate(ran.arguments.path, ran.arguments.first)
    ]


HANDLERS = by_stored_name(
    {PlanPortfolio: plan, RunPath: run_path, WidenPortfolio: widen, JudgePortfolio: judge}
)
