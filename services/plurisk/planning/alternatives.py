from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner
from plurisk.schemas.alternatives import AlternativesRequest
from plurisk.schemas.kinds import ALTERNATIVE, STUDY
from plurisk.schemas.studies import Study


class ChooseRungs(Action):
    stored_as = "alternatives.choose"
    study_id: str


class ClimbWithoutFold(Action):
    stored_as = "alternatives.fold"
    study_id: str
    fold: int


class FinishRung(Action):
    stored_as = "alternatives.rung"
    study_id: str
    position: int


class PublishAlternatives(Action):
    stored_as = "alternatives.publish"
    study_id: str


def plan_alternatives(planner: Planner, study_id: str, request: AlternativesRequest) -> JobPlan:
    study = planner.loader.body(planner.require(STUDY, study_id), Study)
    question = planner.loader.model(study.consensus_model_id).question
    request.check(question)
    last, inputs = [PublishAlternatives(study_id=study.id).step("findings")], [study.id, study.dataset_id]
    if study.verdict == "no_signal":
        return JobPlan(ALTERNATIVE, request, [last], inputs)
    first = [ChooseRungs(study_id=study.id).step("choose")]
    return JobPlan(ALTERNATIVE, request, [first, last], inputs, question.folds + request.max_features)
