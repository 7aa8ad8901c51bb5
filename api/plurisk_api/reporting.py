"""What every report's route shares. A report is a page that can be saved, mailed and printed."""

import gzip
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from plurisk.core.errors import InputError
from plurisk.findings.disclosure import note_on_small_counts
from plurisk.reports.document import report_document
from plurisk.reports.layout import Report, Section
from plurisk.reports.rendering import Rendered, render
from plurisk.reports.sections.record import Datasets
from plurisk.schemas.analyses import Evaluation, Explanation
from plurisk.schemas.datasets import ExtractedDataset
from plurisk.schemas.kinds import EVALUATION
from plurisk.schemas.reports import ReportDocument
from plurisk.schemas.resources import Name, Resource
from plurisk.store.loader import Loader
from plurisk_api.access import Access
from plurisk_api.conventions import GZIP_LEVEL

# What every report's route passes to its decorator.
PAGE: dict[str, Any] = {
    "response_model": ReportDocument,
    "response_description": "One self-contained page or, with `format=json`, the same as data.",
    "responses": {200: {"content": {"text/html": {"schema": {"type": "string"}}}}},
}
Format = Literal["html", "json"]
Beside = Annotated[
    Name | None, Query(description="An evaluation of the same models, to say also which predicts better.")
]


def report_response(
    access: Access, result: Resource, draw: Callable[[], Report | Rendered], format: Format = "html"
) -> Response:
    """`draw` does all the costly work, and depends on nothing but the result, names and the query.

    Reports take turns, so those who ask for a page at once all get the one drawing.
    """
    url, names = access.request.url, access.names_behind(result.id)

    def build() -> tuple[tuple[bytes, dict[str, str]], int]:
        if isinstance(drawn := draw(), Report):
            drawn = replace(drawn, name=dict(names).get(result.id, ""), date=f"{result.created_at:%Y-%m-%d}")
        packed, headers = packed_report(access, drawn, format, result.id)
        return (packed, headers), len(packed)

    return sent_report(access, *access.loader.cached(result.id, (url.path, url.query, names), build))


def packed_report(
    access: Access, drawn: Report | Rendered, format: Format, name: str
) -> tuple[bytes, dict[str, str]]:
    if isinstance(drawn, Report) and (fewest := access.settings.smallest_count) > 1:
        note = Section("Small counts", text=note_on_small_counts(fewest))
        drawn = replace(drawn, sections=[*drawn.sections, note])
    if format == "json" and isinstance(drawn, Report):
        text, headers = report_document(drawn).model_dump_json(), {"Content-Type": "application/json"}
    else:
        page = drawn if isinstance(drawn, Rendered) else render(drawn)
        text, headers = page.html, {"Content-Security-Policy": page.policy}
        headers["Content-Disposition"] = f'inline; filename="{name}.html"'
    return gzip.compress(text.encode(), GZIP_LEVEL), headers


def sent_report(access: Access, packed: bytes, headers: dict[str, str]) -> Response:
    if "gzip" not in access.request.headers.get("accept-encoding", ""):
        return HTMLResponse(gzip.decompress(packed), headers=headers)
    return HTMLResponse(packed, headers=headers | {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"})


def evaluation_beside(
    access: Access, explanation: Explanation, evaluation_id: str | None
) -> Evaluation | None:
    if evaluation_id is None:
        return None
    evaluation = access.loader.body(access.require(EVALUATION, evaluation_id), Evaluation)
    if (evaluation.model_ids, evaluation.dataset_id) != (explanation.model_ids, explanation.dataset_id):
        raise InputError(
            "The evaluation must be of the explanation's models, in the same order and on the same dataset.",
            "/evaluation_id",
        )
    return evaluation


def datasets_of(loader: Loader, *results: Resource) -> Datasets:
    ids = {source.dataset_id for result in results for source in result.provenance.data}
    return {dataset_id: loader.body(dataset_id, ExtractedDataset) for dataset_id in ids}
