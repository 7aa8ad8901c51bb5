from fastapi import Response

from plurisk.findings.assembly import findings_of_evaluation
from plurisk.reports.layout import Report
from plurisk.reports.pages.evaluation import evaluation_report
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.kinds import EVALUATION
from plurisk.schemas.requests import EvaluationRequest
from plurisk.work.evaluations import plan_evaluation
from plurisk_api.access import Granted, Id
from plurisk_api.collection import collection_router
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response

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
        models = loader.model_bodies(body.model_ids)
        findings = findings_of_evaluation(access.backend.loader.body(evaluation_id, Evaluation), models)
        return evaluation_report(body, models, datasets_of(loader, body), findings)

    return report_response(access, body, draw, format)
