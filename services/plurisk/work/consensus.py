"""A set's members, averaged into one ordinary model.

Its out-of-fold predictions must not profit from the members having been chosen on the same patients. So for
each fold the keep rule is applied again without that fold, and those who are chosen then predict it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import FitError
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.families.base import Batched
from plurisk.core.families.inference import Inference
from plurisk.core.families.recipe import AverageRecipe, cross_validate, fold_seed, refit_all, resampled
from plurisk.core.families.training import Trained, named_model
from plurisk.core.metrics.scoring import proper_loss
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models import archive
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.parallel import blocks
from plurisk.core.rashomon.indistinguishable import Indistinguishable, no_bolder
from plurisk.core.rashomon.membership import select_members
from plurisk.core.rashomon.results import Trial
from plurisk.core.rashomon.trials import family_of, without_fold
from plurisk.core.studies.mending import UNCHANGED, mended
from plurisk.core.values import Notice, derive_seed
from plurisk.findings.assembly import scores_of
from plurisk.findings.calibration import calibration_verdict
from plurisk.findings.signal import has_signal
from plurisk.findings.subjects import ModelScores
from plurisk.jobs.plans import DeviceChoice, JobPlan, StepPlan, StepResult
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import ConsensusRequest
from plurisk.store.loader import APPRAISAL, DRAFT
from plurisk.store.resources import NewResource
from plurisk.work.devices import device_for, gpu_is_served
from plurisk.work.effort import CohortSize
from plurisk.work.model_resources import model_resource
from plurisk.work.planner import Planner, require_set
from plurisk.work.search.draft import Draft, kept_pipelines, out_of_fold
from plurisk.work.step import Action, Step, id_for

_REFITS_IN_A_STEP = 5
CONSENSUS = "consensus"


def plan_consensus(planner: Planner, set_id: str, request: ConsensusRequest, mend: bool = False) -> JobPlan:
    """With `mend`, as in a study, one that is clearly miscalibrated is recalibrated."""
    found = require_set(planner, set_id)
    draft, base = (
        planner.loader.parsed(set_id, DRAFT, Draft),
        planner.loader.body(found.base_model_id, FittedModel),
    )
    folds = [ChooseWithoutFold(set_id=set_id, fold=k).step("consensus") for k in range(base.folds)]
    shape = CohortSize(min(base.rows_used, draft.request.sample or base.rows_used), len(base.features))
    on_gpu = draft.request.device != "cpu" and gpu_is_served(planner)
    resamples = _resamples(set_id, draft, request.bootstraps, shape, "auto" if on_gpu else "cpu")
    last = FinishConsensus(set_id=set_id, mend=mend).step("intervals" if resamples else "consensus")
    return JobPlan(MODEL, request, [[*folds, *resamples], [last]], [set_id, found.dataset_id])


def _resamples(
    set_id: str, draft: Draft, count: int, shape: CohortSize, asked: DeviceChoice
) -> list[StepPlan]:
    """The members take turns. A GPU gets the networks' refits in one step, since it trains them at once."""
    families = [draft.family(member) for member in draft.members]
    on_cores: list[int] = []
    batched: list[int] = []
    singly: list[int] = []
    for number in range(count):
        family = families[number % len(families)]
        together = isinstance(family, Batched)
        fits = -(-count // len(families)) if together else _REFITS_IN_A_STEP
        gains = device_for(family, shape, asked, fits) != "cpu"
        (on_cores if not gains else batched if together else singly).append(number)
    parts: list[tuple[list[int], DeviceChoice, int]] = [
        (batched, asked, count),
        (singly, asked, _REFITS_IN_A_STEP),
        (on_cores, "cpu", _REFITS_IN_A_STEP),
    ]
    return [
        Resample(set_id=set_id, numbers=numbers[part]).step("intervals", device)
        for numbers, device, size in parts
        for part in blocks(len(numbers), max(size, 1))
    ]


def consensus_steps(folds: int, bootstraps: int) -> int:
    return folds + len(blocks(bootstraps, _REFITS_IN_A_STEP)) + 1


class ChooseWithoutFold(Action):
    stored_as = "consensus.fold"
    set_id: str
    fold: int

    def run(self, step: Step) -> StepResult:
        draft, prepared = _load(step, self.set_id)
        request, members = draft.request, {member.trial: member.model_id for member in draft.members}
        able, evidence = out_of_fold(step, prepared, draft.record.trials, request.ranking, self.set_id)
        if isinstance(request.keep, Indistinguishable):
            able = no_bolder(able, list(members), evidence)
        unseen = [without_fold(trial, self.fold) for trial in able]

        def fitted(trial: Trial) -> PredictionFunction:
            if trial.trial in members:
                return step.loader.validation(members[trial.trial]).pipelines[self.fold]
            if kept := kept_pipelines(step, trial, self.set_id):
                return kept[self.fold]
            return family_of(trial).refit(
                prepared.training(self.fold), fold_seed(draft.seed(trial), self.fold), step.device
            )

        chosen = select_members(unseen, request.ranking, request.keep, evidence.without(self.fold))
        return StepResult(blobs={f"fold/{self.fold}": archive.dump(Average(tuple(map(fitted, chosen))))})


class Resample(Action):
    stored_as = "consensus.resample"
    set_id: str
    numbers: list[int]

    def run(self, step: Step) -> StepResult:
        draft, prepared = _load(step, self.set_id)
        whole, members = prepared.whole.cohort, draft.members
        recipes = {one: step.loader.recipe(members[one % len(members)].model_id) for one in self.numbers}
        numbers = sorted(recipes, key=lambda one: isinstance(recipes[one], Batched))
        share, seed = len(prepared.cohort) / len(whole), draft.request.seed
        tasks = (resampled(whole, recipes[one], derive_seed(seed, 3, one), share) for one in numbers)
        refits = zip(numbers, refit_all(tasks, step.device), strict=True)
        # A sample may hold no patient of a rare class.
        return StepResult(
            blobs={f"refit/{k}": archive.dump(one) for k, one in refits if not isinstance(one, FitError)}
        )


class FinishConsensus(Action):
    stored_as = "consensus.finish"
    set_id: str
    mend: bool = False

    def run(self, step: Step) -> StepResult:
        (draft, prepared), found = _load(step, self.set_id), step.loader.body(self.set_id, RashomonSet)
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
            settings={"rashomon_set_id": self.set_id, "bootstraps": len(spread.refits) if spread else 0},
            inference=Inference(),
            warnings=warnings,
        )
        made = model_resource(step, id_for(MODEL), found.dataset_id, prepared, trained, seed)
        made = _mended(step, found, prepared, trained, made) if self.mend else made
        origin = {"origin": "combined", "parent_ids": member_ids, "selection": found.selection}
        body = made.body.model_copy(update=origin)
        return StepResult(resources=[replace(made, body=body, needs=[*made.needs, *member_ids])])


def _scores(made: NewResource) -> ModelScores:
    assert isinstance(made.body, FittedModel)
    stored = made.blobs[APPRAISAL]
    assert isinstance(stored, bytes)
    return scores_of([made.body], [Appraisal.model_validate_json(stored)])[0]


def _mended(
    step: Step, found: RashomonSet, prepared: PreparedCohort, trained: Trained, plain: NewResource
) -> NewResource:
    """The `plain` average stays unless it is clearly miscalibrated, and recalibrating helps out of fold."""
    before, seed = _scores(plain), prepared.question.seed
    (best,) = scores_of(step.loader.model_bodies([found.base_model_id]))
    if not has_signal(best) or calibration_verdict(before) != "miscalibrated":
        return plain
    kept, recalibration, loss = plain, UNCHANGED, proper_loss(prepared.cohort.target)
    with suppress(FitError):
        moved, tried = mended(trained, prepared, seed)
        after = _scores(made := model_resource(step, plain.body.id, found.dataset_id, prepared, moved, seed))
        better = (after.metrics[loss].value or 0) < (before.metrics[loss].value or 0)
        if tried.slope > 0 and (better or calibration_verdict(after) != "miscalibrated"):
            kept, recalibration = made, tried
    return replace(kept, body=kept.body.model_copy(update={"recalibration": recalibration}))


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
        distinct=isinstance(found.keep, Indistinguishable),
        of_risk=target.kind != "continuous",
        mean=float(target.y.mean()) if target.skewed else None,
        patients=count_distinct(prepared.whole.cohort.patients),
    )
    failed = Notice(code="refits_failed", message=message + "Intervals rest on the others.")
    return spread, [failed] if len(numbers) < asked else []


def _load(step: Step, set_id: str) -> tuple[Draft, PreparedCohort]:
    draft = step.loader.parsed(set_id, DRAFT, Draft)
    return draft, step.loader.cohort_of_set(set_id)
