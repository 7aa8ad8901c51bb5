import asyncio
import hashlib
import re
import tempfile
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Annotated, Any, BinaryIO

from fastapi import Query, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from plurisk.core.cohort.description.browsing import Choice, choose_rows
from plurisk.core.cohort.description.distributions import ColumnDistribution, distribution_of
from plurisk.core.cohort.description.table_one import MAX_SUMMARY_CELLS, describe_table
from plurisk.core.cohort.results import Chosen
from plurisk.core.errors import InputError
from plurisk.core.tables.options import ReadOptions
from plurisk.core.values import Row
from plurisk.schemas.datasets import DatasetTableOne, SummaryQuery, Upload, UploadQuery
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.requests import AggregationRequest
from plurisk.schemas.resources import Label, Page
from plurisk.store.packing import packed
from plurisk.store.paging import PAGE_BYTES
from plurisk.work.datasets import plan_aggregation, plan_upload
from plurisk_api.access import Granted, Id, does
from plurisk_api.bodies import BoundedRequest
from plurisk_api.collection import collection_router, json_response
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.pages import PageQuery, Paging, page_response

_PART_BYTES, _PACKERS = 2**21, 3
_BYTES = {"type": "string", "format": "binary"}
_FILE_BODY: dict[str, Any] = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _BYTES},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _BYTES}, "required": ["file"]}
        },
    },
}

router = collection_router(DATASET)


class _LabelledQuery(UploadQuery):
    label: list[Label] = Field(default_factory=list, max_length=50, description="`key:value`, or just `key`.")
    sha256: str | None = Field(
        None, pattern="^[0-9a-f]{64}$", description="To read a file again: any other file is then refused."
    )


class _LabelledUpload(Upload):
    labels: dict[str, str]


@router.post("", **ACCEPTED, openapi_extra={"requestBody": _FILE_BODY})
@does("upload")
async def upload_dataset(starter: Start, query: Annotated[_LabelledQuery, Query()]) -> Response:
    """Send the file as the body, or as the multipart field `file`."""

    def start(file: BinaryIO, name: str | None, sha256: str, size: int) -> Response:
        if not size:
            raise InputError("The file is empty. Send it as the body, or as the multipart field 'file'.")
        upload = Upload(
            name=query.name or name or "cohort",
            sha256=sha256,
            options=ReadOptions(**query.model_dump(exclude={"name", "label", "sha256"}, exclude_unset=True)),
        )
        if query.sha256 not in (None, upload.sha256):
            raise InputError(
                "This is another file, or it has been changed since it was first read.", "/sha256"
            )
        sent = _LabelledUpload(**dict(upload), labels=_labels(query.label)) if query.label else upload
        return starter.start(sent, lambda: plan_upload(upload, file), size)

    access = starter.access
    if access.settings.max_workspace_bytes and starter.key is None:  # a repeat adds nothing
        await run_in_threadpool(starter.check_room, int(access.request.headers.get("content-length", 0)))
    async with AsyncExitStack() as stack:
        received = await _receive(access.request, stack)
        # Only now, so that a slow sender holds nobody up.
        async with access.backend.turns.take("storing", access.workspace):
            return await run_in_threadpool(start, *received)


def _labels(given: list[str]) -> dict[str, str]:
    pairs = (re.split("[:=]", label, maxsplit=1) for label in given)
    return {key: "".join(value) for key, *value in pairs}


async def _receive(request: BoundedRequest, stack: AsyncExitStack) -> tuple[BinaryIO, str | None, str, int]:
    """The packed file, its name, hash and size. It goes to a nameless temporary file, so costs no memory."""
    request.expect_upload()
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return file, None, *await _save(request.stream(), file)
    async with request.form(max_files=1, max_fields=10) as form:
        if list(form) != ["file"] or not isinstance(part := form["file"], UploadFile):
            raise InputError(
                "A multipart upload has one field, the file, named 'file'. Options go in the query."
            )
        return file, part.filename and part.filename[:255], *await _save(_chunks_of(part), file)


async def _chunks_of(part: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await part.read(_PART_BYTES):
        yield chunk


async def _save(chunks: AsyncIterator[bytes], file: BinaryIO) -> tuple[str, int]:
    """Gives the SHA-256 and the size. Threads pack, hash and write each part while the next arrives."""
    digest, size = hashlib.sha256(), 0

    def keep(part: bytes, packing: Future[bytes]) -> None:
        digest.update(part)
        file.write(packing.result())

    with ThreadPoolExecutor(_PACKERS) as packers, ThreadPoolExecutor(1) as keeper:
        kept: deque[Future[None]] = deque()
        async for part in _parts(chunks):
            size += len(part)
            kept.append(keeper.submit(keep, part, packers.submit(packed, part)))
            if len(kept) > _PACKERS:
                await asyncio.wrap_future(kept.popleft())
        while kept:
            await asyncio.wrap_future(kept.popleft())
    return digest.hexdigest(), size


async def _parts(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    held, size = [], 0
    async for chunk in chunks:
        held.append(chunk)
        if (size := size + len(chunk)) >= _PART_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


@router.get("/{id}/rows", response_model=Page[Row])
def list_dataset_rows(access: Granted, dataset_id: Id, query: Paging) -> Response:
    """The rows as they were read, in the file's order."""
    table = access.loader.table(access.require(DATASET, dataset_id))
    rows, _ = query.positions(table.row_count)
    # Each row spells out every column's name, so no more than these can fit.
    most = PAGE_BYTES // sum(len(column.name) + len('"":0,') for column in table.columns) + 1
    return page_response(table.each_row(rows.start, min(len(rows), most)), rows.start, table.row_count)


@router.post("/{id}/selections")
@does("read")
def select_dataset_rows(access: Granted, dataset_id: Id, request: Choice) -> Chosen:
    """Count the rows that meet conditions, and show some. Answers at once, and stores nothing."""
    return choose_rows(access.loader.table(access.require(DATASET, dataset_id)), request)


@router.get("/{id}/summary", response_model=DatasetTableOne)
def summarise_dataset(access: Granted, dataset_id: Id, query: Annotated[SummaryQuery, Query()]) -> Response:
    """A Table 1: each column's distribution and missing cells, in all rows and in each group."""
    table = access.loader.table(access.require(DATASET, dataset_id))
    described = describe_table(table, query.by, query.columns, query.weights)
    return json_response(DatasetTableOne(dataset_id=dataset_id, **dict(described)))


@router.post("/{id}/aggregations", **ACCEPTED)
def aggregate_dataset(starter: Start, dataset_id: Id, request: AggregationRequest) -> Response:
    """Make a dataset with one row for each patient from one with a row for each measurement."""
    return starter.start(request, lambda: plan_aggregation(starter.access, dataset_id, request))


class DistributionQuery(PageQuery):
    columns: list[str] = Field(default_factory=list, description="Repeat it for each. By default, all.")


@router.get("/{id}/distributions")
def list_distributions(
    access: Granted, dataset_id: Id, query: Annotated[DistributionQuery, Query()]
) -> Page[ColumnDistribution]:
    """Each column's histogram or counts. A page ends early at 50 million cells."""
    table = access.loader.table(access.require(DATASET, dataset_id))
    columns = [table.find(name, "/columns") for name in query.columns] or table.columns
    limit = min(query.limit, max(1, MAX_SUMMARY_CELLS // table.row_count))
    positions, cursor = query.model_copy(update={"limit": limit}).positions(len(columns))
    return Page(items=[distribution_of(table, columns[k]) for k in positions], next_cursor=cursor)
