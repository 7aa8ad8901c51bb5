from fastapi import Response

from plurisk.planning.evaluation import plan_evaluation
from plurisk.reports.layout import Report
from plurisk.reports.pages.evaluation import evaluation_report
from plurisk.schemas.evaluations import Evaluation, EvaluationRequest
from plurisk.schemas.kinds import EVALUATION
from plurisk.store.selections import model_bodies
from plurisk_api.access import Granted, Id
from plurisk_api.collection import collection_router
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response
from plurisk_api.starting import ACCEPTED, Start

router = collection_router(EVALUATION)


@router.post("", **ACCEPTED)
def create_evaluation(starter: Start, request: EvaluationRequest) -> Response:
    """Judge models out of fold or, given a `dataset_id`, on a second cohort."""
    return starter.start(request, lambda: plan_evaluation(starter.access, request))


@router.get("/{id}/report", **PAGE)
def get_evaluation_report(access: Granted, evaluation_id: Id, format: Format = "html") -> Response:
    """Performance, calibration, net benefit, paired differences, subgroups and shifts."""
    loader = access.loader
    body = loader.body(access.require(EVALUATION, evaluation_id), Evaluation)

    def draw() -> Report:
        return evaluation_report(body, model_bodies(loader, body.model_ids), datasets_of(loader, body))

    return report_response(access, body, draw, format)
