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
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.inference import Inference
from plurisk.core.families.recipe import AverageRecipe, cross_validate, fold_seed, refit_resampled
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
from plurisk.jobs.plans import JobPlan, StepResult, device_for
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import ConsensusRequest
from plurisk.store.loader import APPRAISAL, DRAFT
from plurisk.store.resources import NewResource
from plurisk.work.model_resources import model_resource
from plurisk.work.planner import Planner, require_set
from plurisk.work.search.draft import Draft, kept_pipelines, out_of_fold
from plurisk.work.step import Action, Step, id_for

_REFITS_IN_A_STEP = 10
CONSENSUS = "consensus"


def plan_consensus(planner: Planner, set_id: str, request: ConsensusRequest, mend: bool = False) -> JobPlan:
    """With `mend`, as in a study, one that is clearly miscalibrated is recalibrated."""
    found = require_set(planner, set_id)
    members = [planner.loader.body(member.model_id, FittedModel) for member in found.members]
    on_gpu = any(member.device == "gpu" and FAMILIES[member.family].accelerated for member in members)
    device = device_for(on_gpu, "auto")
    folds = [
        ChooseWithoutFold(set_id=set_id, fold=k).step("consensus", device) for k in range(members[0].folds)
    ]
    resamples = [
        Resample(set_id=set_id, first=part.start, end=part.stop).step("intervals", device)
        for part in blocks(request.bootstraps, _REFITS_IN_A_STEP)
    ]
    last = FinishConsensus(set_id=set_id, mend=mend).step("intervals" if resamples else "consensus")
    return JobPlan(MODEL, request, [[*folds, *resamples], [last]], [set_id, found.dataset_id])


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
    first: int
    end: int

    def run(self, step: Step) -> StepResult:
        draft, prepared = _load(step, self.set_id)
        whole, blobs = prepared.whole.cohort, {}
        for number in range(self.first, self.end):
            recipe = step.loader.recipe(draft.members[number % len(draft.members)].model_id)
            # A sample may hold no patient of a rare class.
            with suppress(FitError):
                seed = derive_seed(draft.request.seed, 3, number)
                blobs[f"refit/{number}"] = archive.dump(
                    refit_resampled(whole, recipe, seed, step.device, len(prepared.cohort) / len(whole))
                )
        return StepResult(blobs=blobs)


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
