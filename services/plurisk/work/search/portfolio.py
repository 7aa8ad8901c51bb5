"""The portfolio search: one step for each path, a second round near the best, and then a judge.

On a costly cohort the first round has one path of each family. The rest race against its best, fold by fold.
"""

from collections.abc import Sequence
from itertools import accumulate

from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.families.base import Batched, fit_along, fit_along_each
from plurisk.core.families.catalogue import FamilySpec
from plurisk.core.families.recipe import fold_seed
from plurisk.core.matrix import Cohort
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.portfolio import Path, Portfolio, pacemakers, second_round
from plurisk.core.rashomon.racing import within_reach
from plurisk.core.rashomon.results import Trial
from plurisk.core.rashomon.search import trial_seed
from plurisk.core.rashomon.trials import FoldResult, KeptFits, family_of, recorded_trial, score_fold
from plurisk.core.values import Remedy
from plurisk.jobs.plans import StepResult
from plurisk.schemas.requests import RashomonSetRequest
from plurisk.work.devices import device_for
from plurisk.work.effort import CohortSize, fit_seconds
from plurisk.work.search.draft import fits_blobs, out_of_fold, result_blobs, stored_results
from plurisk.work.search.members import conclude, corrected, expected_members, steps_after_search
from plurisk.work.step import Action, Step


class PlanPortfolio(Action):
    """With `paths` of its own, it has no second round."""

    stored_as = "portfolio.plan"
    paths: list[list[FamilySpec]] = Field(default_factory=list)

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        cohort = step.cohort(request.dataset_id).cohort
        if self.paths:
            return _round(request, cohort, request.admitted([[*path] for path in self.paths]), 0, _ending())
        if not (paths := request.admitted(Portfolio.of(cohort).first_round())):
            raise InputError(
                f"For a cohort of this size, the portfolio leaves out {quoted(request.families)}.",
                "/families",
                [Remedy.question("Search their settings at random", strategy="random")],
            )
        first = pacemakers(paths) if _races(request, cohort) else paths
        return _round(
            request, cohort, first, 0, [WidenPortfolio(waiting=[one for one in paths if one not in first])]
        )


def _races(request: RashomonSetRequest, cohort: Cohort) -> bool:
    return isinstance(request.keep, Indistinguishable) and Portfolio.of(cohort).is_costly


def _round(
    request: RashomonSetRequest,
    cohort: Cohort,
    paths: Sequence[Path],
    first: int,
    then: Sequence[Action],
    rival: int | None = None,
) -> StepResult:
    """The longest paths go first, so that no worker idles while another ends one."""
    numbered = zip(accumulate(map(len, paths), initial=first), paths, strict=False)
    shape = CohortSize(*cohort.matrix.shape)
    steps = [
        RunPath(first=start, path=path, rival=rival).step(
            "search", device_for(path[-1], shape, request.device, request.folds), optional=True
        )
        for start, path in sorted(numbered, key=lambda one: -fit_seconds(one[1][-1], shape))
    ]
    return StepResult(
        then=[*filter(None, [steps]), [one.step("search") for one in then]], later=steps_after_search(request)
    )


class RunPath(Action):
    """Its trials are numbered on from `first`. In a race, `rival` is the best trial so far."""

    stored_as = "portfolio.path"
    first: int
    path: list[FamilySpec]
    rival: int | None = None

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        prepared, seed = step.cohort(request.dataset_id), trial_seed(request.seed, self.first)
        results: list[list[FoldResult]] = [[] for _ in self.path]
        by_fold, left = [], len(self.path)
        folds = ((prepared.training(fold), fold_seed(seed, fold)) for fold in range(request.folds))
        # A GPU trains networks for all folds in the time of one, so a race would spare it nothing.
        at_once = not _races(request, prepared.cohort) or (
            step.device == "gpu" and isinstance(self.path[0], Batched)
        )
        fitted = fit_along_each(self.path, folds, step.device)
        for fold in range(request.folds):
            by_fold.append(
                next(fitted)[:left] if at_once else fit_along(self.path[:left], *next(folds), step.device)
            )
            for own, fit in zip(results, by_fold[-1], strict=False):
                own.append(score_fold(prepared, fit, fold, request.ranking))
            if fold + 1 < request.folds and _races(request, prepared.cohort):
                assert isinstance(request.keep, Indistinguishable)
                rival = [] if self.rival is None else stored_results(step, self.rival)
                left = within_reach(prepared, results[:left], rival, request.ranking, request.keep.tolerance)
                if not left:
                    break
        losses = [sum(result.score for result in own) for own in results[:left]]
        blobs = fits_blobs(self.first, KeptFits.of(self.first, self.path[0], by_fold, losses))
        for trial, own in enumerate(results, self.first):
            blobs |= result_blobs(trial, dict(enumerate(own)))
        return StepResult([one.model_dump(mode="json") for one in self.trials(results, request.folds)], blobs)

    def trials(
        self, results: Sequence[Sequence[FoldResult]], folds: int, error: str | None = None
    ) -> list[Trial]:
        return [
            recorded_trial(trial, family, own, folds, error, self.first)
            for trial, (family, own) in enumerate(zip(self.path, results, strict=True), self.first)
        ]


class WidenPortfolio(Action):
    stored_as = "portfolio.widen"
    waiting: list[list[FamilySpec]]

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        prepared, trials = step.cohort(request.dataset_id), _trials(step, request)
        able, evidence = out_of_fold(step, prepared, trials, request.ranking)
        paths = second_round(Portfolio.of(prepared.cohort), able, evidence, expected_members(request))
        waiting: list[Path] = [[*one] for one in self.waiting]
        admitted = request.admitted(waiting + paths, [family_of(trial) for trial in trials])
        rival = able[0].trial if able else None
        return _round(request, prepared.cohort, admitted, len(trials), _ending(), rival)


class JudgePortfolio(Action):
    stored_as = "portfolio.judge"

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        return conclude(step, request, _trials(step, request), [])


class CorrectPortfolio(Action):
    stored_as = "portfolio.correct"

    def run(self, step: Step) -> StepResult:
        request = step.request(RashomonSetRequest)
        return corrected(step, request, _trials(step, request))


def _ending() -> list[Action]:
    return [JudgePortfolio(), CorrectPortfolio()]


def _trials(step: Step, request: RashomonSetRequest) -> list[Trial]:
    trials: list[Trial] = []
    for ran in sorted(step.ended(RunPath), key=lambda one: one.arguments.first):
        path = ran.arguments
        trials += (
            path.trials([[]] * len(path.path), request.folds, ran.error)
            if ran.error
            else map(Trial.model_validate, ran.output)
        )
    return trials
