from fastapi import Response

from plurisk.schemas.extractions import ExtractionCheck, ExtractionRequest
from plurisk.work.extractions import check_extraction, plan_extraction
from plurisk_api.access import Granted, does, guarded_router
from plurisk_api.job_requests import ACCEPTED, Start

router = guarded_router("/v1", "Datasets")


@router.post("/extractions", **ACCEPTED)
def create_extraction(starter: Start, request: ExtractionRequest) -> Response:
    """Make a dataset with one row for each moment of prediction from tables of raw records."""
    return starter.start(request, lambda: plan_extraction(starter.access, request))


@router.post("/extraction-checks")
@does("read")
def check_extraction_request(access: Granted, request: ExtractionRequest) -> ExtractionCheck:
    """A dry run: the flow of patients and the first rows, or why the extraction would be refused."""
    checked = check_extraction(access, request)
    if checked.preview:
        for files in request.tables.values():
            access.touched += [files] if isinstance(files, str) else files
    return checked
