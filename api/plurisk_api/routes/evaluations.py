from fastapi import Response

from plurisk.jobs.plans import StepPlan
from plurisk.jobs.submission import Work
from plurisk.schemas.evaluations import EvaluationRequest
from plurisk.schemas.kinds import EVALUATION
from plurisk_api.collection import collection_router
from plurisk_api.starting import ACCEPTED, Start
from plurisk_api.subjects import require_cast

router = collection_router(EVALUATION)


@router.post("", **ACCEPTED)
def create_evaluation(starter: Start, request: EvaluationRequest) -> Response:
    """Judge models out of fold or, given a `dataset_id`, on a second cohort."""
    loader = starter.access.loader

    def prepare() -> Work:
        cast = require_cast(starter.access, request)
        request.check(cast.models(loader), loader.table(cast.dataset_id), request.dataset_id is not None)
        steps = [StepPlan("evaluation.evaluate", "evaluate", {"model_id": one}) for one in cast.trained_on]
        return Work(EVALUATION, request, [steps, [StepPlan("evaluation.summarise", "summarise")]], cast.needs)

    return starter.start(request, prepare)
