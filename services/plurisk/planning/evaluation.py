from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner, require_subjects
from plurisk.schemas.evaluations import EvaluationRequest
from plurisk.schemas.kinds import EVALUATION
from plurisk.schemas.models import FittedModel


class EvaluateModel(Action):
    stored_as = "evaluation.evaluate"
    model_id: str


class RepeatFolds(Action):
    stored_as = "evaluation.repeat_folds"
    model_id: str
    repeat: int


class SummariseEvaluation(Action):
    stored_as = "evaluation.summarise"


def plan_evaluation(planner: Planner, request: EvaluationRequest) -> JobPlan:
    loader, subjects = planner.loader, require_subjects(planner, request)
    request.check(subjects.models(loader), loader.table(subjects.dataset_id), request.dataset_id is not None)
    steps = [EvaluateModel(model_id=one).step("evaluate") for one in subjects.trained_on]
    models = [loader.body(one, FittedModel) for one in subjects.trained_on]
    rows, origins = max(model.rows_used for model in models), [model.origin for model in models]
    fixed = request.dataset_id is not None or any(loader.model(one.id).question.fold_by for one in models)
    # On other folds, such a model would keep the features that all the rows chose, and be flattered.
    fixed |= any(model.chosen_among for model in models)
    steps += [
        RepeatFolds(model_id=model.id, repeat=repeat).step("evaluate", optional=True)
        for repeat in range(request.repeat_count(rows, origins, fixed))
        for model in models
    ]
    return JobPlan(EVALUATION, request, [steps, [SummariseEvaluation().step("summarise")]], subjects.needs)
