"""From finished trials to a set: choose the members, fit them, and have a child draw their curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.feature_checks import few_events
from plurisk.core.explain.methods.partial_dependence import PartialDependence
from plurisk.core.families.training import train
from plurisk.core.metrics.paired import score_cost
from plurisk.core.metrics.scoring import higher_is_better
from plurisk.core.models import archive
from plurisk.core.models.missing_values import cohort_summary
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.membership import Top, ratio_curve, search_warnings, select_members
from plurisk.core.rashomon.optimism import measure_selection
from plurisk.core.rashomon.results import Trial
from plurisk.core.values import Estimate
from plurisk.findings.assembly import scores_of
from plurisk.findings.members import shortfall_warnings
from plurisk.findings.variety import shortfalls
from plurisk.jobs.plans import Child, DeviceChoice, Phases, StepPlan, StepResult
from plurisk.schemas.kinds import (
    RASHOMON_SET,
)
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet, ScoreCost, SearchRecord
from plurisk.schemas.requests import CutRequest, RashomonSetRequest
from plurisk.store.loader import DRAFT, MEMBER_PREDICTIONS, MEMBER_WEIGHTS, SETTLED
from plurisk.store.resources import NewResource
from plurisk.work.devices import device_for
from plurisk.work.effort import CohortSize
from plurisk.work.explanations import plan_set_explanation
from plurisk.work.model_resources import model_resource, saved_pipelines
from plurisk.work.search.draft import (
    SELECTION,
    TRIALS,
    Draft,
    kept_pipelines,
    out_of_fold,
)
from plurisk.work.step import Action, Step, id_for

CURVES = "curves"


def conclude(
    step: Step, request: RashomonSetRequest, trials: list[Trial], also: Sequence[StepPlan]
) -> StepResult:
    """Choose the members from the finished trials. `also` are steps to run before their fits."""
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
    return build_set(step, Draft.of(request, record, chosen=members), also)


class CorrectScore(Action):
    stored_as = "search.correct"

    def run(self, step: Step) -> StepResult:
        draft = step.parsed(DRAFT, Draft)
        return corrected(step, draft.request, draft.record.trials)


def corrected(step: Step, request: RashomonSetRequest, trials: Sequence[Trial]) -> StepResult:
    prepared = step.cohort(request.dataset_id)
    seen = out_of_fold(step, prepared, trials, request.ranking)[1]
    predictions, target = list(seen.predictions.values()), prepared.cohort.target
    selection = measure_selection(
        request.ranking, target, predictions, seen.fold, seen.patients, request.seed
    )
    return StepResult(blobs={SELECTION: selection.model_dump_json().encode()} if selection else {})


class CutSet(Action):
    stored_as = "search.cut"
    set_id: str

    def run(self, step: Step) -> StepResult:
        source = step.loader.parsed(self.set_id, DRAFT, Draft)
        request = source.request.model_copy(update={"keep": step.request(CutRequest).keep})
        members = _members(step, request, source.record.trials, self.set_id)
        return build_set(
            step,
            Draft.of(request, source.record, step.loader.body(self.set_id, RashomonSet), chosen=members),
            [],
        )


def _members(
    step: Step, request: RashomonSetRequest, trials: list[Trial], set_id: str | None = None
) -> list[Trial]:
    if not isinstance(request.keep, Indistinguishable):
        return select_members(trials, request.ranking, request.keep)
    prepared = step.cohort(request.dataset_id)
    able, evidence = out_of_fold(step, prepared, trials, request.ranking, set_id)
    return select_members(able or trials, request.ranking, request.keep, evidence)


def _cost(step: Step, request: RashomonSetRequest, best: Trial) -> ScoreCost | None:
    if request.compare_to is None:
        return None
    other = step.loader.parsed(request.compare_to, DRAFT, Draft)
    its_best = other.record.trials[other.members[0].trial]
    same_folds = all(
        getattr(request, name) == getattr(other.request, name)
        for name in ("folds", "fold_by", "seed", "patient_id", "weights", "prevalence")
    )
    return ScoreCost(
        rashomon_set_id=request.compare_to,
        its_best_score=other.members[0].score,
        cost=score_cost(request.ranking, best.fold_scores, its_best.fold_scores, paired=same_folds),
    )


def build_set(step: Step, draft: Draft, also: Sequence[StepPlan]) -> StepResult:
    """`also` are steps to run before the members' fits."""
    prepared = step.cohort(draft.request.dataset_id)
    shape = CohortSize(prepared.fitted_rows, len(prepared.cohort.features))
    devices = [device_for(draft.family(member), shape, draft.request.device) for member in draft.members]
    fits = [
        FitMember(rank=rank).step("members", devices[rank])
        for rank, member in enumerate(draft.members)
        if member.model_id in draft.new_models
    ]
    return StepResult(
        blobs={DRAFT: draft.model_dump_json().encode()},
        then=[*filter(None, [also, fits]), *closing_phases(draft, devices[0])],
    )


def closing_phases(draft: Draft, device: DeviceChoice) -> Phases:
    """What follows once every member is a model. `device` is for refitting the first."""
    set_id, request = id_for(RASHOMON_SET), draft.request
    model_ids = [member.model_id for member in draft.members]
    curves = plan_set_explanation(
        set_id,
        model_ids,
        PartialDependence.model_validate(request.profile.model_dump()),
        request.seed,
        device,
    )
    return [[Child(CURVES, curves, "distances")], [PublishSet(set_id=set_id).step("distances")]]


class FitMember(Action):
    stored_as = "set.fit_member"
    rank: int

    def run(self, step: Step) -> StepResult:
        draft = step.parsed(DRAFT, Draft).corrected(step)
        request, member = draft.request, draft.members[self.rank]
        prepared = step.cohort(request.dataset_id)
        family, seed = draft.family(member), draft.seed(member)
        saved = saved_pipelines(step, f"pipeline/{member.trial}/")
        trained = train(
            prepared,
            family,
            seed,
            step.device,
            saved or kept_pipelines(step, draft.record.trials[member.trial]),
        )
        made = model_resource(step, member.model_id, request.dataset_id, prepared, trained, seed)
        body = made.body.model_copy(update={"selection": draft.record.selection, "number": member.number})
        return StepResult(adds=[replace(made, body=body)])


class PublishSet(Action):
    stored_as = "set.publish"
    set_id: str

    def run(self, step: Step) -> StepResult:
        draft = step.parsed(DRAFT, Draft).corrected(step)
        prepared = step.cohort(draft.request.dataset_id)
        request, record, model_ids = (
            draft.request,
            draft.record,
            [member.model_id for member in draft.members],
        )
        data, explanation_id = step.sources([request.dataset_id]), step.result_of(CURVES)
        members = [record.trials[member.trial] for member in draft.members]
        stacked = np.stack([step.loader.validation(model_id).predictions for model_id in model_ids])
        cohort, question = prepared.cohort, prepared.question
        lacking = shortfalls(scores_of([step.loader.body(one, FittedModel) for one in model_ids]))
        models = [step.loader.model(one) for one in model_ids]
        body = RashomonSet(
            **step.heading(self.set_id, data, request.seed),
            **dict(record),
            **{
                name: getattr(request, name)
                for name in ("dataset_id", "strategy", "keep", "racing", "monotone", "profile")
            },
            outcome=question.outcome,
            titles=question.titles,
            units=question.units,
            cohort=cohort_summary(prepared, models),
            metric=request.ranking,
            higher_is_better=higher_is_better(request.ranking),
            best_score=draft.members[0].score,
            worst_score=draft.members[-1].score,
            base_model_id=model_ids[0],
            explanation_id=explanation_id,
            members=[
                one.model_copy(update={"shortfalls": own})
                for one, own in zip(draft.members, lacking, strict=True)
            ],
            cut_from=draft.cut_from,
            features=[feature.name for feature in prepared.cohort.features],
            rows_used=len(prepared.whole.cohort),
            exclusions=prepared.design.exclusions,
            warnings=[
                *prepared.warnings,
                *few_events(prepared, whole_follow_up=all(model.pipeline.curve_span for model in models)),
                *shortfall_warnings(
                    dict(zip(model_ids, lacking, strict=True)), cohort.target.kind != "continuous"
                ),
                *search_warnings(
                    record.trials,
                    request.ranking,
                    request.keep,
                    members,
                    record.ratio_curve_complete_to if request.racing else None,
                ),
            ],
        )
        kept = {DRAFT: draft.model_dump_json().encode(), MEMBER_PREDICTIONS: archive.dump(stacked)}
        if cohort.target.is_weighted:
            kept[MEMBER_WEIGHTS] = archive.dump(cohort.target.counts)
        kept[SETTLED] = prepared.design.settled.model_dump_json().encode()
        return StepResult(resources=[NewResource(body, [*model_ids, explanation_id], kept, takes=TRIALS)])


def expected_members(request: RashomonSetRequest) -> int:
    return request.keep.count if isinstance(request.keep, Top | Indistinguishable) else 10


def steps_after_search(request: RashomonSetRequest, trials: int | None = None) -> int:
    members = min(expected_members(request), trials or request.trials)
    return members + 1 + closing_steps(members)


def closing_steps(members: int) -> int:
    """Each member's curves, the noise floor, their summary, and the set."""
    return members + 3
