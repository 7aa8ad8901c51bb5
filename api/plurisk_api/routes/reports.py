"""Each result as a page that can be saved, mailed and printed."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import Query
from fastapi.responses import HTMLResponse

from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.evaluate.rows import evaluated_rows
from plurisk.core.explain import Explained
from plurisk.core.models.prediction import check_threshold
from plurisk.reports.layout import Report
from plurisk.reports.pages.evaluation import evaluation_report
from plurisk.reports.pages.explanation import explanation_report
from plurisk.reports.pages.model_card import model_card
from plurisk.reports.pages.rashomon_set import set_report
from plurisk.reports.rendering import render
from plurisk.reports.roster import FEW
from plurisk.reports.sections.record import Datasets
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.evaluations import Evaluation
from plurisk.schemas.explanations import Explanation
from plurisk.schemas.kinds import EVALUATION, EXPLANATION, MODEL, RASHOMON_SET
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.resources import Resource
from plurisk.store.loader import MEMBER_PREDICTIONS, Loader
from plurisk_api.access import Granted, Id, guarded_router
from plurisk_api.routes.rashomon_sets import ThresholdQuery

router = guarded_router("/v1", "Reports")

_PAGE: dict[str, Any] = {"response_class": HTMLResponse, "response_description": "One self-contained page."}


@router.get("/models/{id}/report", **_PAGE)
def get_model_report(access: Granted, model_id: Id) -> HTMLResponse:
    """A model card: the cohort, performance, calibration, net benefit, ratios, warnings and provenance."""
    loader = access.loader
    body = loader.body(access.require(MODEL, model_id), FittedModel)

    def out_of_fold() -> tuple[Appraisal, int]:
        model, validation = loader.model(model_id), loader.validation(model_id)
        judged = evaluated_rows(model, loader.table(body.dataset_id), validation.rows)
        appraisal = appraise(
            judged.target, validation.predictions, judged.patients, None, model.question.seed
        )
        return appraisal, 4 * len(appraisal.model_dump_json())

    appraisal = loader.cached(model_id, "appraisal", out_of_fold)
    return _page(body, model_card(body, appraisal, _datasets(loader, body)))


@router.get("/rashomon-sets/{id}/report", **_PAGE)
def get_rashomon_set_report(
    access: Granted, set_id: Id, query: Annotated[ThresholdQuery, Query()]
) -> HTMLResponse:
    """Where the members agree and where they don't. Without a `threshold`, it takes the mean risk."""
    loader = access.loader
    found = loader.body(access.require(RASHOMON_SET, set_id), RashomonSet)
    check_threshold(loader.model(found.base_model_id), query.threshold)
    report = set_report(
        found,
        loader.body(found.explanation_id, Explained),
        _models(loader, [member.model_id for member in found.members]),
        loader.body(found.base_model_id, FittedModel),
        loader.archived(set_id, MEMBER_PREDICTIONS, np.ndarray),
        query.threshold,
        _datasets(loader, found),
    )
    return _page(found, report)


@router.get("/explanations/{id}/report", **_PAGE)
def get_explanation_report(access: Granted, explanation_id: Id) -> HTMLResponse:
    """The method's charts. Up to four models stand side by side, with their performance and ratios."""
    loader = access.loader
    body = loader.body(access.require(EXPLANATION, explanation_id), Explanation)
    ids = body.model_ids
    fitted = [loader.body(model_id, FittedModel) for model_id in (ids if len(ids) <= FEW else ids[:1])]
    return _page(
        body, explanation_report(body, _models(loader, ids), fitted, _datasets(loader, body, fitted[0]))
    )


@router.get("/evaluations/{id}/report", **_PAGE)
def get_evaluation_report(access: Granted, evaluation_id: Id) -> HTMLResponse:
    """Performance, calibration, net benefit, paired differences, subgroups and shifts."""
    loader = access.loader
    body = loader.body(access.require(EVALUATION, evaluation_id), Evaluation)
    return _page(body, evaluation_report(body, _models(loader, body.model_ids), _datasets(loader, body)))


def _models(loader: Loader, model_ids: Sequence[str]) -> list[ModelSummary]:
    return [loader.body(model_id, ModelSummary) for model_id in model_ids]


def _datasets(loader: Loader, *results: Resource) -> Datasets:
    ids = {source.dataset_id for result in results for source in result.provenance.data}
    return {dataset_id: loader.body(dataset_id, DatasetSummary) for dataset_id in ids}


def _page(result: Resource, report: Report) -> HTMLResponse:
    page = render(report)
    headers = {
        "Content-Security-Policy": page.policy,
        "Content-Disposition": f'inline; filename="{result.id}.html"',
    }
    return HTMLResponse(page.html, headers=headers)
