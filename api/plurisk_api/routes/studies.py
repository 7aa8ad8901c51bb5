from dataclasses import replace

from fastapi import Response

from plurisk.jobs.plans import JobPlan
from plurisk.reports.layout import Report
from plurisk.reports.pages.study import study_report
from plurisk.schemas.kinds import STUDY
from plurisk.schemas.predictions import SetBatchRequest, SetPredictions
from plurisk.schemas.reports import Findings
from plurisk.schemas.requests import ReviewRequest, RevisionRequest, StudyRequest
from plurisk.schemas.studies import Study, StudyCheck
from plurisk.work.batches import plan_batch
from plurisk.work.reviews import plan_review
from plurisk.work.studies.plan import check_study, plan_study
from plurisk.work.studies.revising import plan_revision
from plurisk.work.studies.steps import load_parts
from plurisk_api.access import Granted, Id, does, guarded_router
from plurisk_api.collection import collection_router
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.predicting import ALSO_FHIR, SetPredictionBody, answer
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response

router = collection_router(STUDY)


@router.post("", **ACCEPTED)
def create_study(starter: Start, request: StudyRequest) -> Response:
    """Find the models that are as good as any, average them, and say what the data support."""
    return starter.start(request, lambda: plan_study(starter.access, request))


@router.post("/{id}/reviews", **ACCEPTED)
def review_study(starter: Start, study_id: Id, request: ReviewRequest) -> Response:
    """Judge the consensus and the members by an expert's expectations, and say what to use or to run."""

    def plan() -> JobPlan:
        study = starter.access.loader.body(starter.access.require(STUDY, study_id), Study)
        return plan_review(starter.access, study.rashomon_set_id, request)

    return starter.start(request, plan)


@router.post("/{id}/revisions", **ACCEPTED)
def revise_study(starter: Start, study_id: Id, request: RevisionRequest) -> Response:
    """Make a new study on the same folds that keeps expectations or lacks features, and say what it costs."""
    return starter.start(request, lambda: plan_revision(starter.access, study_id, request))


@router.post("/{id}/predictions", response_model=SetPredictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_study(access: Granted, study_id: Id, request: SetPredictionBody) -> Response:
    """The consensus's prediction with its interval, and the members' range. Stores nothing of the rows."""
    return answer(access, access.require(STUDY, study_id), request)


@router.post("/{id}/batch-predictions", **ACCEPTED)
@does("predict")
def batch_predict_with_study(starter: Start, study_id: Id, request: SetBatchRequest) -> Response:
    """The same for every row of a dataset."""
    return starter.start(
        request, lambda: plan_batch(starter.access, starter.access.require(STUDY, study_id), request)
    )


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
            loader,
            study.rashomon_set_id,
            study.importance_id,
            study.evaluation_id,
            study.validation_id,
            study.necessity_id,
        )
        consensus, benchmark, *members = loader.model_bodies(one.id for one in parts.models)
        parts = replace(parts, consensus=consensus, benchmark=benchmark, members=members)
        return study_report(study, parts, datasets_of(loader, study))

    return report_response(access, study, draw, format)


checks = guarded_router("/v1/study-checks", "Studies")


@checks.post("")
@does("read")
def check_study_request(access: Granted, request: StudyRequest) -> StudyCheck:
    """A dry run: what a study would use and be warned of, or why it would be refused."""
    checked = check_study(access, request)
    access.touched += [request.dataset_id] if checked.cohort else []
    return checked
