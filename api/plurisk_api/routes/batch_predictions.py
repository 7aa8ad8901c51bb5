from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from plurisk.core.spreadsheet import BYTE_ORDER_MARK, csv_text
from plurisk.schemas.kinds import BATCH_PREDICTION
from plurisk.schemas.predictions import Batch, BatchPage
from plurisk.serving.batches import read_pages
from plurisk_api.access import Granted, Id
from plurisk_api.collection import PageQuery, collection_router, json_response

router = collection_router(BATCH_PREDICTION, with_get=False)


class BatchQuery(PageQuery):
    format: Literal["json", "csv"] | None = Field(
        None, description="CSV holds all rows. `Accept: text/csv` does the same."
    )


@router.get("/{id}", response_model=BatchPage, responses={200: {"content": {"text/csv": {}}}})
def get_batch_prediction(access: Granted, batch_id: Id, query: Annotated[BatchQuery, Query()]) -> Response:
    """The predictions, in the dataset's order."""
    batch = access.loader.body(access.require(BATCH_PREDICTION, batch_id), Batch)
    if query.format == "csv" or (
        query.format is None and "text/csv" in access.request.headers.get("accept", "")
    ):
        return StreamingResponse(
            _as_csv(read_pages(access.loader, batch_id, range(batch.row_count)), batch.has_intervals),
            media_type="text/csv",
            headers={"Content-Disposition": f'attachment; filename="{batch.id}.csv"'},
        )
    rows, cursor = query.positions(batch.row_count)
    items = list(chain.from_iterable(read_pages(access.loader, batch_id, rows)))
    page = {"name": access.names(BATCH_PREDICTION, batch_id).current, "items": items, "next_cursor": cursor}
    return json_response(BatchPage.model_validate(dict(batch) | page))


def _as_csv(pages: Iterator[list[dict[str, Any]]], intervals: bool) -> Iterator[str]:
    for number, page in enumerate(pages):
        rows = [_flat(item, intervals) for item in page]
        if number == 0:
            yield BYTE_ORDER_MARK + csv_text([list(rows[0])])
        yield csv_text(list(row.values()) for row in rows)


def _flat(item: dict[str, Any], intervals: bool) -> dict[str, Any]:
    probabilities = {f"probability_{name}": value for name, value in item.pop("probabilities", {}).items()}
    warnings = " ".join(notice["message"] for notice in item.pop("warnings"))
    interval = item.pop("interval", {})
    ends = {f"interval_{end}": interval.get(end) for end in ("low", "high") if intervals}
    return item | probabilities | {"warnings": warnings} | ends
