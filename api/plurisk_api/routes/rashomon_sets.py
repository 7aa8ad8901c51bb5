from typing import Annotated

import numpy as np
from fastapi import Query, Response

from plurisk.core.cohort.preparation import design_cohort
from plurisk.core.errors import InputError
from plurisk.core.evaluate.multiplicity import Multiplicity, multiplicity
from plurisk.core.explain import Explained
from plurisk.core.families import FAMILIES
from plurisk.core.models.prediction import check_threshold, predict_across
from plurisk.core.rashomon.membership import Top
from plurisk.core.rashomon.review import check_expectations
from plurisk.core.values import Spec
from plurisk.jobs.plans import StepPlan
from plurisk.jobs.submission import Work
from plurisk.schemas.kinds import DATASET, RASHOMON_SET, REVIEW
from plurisk.schemas.predictions import SetBatchRequest, SetPredictions
from plurisk.schemas.rashomon_sets import CutRequest, RashomonSet, RashomonSetRequest
from plurisk.schemas.reviews import ReviewRequest
from plurisk.store.loader import MEMBER_PREDICTIONS
from plurisk_api.access import Access, Granted, Id
from plurisk_api.collection import collection_router, json_response
from plurisk_api.fhir import ALSO_FHIR, Assessor, SetPredictionBody, wants_fhir
from plurisk_api.predicting import batch_work, patients_of
from plurisk_api.starting import ACCEPTED, Start

router = collection_router(RASHOMON_SET)


class ThresholdQuery(Spec):
    threshold: float | None = None


def _found(access: Access, set_id: str, pointer: str = "") -> RashomonSet:
    return access.loader.body(access.require(RASHOMON_SET, set_id, pointer), RashomonSet)


@router.post("", **ACCEPTED)
def create_rashomon_set(starter: Start, request: RashomonSetRequest) -> Response:
    """Search for the models that predict about equally well, and measure where their curves differ."""
    access = starter.access

    def prepare() -> Work:
        table = access.loader.table(access.require(DATASET, request.dataset_id, "/dataset_id"))
        design = design_cohort(table, request)
        settled = request.settle(design, access.settings)
        starter.check_device(request.device, any(FAMILIES[name].accelerated for name in request.families))
        inputs = [request.dataset_id]
        if request.compare_to is not None:
            other = _found(access, request.compare_to, "/compare_to")
            same = (request.dataset_id, design.question.outcome, settled.metric, len(design.rows))
            if (other.dataset_id, other.outcome, other.metric, other.rows_used) != same:
                raise InputError(
                    "Scores compare only on the same dataset, rows, outcome and metric.", "/compare_to"
                )
            inputs.append(other.id)
        members = min(request.keep.count if isinstance(request.keep, Top) else 10, request.trials)
        later = (request.trials + 1) * (request.folds if request.racing else 1) + members + 3
        return Work(RASHOMON_SET, settled, [[StepPlan("search.plan", "search")]], inputs, later)

    return starter.start(request, prepare)


@router.post("/{id}/cuts", **ACCEPTED)
def cut_rashomon_set(starter: Start, set_id: Id, request: CutRequest) -> Response:
    """Make a new set from the same trials, by another keep rule. Only new members are fitted."""

    def prepare() -> Work:
        found = _found(starter.access, set_id)
        step = StepPlan("search.cut", "members", {"set_id": set_id})
        return Work(RASHOMON_SET, request, [[step]], [set_id, found.dataset_id], len(found.members) + 2)

    return starter.start(request, prepare)


@router.post("/{id}/predictions", response_model=SetPredictions, responses=ALSO_FHIR)
def predict_with_rashomon_set(access: Granted, set_id: Id, request: SetPredictionBody) -> Response:
    """Each patient's range of risk over the members. Answers at once, and stores nothing of the rows."""
    found = _found(access, set_id)
    members = [access.loader.model(member.model_id) for member in found.members]
    check_threshold(members[0], request.threshold)
    patients = patients_of(access, members[0], request.rows)
    predictions = predict_across(members, patients, request.threshold, found.explained_class)
    if wants_fhir(access.request):
        assessor = Assessor(
            set_id, members[0], request.fhir, len(members), found.explained_class, request.threshold
        )
        return assessor.respond(request.rows, predictions)
    return json_response(SetPredictions(predictions=predictions))


@router.post("/{id}/batch-predictions", **ACCEPTED)
def batch_predict_with_rashomon_set(starter: Start, set_id: Id, request: SetBatchRequest) -> Response:
    """The range of risk for every row of a dataset."""
    access = starter.access

    def prepare() -> Work:
        found = _found(access, set_id)
        check_threshold(access.loader.model(found.base_model_id), request.threshold)
        return batch_work(access, request, [member.model_id for member in found.members], set_id)

    return starter.start(request, prepare)


@router.get("/{id}/multiplicity")
def get_multiplicity(access: Granted, set_id: Id, query: Annotated[ThresholdQuery, Query()]) -> Multiplicity:
    """For how many patients the choice of member changes the answer, from out-of-fold predictions."""
    found = _found(access, set_id)
    check_threshold(access.loader.model(found.base_model_id), query.threshold)
    predictions = access.loader.archived(set_id, MEMBER_PREDICTIONS, np.ndarray)
    return multiplicity(found.outcome.type, predictions, query.threshold)


@router.post("/{id}/reviews", **ACCEPTED)
def review_rashomon_set(starter: Start, set_id: Id, request: ReviewRequest) -> Response:
    """Rank the members by how far their curves depart from an expert's expectations."""
    access = starter.access

    def prepare() -> Work:
        check_expectations(
            request.expectations, access.loader.body(_found(access, set_id).explanation_id, Explained)
        )
        return Work(REVIEW, request, [[StepPlan("review.rank", "review", {"set_id": set_id})]], [set_id])

    return starter.start(request, prepare)
