from fastapi import Response

from plurisk.reports.layout import Report
from plurisk.reports.pages.explanation import explanation_report
from plurisk.schemas.analyses import Evaluation, Explanation
from plurisk.schemas.kinds import EXPLANATION
from plurisk.schemas.requests import ExplanationRequest
from plurisk.work.explanations import plan_explanation
from plurisk_api.access import Granted, Id
from plurisk_api.collection import collection_router
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.reporting import PAGE, Beside, Format, datasets_of, evaluation_beside, report_response

router = collection_router(EXPLANATION)


@router.post("", **ACCEPTED)
def create_explanation(starter: Start, request: ExplanationRequest) -> Response:
    """Explain each model by one method, and summarise where they agree."""
    return starter.start(request, lambda: plan_explanation(starter.access, request))


@router.get("/{id}/report", **PAGE)
def get_explanation_report(
    access: Granted, explanation_id: Id, evaluation_id: Beside = None, format: Format = "html"
) -> Response:
    """The method's charts. Up to four models stand side by side, with their performance and ratios."""
    loader = access.loader
    body = loader.body(access.require(EXPLANATION, explanation_id), Explanation)
    evaluation = evaluation_beside(access, body, evaluation_id)

    def draw() -> Report:
        models = loader.model_bodies(body.model_ids)
        unveiled = evaluation and access.backend.loader.body(evaluation.id, Evaluation)
        return explanation_report(
            body, models, models, datasets_of(loader, body, models[0]), evaluation, unveiled
        )

    return report_response(access, body, draw, format)
