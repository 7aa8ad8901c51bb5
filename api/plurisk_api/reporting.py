"""What every report's route shares. A report is a page that can be saved, mailed and printed."""

from collections.abc import Callable, Sequence
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse

from plurisk.reports.layout import Report
from plurisk.reports.rendering import render
from plurisk.reports.sections.record import Datasets
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.models import ModelSummary
from plurisk.schemas.resources import Resource
from plurisk.store.loader import Loader
from plurisk.store.selections import model_bodies
from plurisk_api.access import Access

# What every report's route passes to its decorator.
PAGE: dict[str, Any] = {"response_class": HTMLResponse, "response_description": "One self-contained page."}


def report_response(access: Access, result: Resource, draw: Callable[[], Report]) -> Response:
    """`draw` does all the costly work, and depends on nothing but the result and the request's query."""
    page = render(draw())
    headers = {
        "Content-Security-Policy": page.policy,
        "Content-Disposition": f'inline; filename="{result.id}.html"',
    }
    return HTMLResponse(page.html, headers=headers)


def model_summaries(loader: Loader, model_ids: Sequence[str]) -> list[ModelSummary]:
    return list(model_bodies(loader, model_ids))


def datasets_of(loader: Loader, *results: Resource) -> Datasets:
    ids = {source.dataset_id for result in results for source in result.provenance.data}
    return {dataset_id: loader.body(dataset_id, DatasetSummary) for dataset_id in ids}
