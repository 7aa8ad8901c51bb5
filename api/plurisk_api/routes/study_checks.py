from plurisk.planning.study_check import check_study
from plurisk.schemas.studies import StudyRequest
from plurisk.schemas.study_checks import StudyCheck
from plurisk_api.access import Granted, does, guarded_router

router = guarded_router("/v1/study-checks", "Studies")


@router.post("")
@does("read")
def check_study_request(access: Granted, request: StudyRequest) -> StudyCheck:
    """A dry run: what a study would use and be warned of, or why it would be refused."""
    checked = check_study(access, request)
    access.touched += [request.dataset_id] if checked.cohort else []
    return checked
