"""From a finished search to a set: fit the members, draw their curves, and publish it all at once."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.explain import ExplanationContext, ModelExplanation
from plurisk.core.families import FAMILIES
from plurisk.core.families.base import Family
from plurisk.core.families.training import train
from plurisk.core.metrics.scoring import higher_is_better
from plurisk.core.models import archive
from plurisk.core.models.model import Model
from plurisk.core.rashomon.membership import search_warnings, select_members
from plurisk.core.rashomon.search import trial_seed
from plurisk.core.values import Estimate
from plurisk.jobs.plans import StepPlan, StepResult, device_for
from plurisk.schemas.explanations import Explanation
from plurisk.schemas.kinds import EXPLANATION, MODEL, RASHOMON_SET
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import Member, RashomonSet, RashomonSetRequest, SearchRecord
from plurisk.store.loader import DRAFT, MEMBER_PREDICTIONS
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.handlers.explanation import TWIN, part_blob, summarised, twin_part
from plurisk_worker.handlers.model import cohort_warnings, describe, model_blobs, saved_pipelines

CORRECTED = "corrected"


class Draft(BaseModel):
    """A set whose members are chosen. It stays with the set, since a cut starts from it."""

    request: RashomonSetRequest
    record: SearchRecord
    members: list[Member]
    new_models: list[str]
    cut_from: str | None

    @classmethod
    def of(cls, request: RashomonSetRequest, record: SearchRecord, source: RashomonSet | None = None) -> Self:
        """A cut shares the models of any trials that its `source` kept too."""
        fitted = {member.trial: member.model_id for member in source.members} if source else {}
        members = [
            Member(
                model_id=fitted.get(one.trial) or id_for(MODEL),
                trial=one.trial,
                family=one.family,
                score=one.score or 0,
            )
            for one in select_members(record.trials, request.ranking, request.keep)
        ]
        new_models = [member.model_id for member in members if member.trial not in fitted]
        return cls(
            request=request,
            record=record,
            members=members,
            new_models=new_models,
            cut_from=source and source.id,
        )

    def family(self, member: Member) -> Family:
        return FAMILIES[member.family].model_validate(self.record.trials[member.trial].settings)


def build_set(draft: Draft, also: Sequence[StepPlan]) -> StepResult:
    def fitting(action: str, member: Member, rank: int, optional: bool = False) -> StepPlan:
        device = device_for(FAMILIES[member.family].accelerated, draft.request.device)
        return StepPlan(action, "members", {"rank": rank}, device, optional)

    steps = [
        fitting("set.fit_member", member, rank)
        if member.model_id in draft.new_models
        else StepPlan("set.explain_member", "members", {"rank": rank})
        for rank, member in enumerate(draft.members)
    ]
    if len(steps) > 1:
        steps.append(fitting("set.explain_twin", draft.members[0], 0, optional=True))
    phases = [[*steps, *also], [StepPlan("set.assemble", "distances")]]
    return StepResult(blobs={DRAFT: draft.model_dump_json().encode()}, then=phases)


def fit_member(step: Step, rank: int) -> StepResult:
    draft, prepared = _load(step)
    member = draft.members[rank]
    family, seed = draft.family(member), trial_seed(draft.request.seed, member.trial)
    trained = train(prepared, family, seed, step.device, saved_pipelines(step, f"pipeline/{member.trial}/"))
    body = describe(step, member.model_id, draft.request.dataset_id, prepared, trained, seed)
    return StepResult(
        blobs={f"{member.model_id}/{name}": blob for name, blob in model_blobs(trained).items()}
        | {f"body/{member.model_id}": body.model_dump_json().encode()}
        | _member_blobs(step, draft, member.model_id, trained.model, trained.validation.predictions)
    )


def explain_member(step: Step, rank: int) -> StepResult:
    draft = step.loader.parsed(step.job_id, DRAFT, Draft)
    model_id = draft.members[rank].model_id
    predictions = step.loader.validation(model_id).predictions
    return StepResult(blobs=_member_blobs(step, draft, model_id, step.loader.model(model_id), predictions))


def explain_twin(step: Step, rank: int) -> StepResult:
    draft, prepared = _load(step)
    member = draft.members[rank]
    seed = trial_seed(draft.request.seed, member.trial)
    part = twin_part(
        step, prepared, draft.family(member), seed, lambda twin: _curves(step, draft, TWIN, twin)
    )
    return StepResult(blobs=part_blob(TWIN, part))


def assemble(step: Step) -> StepResult:
    draft, prepared = _load(step)
    if corrected := step.blobs(CORRECTED).get(""):
        record = draft.record.model_copy(update={"corrected_score": Estimate.model_validate_json(corrected)})
        draft = draft.model_copy(update={"record": record})
    request, record, model_ids = draft.request, draft.record, [member.model_id for member in draft.members]
    set_id, data = id_for(RASHOMON_SET), step.sources([request.dataset_id])
    explained = summarised(step, request.profile.method(), model_ids)
    explanation = Explanation(
        **step.heading(id_for(EXPLANATION), data, request.seed),
        **dict(explained),
        model_ids=model_ids,
        rashomon_set_id=set_id,
        dataset_id=request.dataset_id,
        method_type=explained.method.type,
    )
    members = [record.trials[member.trial] for member in draft.members]
    body = RashomonSet(
        **step.heading(set_id, data, request.seed),
        **dict(record),
        **{name: getattr(request, name) for name in ("dataset_id", "keep", "racing", "monotone", "profile")},
        outcome=prepared.question.outcome,
        metric=request.ranking,
        higher_is_better=higher_is_better(request.ranking),
        best_score=draft.members[0].score,
        base_model_id=model_ids[0],
        explanation_id=explanation.id,
        members=draft.members,
        cut_from=draft.cut_from,
        features=[feature.name for feature in prepared.cohort.features],
        rows_used=len(prepared.cohort),
        exclusions=prepared.design.exclusions,
        warnings=[
            *cohort_warnings(prepared),
            *search_warnings(
                record.trials, request.ranking, request.keep, members, record.ratio_curve_complete_to
            ),
        ],
    )
    bodies, predictions = step.blobs("body/"), step.blobs("predictions/")
    stacked = np.stack([archive.load(predictions[model_id], np.ndarray) for model_id in model_ids])
    kept = {DRAFT: draft.model_dump_json().encode(), MEMBER_PREDICTIONS: archive.dump(stacked)}
    return StepResult(
        resources=[
            *(
                NewResource(FittedModel.model_validate_json(bodies[one]), [request.dataset_id])
                for one in draft.new_models
            ),
            NewResource(explanation, model_ids),
            NewResource(body, [*model_ids, explanation.id], kept, takes="trial/"),
        ]
    )


def _load(step: Step) -> tuple[Draft, PreparedCohort]:
    draft = step.loader.parsed(step.job_id, DRAFT, Draft)
    return draft, step.loader.prepared(draft.request.dataset_id, draft.request)


def _curves(step: Step, draft: Draft, model_id: str, model: Model) -> ModelExplanation:
    request = draft.request
    context = ExplanationContext(
        {model_id: model}, step.loader.table(request.dataset_id), step.loader.validation, request.seed
    )
    return request.profile.method().explain(context, model_id)


def _member_blobs(
    step: Step, draft: Draft, model_id: str, model: Model, predictions: np.ndarray
) -> dict[str, bytes]:
    curves = part_blob(model_id, _curves(step, draft, model_id, model))
    return curves | {f"predictions/{model_id}": archive.dump(predictions)}
