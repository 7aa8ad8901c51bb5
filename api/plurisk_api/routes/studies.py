from fastapi import Response

from plurisk.planning.study import plan_study, plan_study_batch
from plurisk.planning.study_parts import load_parts
from plurisk.reports.layout import Report
from plurisk.reports.pages.study import study_report
from plurisk.schemas.findings import Findings
from plurisk.schemas.kinds import STUDY
from plurisk.schemas.predictions import SetBatchRequest, SetPredictions
from plurisk.schemas.studies import Study, StudyRequest
from plurisk_api.access import Granted, Id, does
from plurisk_api.collection import collection_router
from plurisk_api.fhir import ALSO_FHIR
from plurisk_api.predicting import SetPredictionBody, answer_with_range
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response
from plurisk_api.starting import ACCEPTED, Start

router = collection_router(STUDY)


@router.post("", **ACCEPTED)
def create_study(starter: Start, request: StudyRequest) -> Response:
    """Find the models that are as good as any, average them, and say what the data support."""
    return starter.start(request, lambda: plan_study(starter.access, request))


@router.post("/{id}/predictions", response_model=SetPredictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_study(access: Granted, study_id: Id, request: SetPredictionBody) -> Response:
    """The consensus's prediction with its interval, and the members' range. Stores nothing of the rows."""
    study = access.loader.body(access.require(STUDY, study_id), Study)
    threshold = study.threshold if request.threshold is None else request.threshold
    return answer_with_range(access, study_id, request, threshold)


@router.post("/{id}/batch-predictions", **ACCEPTED)
@does("predict")
def batch_predict_with_study(starter: Start, study_id: Id, request: SetBatchRequest) -> Response:
    """The same for every row of a dataset."""
    return starter.start(request, lambda: plan_study_batch(starter.access, study_id, request))


@router.get("/{id}/findings")
def get_study_findings(access: Granted, study_id: Id) -> Findings:
    """The study's own `findings`, in the form that other results give theirs."""
    return Findings(items=access.loader.body(access.require(STUDY, study_id), Study).findings)


@router.get("/{id}/report", **PAGE)
def get_study_report(access: Granted, study_id: Id, format: Format = "html") -> Response:
    """The verdict and the findings, and then the charts behind them."""
    loader = access.loader
    study = loader.body(access.require(STUDY, study_id), Study)

    def draw() -> Report:
        parts = load_parts(
            loader, study.rashomon_set_id, study.importance_id, study.evaluation_id, study.validation_id
        )
        return study_report(study, parts, datasets_of(loader, study))

    return report_response(access, study, draw, format)
