"""Every kind of job, by the class of its request. Importing this declares every action."""

from collections.abc import Callable

from pydantic import BaseModel

from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.predictions import SetBatchRequest
from plurisk.schemas.requests import (
    AlternativesRequest,
    AnyModelRequest,
    ConsensusRequest,
    CutRequest,
    EvaluationRequest,
    ExplanationRequest,
    RashomonSetRequest,
    RecalibrationRequest,
    ReviewRequest,
    StudyRequest,
)
from plurisk.work import datasets, extractions, log_datasets  # noqa: F401
from plurisk.work.alternatives import plan_alternatives
from plurisk.work.batches import plan_batch
from plurisk.work.consensus import plan_consensus
from plurisk.work.evaluations import plan_evaluation
from plurisk.work.explanations import plan_explanation
from plurisk.work.own_models import plan_any_model, plan_recalibration
from plurisk.work.reviews import plan_review
from plurisk.work.search.plan import plan_cut, plan_search
from plurisk.work.step import ACTIONS, Action, Step
from plurisk.work.studies.plan import plan_study

_PLANNERS: dict[type[BaseModel], Callable[..., JobPlan]] = {
    AnyModelRequest: plan_any_model,
    RecalibrationRequest: plan_recalibration,
    RashomonSetRequest: plan_search,
    CutRequest: plan_cut,
    ConsensusRequest: plan_consensus,
    ReviewRequest: plan_review,
    StudyRequest: plan_study,
    AlternativesRequest: plan_alternatives,
    EvaluationRequest: plan_evaluation,
    ExplanationRequest: plan_explanation,
    SetBatchRequest: plan_batch,
}


class PlanAgain(Action):
    """Plans the job in a worker: one whose cohort is too large for a route, or that an upgrade interrupted.

    `parent_id` is the result in the route's path, if there was one.
    """

    stored_as = "job.plan"
    request_class: str
    parent_id: str | None = None

    def run(self, step: Step) -> StepResult:
        cls = next(one for one in _PLANNERS if one.__name__ == self.request_class)
        plan = _PLANNERS[cls](step, *filter(None, [self.parent_id]), step.request(cls))
        return StepResult(blobs=plan.blobs, then=plan.phases, later=plan.later, request=plan.request)


def left_to_a_worker(plan: JobPlan, sent: BaseModel, parent_id: str | None) -> JobPlan:
    first = PlanAgain(request_class=type(sent).__name__, parent_id=parent_id).step("screening")
    return JobPlan(plan.kind, plan.request, [[first]], plan.inputs, sum(map(len, plan.phases)) + plan.later)


def run_action(step: Step) -> StepResult:
    return ACTIONS[step.claim.action].model_validate(step.claim.arguments).run(step)
