"""What may be said of each kind of result: the sentences that its report opens with."""

from typing import Annotated

from fastapi import Query

from plurisk.core.explain.explained import Explained
from plurisk.findings.assembly import (
    findings_of_comparison,
    findings_of_evaluation,
    findings_of_explanation,
    findings_of_model,
    findings_of_set,
)
from plurisk.schemas.analyses import Evaluation, Explanation
from plurisk.schemas.kinds import EVALUATION, EXPLANATION, MODEL, RASHOMON_SET
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.reports import Findings
from plurisk.serving.targets import threshold_of
from plurisk_api.access import Granted, Id, guarded_router
from plurisk_api.reporting import Beside, evaluation_beside
from plurisk_api.routes.rashomon_sets import ThresholdQuery

router = guarded_router("/v1", "Findings")


@router.get("/models/{id}/findings")
def get_model_findings(access: Granted, model_id: Id) -> Findings:
    """Whether it beats the average risk, is calibrated and is useful, and what its estimates show."""
    body = access.loader.body(access.require(MODEL, model_id), FittedModel)
    return Findings(items=findings_of_model(body, access.loader.appraisal(model_id)))


@router.get("/rashomon-sets/{id}/findings")
def get_rashomon_set_findings(
    access: Granted, set_id: Id, query: Annotated[ThresholdQuery, Query()]
) -> Findings:
    """What the members show, and how far they differ. The default `threshold` is its study's."""
    loader = access.loader
    found = loader.body(access.require(RASHOMON_SET, set_id), RashomonSet)
    threshold = threshold_of(access.loader, found, query.threshold)
    members = loader.model_bodies([member.model_id for member in found.members])
    explained = loader.body(found.explanation_id, Explained)
    predictions = loader.member_predictions(set_id)
    items = findings_of_set(found, explained, members, members[0].patients, predictions, threshold)
    return Findings(items=items)


@router.get("/explanations/{id}/findings")
def get_explanation_findings(access: Granted, explanation_id: Id, evaluation_id: Beside = None) -> Findings:
    """Which features are shown to matter, or which shapes the outcomes bear out."""
    body = access.loader.body(access.require(EXPLANATION, explanation_id), Explanation)
    models = access.loader.model_bodies(body.model_ids)
    if evaluation := evaluation_beside(access, body, evaluation_id):
        return Findings(items=findings_of_comparison(evaluation, body, models))
    return Findings(items=findings_of_explanation(body, models))


@router.get("/evaluations/{id}/findings")
def get_evaluation_findings(access: Granted, evaluation_id: Id) -> Findings:
    """Signal, which model is better, calibration, usefulness and subgroups."""
    body = access.loader.body(access.require(EVALUATION, evaluation_id), Evaluation)
    return Findings(items=findings_of_evaluation(body, access.loader.model_bodies(body.model_ids)))
