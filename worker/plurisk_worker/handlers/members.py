"""From a draft to a set: fit the new members, and have a child job draw their curves."""

from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.families.training import train
from plurisk.jobs.plans import Child, DeviceChoice, Phases, StepPlan, StepResult, device_for
from plurisk.planning.explanation import plan_set_explanation
from plurisk.planning.rashomon_set import FitMember, PublishSet
from plurisk.schemas.kinds import RASHOMON_SET
from plurisk.schemas.rashomon_sets import Member
from plurisk.store.loader import DRAFT
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.draft import Draft
from plurisk_worker.handlers.model import model_resource, saved_pipelines
from plurisk_worker.handlers.trial_results import kept_pipelines

CURVES = "curves"


def build_set(draft: Draft, also: Sequence[StepPlan]) -> StepResult:
    """`also` are steps to run before the members' fits."""
    fits = [
        FitMember(rank=rank).step("members", _device(draft, member))
        for rank, member in enumerate(draft.members)
        if member.model_id in draft.new_models
    ]
    return StepResult(
        blobs={DRAFT: draft.model_dump_json().encode()},
        then=[*filter(None, [also, fits]), *closing_phases(draft)],
    )


def closing_phases(draft: Draft) -> Phases:
    """What follows once every member is a model."""
    set_id, request = id_for(RASHOMON_SET), draft.request
    model_ids = [member.model_id for member in draft.members]
    curves = plan_set_explanation(
        set_id, model_ids, request.profile.method(), request, _device(draft, draft.members[0])
    )
    return [[Child(CURVES, curves, "distances")], [PublishSet(set_id=set_id).step("distances")]]


def fit_member(step: Step, rank: int) -> StepResult:
    draft = step.parsed(DRAFT, Draft).corrected(step)
    request, member = draft.request, draft.members[rank]
    prepared = step.loader.prepared(request.dataset_id, request)
    family, seed = draft.family(member), draft.seed(member)
    saved = saved_pipelines(step, f"pipeline/{member.trial}/")
    trained = train(
        prepared, family, seed, step.device, saved or kept_pipelines(step, draft.record.trials[member.trial])
    )
    made = model_resource(step, member.model_id, request.dataset_id, prepared, trained, seed)
    body = made.body.model_copy(update={"selection": draft.record.selection})
    return StepResult(adds=[replace(made, body=body)])


def _device(draft: Draft, member: Member) -> DeviceChoice:
    return device_for(draft.family(member).accelerated, draft.request.device)


HANDLERS = by_stored_name({FitMember: fit_member})
