from typing import Annotated

from fastapi import Query, Response

from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.explain.explained import Explained
from plurisk.core.metrics.decisions import check_threshold
from plurisk.core.values import Spec
from plurisk.reports.layout import Report
from plurisk.reports.pages.rashomon_set import set_report
from plurisk.schemas.kinds import RASHOMON_SET, REVIEW
from plurisk.schemas.models import FittedModel
from plurisk.schemas.predictions import SetBatchRequest, SetPredictions
from plurisk.schemas.requests import ConsensusRequest, CutRequest, RashomonSetRequest, ReviewRequest
from plurisk.serving.targets import threshold_of
from plurisk.work.batches import plan_batch
from plurisk.work.consensus import plan_consensus
from plurisk.work.planner import require_set
from plurisk.work.reviews import plan_review
from plurisk.work.search.plan import plan_cut, plan_search
from plurisk_api.access import Granted, Id, does
from plurisk_api.collection import collection_router
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.predicting import ALSO_FHIR, SetPredictionBody, answer
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response

router = collection_router(RASHOMON_SET)


class ThresholdQuery(Spec):
    threshold: float | None = None


@router.post("", **ACCEPTED)
def create_rashomon_set(starter: Start, request: RashomonSetRequest) -> Response:
    """Search for the models that predict about equally well, and measure where their curves differ."""
    return starter.start(request, lambda: plan_search(starter.access, request))


@router.post("/{id}/cuts", **ACCEPTED)
def cut_rashomon_set(starter: Start, set_id: Id, request: CutRequest) -> Response:
    """Make a new set from the same trials, by another keep rule. Only new members are fitted."""
    return starter.start(request, lambda: plan_cut(starter.access, set_id, request))


@router.post("/{id}/consensus", **ACCEPTED)
def average_rashomon_set(starter: Start, set_id: Id, request: ConsensusRequest) -> Response:
    """Make the members' average into an ordinary model, whose metrics allow for how they were chosen."""
    return starter.start(request, lambda: plan_consensus(starter.access, set_id, request))


@router.post("/{id}/predictions", response_model=SetPredictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_rashomon_set(access: Granted, set_id: Id, request: SetPredictionBody) -> Response:
    """Each patient's range of risk over the members. Answers at once, and stores nothing of the rows."""
    return answer(access, access.require(RASHOMON_SET, set_id), request)


@router.post("/{id}/batch-predictions", **ACCEPTED)
@does("predict")
def batch_predict_with_rashomon_set(starter: Start, set_id: Id, request: SetBatchRequest) -> Response:
    """The range of risk for every row of a dataset."""
    return starter.start(
        request, lambda: plan_batch(starter.access, starter.access.require(RASHOMON_SET, set_id), request)
    )


@router.get("/{id}/multiplicity")
def get_multiplicity(access: Granted, set_id: Id, query: Annotated[ThresholdQuery, Query()]) -> Multiplicity:
    """For how many patients the choice of member changes the answer, from out-of-fold predictions."""
    found = require_set(access, set_id)
    check_threshold(found.outcome.type, query.threshold)
    return access.loader.member_predictions(set_id).multiplicity(found.outcome.type, query.threshold)


@router.post("/{id}/reviews", **ACCEPTED)
def review_rashomon_set(starter: Start, set_id: Id, request: ReviewRequest) -> Response:
    """Rank the members by how far their curves depart from an expert's expectations."""
    return starter.start(request, lambda: plan_review(starter.access, set_id, request))


class SetReportQuery(ThresholdQuery):
    format: Format = "html"


@router.get("/{id}/report", **PAGE)
def get_rashomon_set_report(
    access: Granted, set_id: Id, query: Annotated[SetReportQuery, Query()]
) -> Response:
    """Where the members agree and where they don't. The default `threshold` is its study's."""
    loader, found = access.loader, require_set(access, set_id)
    threshold = threshold_of(loader, found, query.threshold)

    def draw() -> Report:
        return set_report(
            found,
            loader.body(found.explanation_id, Explained),
            loader.model_bodies([member.model_id for member in found.members]),
            loader.body(found.base_model_id, FittedModel),
            loader.member_predictions(set_id),
            threshold,
            datasets_of(loader, found),
        )

    return report_response(access, found, draw, query.format)


reviews = collection_router(REVIEW)
