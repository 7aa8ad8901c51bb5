"""The portfolio search: one step for each path, a second round near the best, and then a judge."""

from collections.abc import Sequence
from itertools import accumulate

from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.families.base import fit_along
from plurisk.core.families.catalogue import FamilySpec
from plurisk.core.families.recipe import fold_seed
from plurisk.core.matrix import Cohort
from plurisk.core.rashomon.portfolio import Path, Portfolio, second_round
from plurisk.core.rashomon.results import Trial
from plurisk.core.rashomon.search import trial_seed
from plurisk.core.rashomon.trials import KeptFits, family_of, recorded_trial, score_fold
from plurisk.core.values import Remedy
from plurisk.jobs.plans import StepResult, device_for
from plurisk.schemas.requests import RashomonSetRequest
from plurisk.work.effort import CohortSize, fit_seconds
from plurisk.work.search.draft import fits_blobs, out_of_fold, result_blobs, stored_results
from plurisk.work.search.members import conclude, expected_members, steps_after_search
from plurisk.work.step import Action, Step


class PlanPortfolio(Action):
    """With `paths` of its own, it has no second round."""

    stored_as = "portfolio.plan"
    paths: list[list[FamilySpec]] = Field(default_factory=list)

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        cohort = step.cohort(request.dataset_id).cohort
        if self.paths:
            return _round(
                request, cohort, request.admitted([[*path] for path in self.paths]), 0, JudgePortfolio()
            )
        if not (paths := request.admitted(Portfolio.of(cohort).first_round())):
            raise InputError(
                f"For a cohort of this size, the portfolio leaves out {quoted(request.families)}.",
                "/families",
                [Remedy.question("Search their settings at random", strategy="random")],
            )
        return _round(request, cohort, paths, 0, WidenPortfolio())


def _round(
    request: RashomonSetRequest, cohort: Cohort, paths: Sequence[Path], first: int, then: Action
) -> StepResult:
    """The longest paths go first, so that no worker idles while another ends one."""
    numbered = zip(accumulate(map(len, paths), initial=first), paths, strict=False)
    shape = CohortSize(*cohort.matrix.shape)
    steps = [
        RunPath(first=start, path=path).step(
            "search", device_for(path[0].accelerated, request.device), optional=True
        )
        for start, path in sorted(numbered, key=lambda one: -fit_seconds(one[1][-1], shape))
    ]
    return StepResult(then=[*filter(None, [steps]), [then.step("search")]], later=steps_after_search(request))


class RunPath(Action):
    """Its trials are numbered on from `first`."""

    stored_as = "portfolio.path"
    first: int
    path: list[FamilySpec]

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        prepared, seed = (
            step.cohort(request.dataset_id),
            trial_seed(request.seed, self.first),
        )
        by_fold = [
            fit_along(self.path, prepared.training(fold), fold_seed(seed, fold), step.device)
            for fold in range(request.folds)
        ]
        blobs: dict[str, bytes] = {}
        losses = []
        for trial, fits in enumerate(zip(*by_fold, strict=True), self.first):
            results = {
                fold: score_fold(prepared, fit, fold, request.ranking) for fold, fit in enumerate(fits)
            }
            blobs |= result_blobs(trial, results)
            losses.append(sum(result.score for result in results.values()))
        return StepResult(
            blobs=blobs | fits_blobs(self.first, KeptFits.of(self.first, self.path[0], by_fold, losses))
        )


class WidenPortfolio(Action):
    stored_as = "portfolio.widen"

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        prepared, trials = step.cohort(request.dataset_id), _trials(step, request)
        able, evidence = out_of_fold(step, prepared, trials, request.ranking)
        paths = second_round(Portfolio.of(prepared.cohort), able, evidence, expected_members(request))
        admitted = request.admitted(paths, [family_of(trial) for trial in trials])
        return _round(request, prepared.cohort, admitted, len(trials), JudgePortfolio())


class JudgePortfolio(Action):
    stored_as = "portfolio.judge"

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        return conclude(step, request, _trials(step, request))


def _trials(step: Step, request: RashomonSetRequest) -> list[Trial]:
    return [
        recorded_trial(
            trial, family, stored_results(step, trial), request.folds, ran.error, ran.arguments.first
        )
        for ran in sorted(step.ended(RunPath), key=lambda one: one.arguments.first)
        for trial, family in enumerate(ran.arguments.path, ran.arguments.first)
    ]
