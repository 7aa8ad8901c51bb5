"""A batch's predictions, kept as compressed pages of JSON, so that any stretch of them is quick to fetch."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from plurisk.store.loader import Loader

# Part of the stored format: a row's page is found by dividing by it.
PAGE_ROWS = 1000


def page_blob(first_row: int, items: Sequence[dict[str, Any]]) -> tuple[str, bytes]:
    return f"page/{first_row // PAGE_ROWS}", zlib.compress(orjson.dumps(items), 1)


def read_pages(loader: Loader, batch_id: str, rows: range) -> Iterator[list[dict[str, Any]]]:
    for first in range(rows.start - rows.start % PAGE_ROWS, rows.stop if rows else 0, PAGE_ROWS):
        page = orjson.loads(zlib.decompress(loader.blob(batch_id, f"page/{first // PAGE_ROWS}")))
        yield page[max(rows.start - first, 0) : rows.stop - first]
