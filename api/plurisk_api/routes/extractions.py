from fastapi import Response

from plurisk.schemas.extractions import ExtractionRequest
from plurisk.work.extractions import plan_extraction
from plurisk_api.access import guarded_router
from plurisk_api.job_requests import ACCEPTED, Start

router = guarded_router("/v1/extractions", "Datasets")


@router.post("", **ACCEPTED)
def create_extraction(starter: Start, request: ExtractionRequest) -> Response:
    """Make a dataset with one row for each moment of prediction from tables of raw records."""
    return starter.start(request, lambda: plan_extraction(starter.access, request))
