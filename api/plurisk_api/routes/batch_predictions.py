from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from plurisk.core.spreadsheet import BYTE_ORDER_MARK, csv_text
from plurisk.schemas.kinds import BATCH_PREDICTION
from plurisk.schemas.predictions import Batch, BatchPage, as_cells, risk_names, with_flat_risks
from plurisk.serving.batches import classes_of, read_pages
from plurisk.store.loader import Loader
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
            _as_csv(access.loader, batch),
            media_type="text/csv",
            headers={"Content-Disposition": f'attachment; filename="{batch.id}.csv"'},
        )
    rows, cursor = query.positions(batch.row_count)
    items = list(chain.from_iterable(read_pages(access.loader, batch_id, rows)))
    page = {"name": access.names(BATCH_PREDICTION, batch_id).current, "items": items, "next_cursor": cursor}
    return json_response(BatchPage.model_validate(dict(batch) | page))


def _as_csv(loader: Loader, batch: Batch) -> Iterator[str]:
    header = [
        "row",
        "patient_id",
        *["moment"] * batch.has_moments,
        "value",
        *["low", "high", "crosses_threshold"] * bool(batch.rashomon_set_id),
    ]
    header += [f"probability_{name}" for name in classes_of(loader, batch.id)]
    header += [name for one in batch.horizons for name in risk_names(one)[: 3 if batch.has_intervals else 1]]
    header += ["warnings", "withheld", "if_known", *["interval_low", "interval_high"] * batch.has_intervals]
    yield BYTE_ORDER_MARK + csv_text([header])
    for page in read_pages(loader, batch.id, range(batch.row_count)):
        yield csv_text(list(map(_flat(item).get, header)) for item in page)


def _flat(item: dict[str, Any]) -> dict[str, Any]:
    probabilities = {f"probability_{name}": value for name, value in item.get("probabilities", {}).items()}
    ends = {f"interval_{end}": value for end, value in item.get("interval", {}).items()}
    return with_flat_risks(item) | probabilities | ends | as_cells(item)
