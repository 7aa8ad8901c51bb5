"""What a list is asked for: a page, and the filters."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

import orjson
from fastapi import Query, Response
from pydantic import Field
from sqlalchemy import ColumnElement

from plurisk.core.errors import InputError
from plurisk.core.values import Spec
from plurisk.schemas.resources import ONE_LINE, Name
from plurisk.store.paging import PAGE_BYTES, has_label
from plurisk.store.tables import JobRow, ResourceRow


class PageQuery(Spec):
    limit: int = Field(100, ge=1, le=1000, description="A page may hold fewer, to stay within 16 MB.")
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")

    def positions(self, count: int) -> tuple[range, str | None]:
        """For a list that never changes: this page's positions in it, and the next cursor."""
        cursor = self.cursor or "0"
        if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 16):
            raise InputError("The cursor must be the next_cursor of an earlier page.", "/cursor")
        end = min(int(cursor) + self.limit, count)
        return range(int(cursor), end), str(end) if end < count else None


class ListQuery(PageQuery):
    dataset_id: Name | None = None
    job_id: Name | None = Field(None, description="What one job made, such as a study's models.")
    name: Name | None = Field(None, description="The whole name, in its own case.")
    label: list[Annotated[str, Field(max_length=511, pattern=ONE_LINE)]] = Field(
        default_factory=list, max_length=50, description="`key`, `key:value` or `key=value`. All must match."
    )
    created_after: datetime | None = Field(None, description="Without an offset, it is in UTC.")

    def filters(self, table: type[ResourceRow | JobRow]) -> list[ColumnElement[bool]]:
        only = [has_label(table.label_terms, label) for label in self.label]
        job = JobRow.id if table is JobRow else ResourceRow.job_id
        for column, wanted in (
            (table.dataset_id, self.dataset_id),
            (table.name, self.name),
            (job, self.job_id),
        ):
            only += [] if wanted is None else [column == wanted]
        if after := self.created_after:
            # Times are shown to the microsecond, and an item's own must leave it out.
            only.append(table.created_at > after.replace(tzinfo=after.tzinfo or UTC).timestamp() + 6e-7)
        return only


Paging = Annotated[PageQuery, Query()]


def page_response(items: Iterable[object], first: int, count: int) -> Response:
    """As many of the items from position `first`, in a list of `count`, as fit in a page. At least one."""
    written: list[orjson.Fragment] = []
    size = 0
    for text in map(orjson.dumps, items):
        size += len(text) + 1
        if written and size > PAGE_BYTES:
            break
        written.append(orjson.Fragment(text))
    end = first + len(written)
    page = {"items": written, "next_cursor": str(end) if end < count else None}
    return Response(orjson.dumps(page), media_type="application/json")
