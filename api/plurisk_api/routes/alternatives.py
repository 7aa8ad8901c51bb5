from fastapi import APIRouter, Response

from plurisk.reports.layout import Report
from plurisk.reports.pages.alternatives import alternatives_report
from plurisk.schemas.kinds import ALTERNATIVE, STUDY
from plurisk.schemas.reports import Findings
from plurisk.schemas.requests import AlternativesRequest
from plurisk.schemas.studies import Alternatives
from plurisk.work.alternatives import plan_alternatives
from plurisk_api.access import Granted, Id, guarded_router
from plurisk_api.collection import collection_router
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response

collection = collection_router(ALTERNATIVE)
of_studies = guarded_router(STUDY.path, "Alternatives")


@of_studies.post("/{id}/alternatives", **ACCEPTED)
def create_alternatives(starter: Start, study_id: Id, request: AlternativesRequest) -> Response:
    """Find the simplest model that is as good as the study's consensus, down to a points score."""
    return starter.start(request, lambda: plan_alternatives(starter.access, study_id, request))


@collection.get("/{id}/findings")
def get_alternatives_findings(access: Granted, alternatives_id: Id) -> Findings:
    """The result's own `findings`, in the form that other results give theirs."""
    made = access.loader.body(access.require(ALTERNATIVE, alternatives_id), Alternatives)
    return Findings(items=made.findings)


@collection.get("/{id}/report", **PAGE)
def get_alternatives_report(access: Granted, alternatives_id: Id, format: Format = "html") -> Response:
    """What is recommended, the ladder, and any points score."""
    loader = access.loader
    made = loader.body(access.require(ALTERNATIVE, alternatives_id), Alternatives)

    def draw() -> Report:
        models = loader.model_bodies([one.model_id for one in (made.consensus, *made.steps)])
        return alternatives_report(made, models, datasets_of(loader, made))

    return report_response(access, made, draw, format)


router = APIRouter()
router.include_router(of_studies)
router.include_router(collection)
