"""What every report's route shares. A report is a page that can be saved, mailed and printed."""

import gzip
from collections.abc import Callable, Sequence
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse

from plurisk.reports.layout import Report
from plurisk.reports.rendering import Rendered, render
from plurisk.reports.sections.record import Datasets
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.models import ModelSummary
from plurisk.schemas.resources import Resource
from plurisk.store.loader import Loader
from plurisk.store.selections import model_bodies
from plurisk_api.access import Access
from plurisk_api.conventions import GZIP_LEVEL

# What every report's route passes to its decorator.
PAGE: dict[str, Any] = {"response_class": HTMLResponse, "response_description": "One self-contained page."}


def report_response(access: Access, result: Resource, draw: Callable[[], Report | Rendered]) -> Response:
    """`draw` does all the costly work, and depends on nothing but the result and the request's query.

    Reports take turns, so those who ask for a page at once all get the one drawing.
    """

    def build() -> tuple[tuple[bytes, str], int]:
        page = drawn if isinstance(drawn := draw(), Rendered) else render(drawn)
        packed = gzip.compress(page.html.encode(), GZIP_LEVEL)
        return (packed, page.policy), len(packed)

    request = access.request
    packed, policy = access.loader.cached(result.id, (request.url.path, request.url.query), build)
    headers = {
        "Content-Security-Policy": policy,
        "Content-Disposition": f'inline; filename="{result.id}.html"',
    }
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return HTMLResponse(gzip.decompress(packed), headers=headers)
    return HTMLResponse(packed, headers=headers | {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"})


def model_summaries(loader: Loader, model_ids: Sequence[str]) -> list[ModelSummary]:
    return list(model_bodies(loader, model_ids))


def datasets_of(loader: Loader, *results: Resource) -> Datasets:
    ids = {source.dataset_id for result in results for source in result.provenance.data}
    return {dataset_id: loader.body(dataset_id, DatasetSummary) for dataset_id in ids}
