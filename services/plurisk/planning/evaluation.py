from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner, require_subjects
from plurisk.schemas.evaluations import EvaluationRequest
from plurisk.schemas.kinds import (
    EVALUATION,
)


class EvaluateModel(Action):
    stored_as = "evaluation.evaluate"
    model_id: str


class SummariseEvaluation(Action):
    stored_as = "evaluation.summarise"


def plan_evaluation(planner: Planner, request: EvaluationRequest) -> JobPlan:
    loader, subjects = planner.loader, require_subjects(planner, request)
    request.check(subjects.models(loader), loader.table(subjects.dataset_id), request.dataset_id is not None)
    steps = [EvaluateModel(model_id=one).step("evaluate") for one in subjects.trained_on]
    return JobPlan(EVALUATION, request, [steps, [SummariseEvaluation().step("summarise")]], subjects.needs)
