from fastapi import Response

from plurisk.planning.explanation import plan_explanation
from plurisk.reports.layout import Report
from plurisk.reports.pages.explanation import explanation_report
from plurisk.schemas.explanations import Explanation, ExplanationRequest
from plurisk.schemas.kinds import EXPLANATION
from plurisk.store.selections import model_bodies
from plurisk_api.access import Granted, Id
from plurisk_api.collection import collection_router
from plurisk_api.reporting import PAGE, Beside, Format, datasets_of, evaluation_beside, report_response
from plurisk_api.starting import ACCEPTED, Start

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
        models = model_bodies(loader, body.model_ids)
        return explanation_report(body, models, models, datasets_of(loader, body, models[0]), evaluation)

    return report_response(access, body, draw, format)
