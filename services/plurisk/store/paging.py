"""Lists, newest first. A cursor is the last id of the page before, so additions never shift a page."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

from sqlalchemy import ColumnElement, func, literal, select
from sqlalchemy.orm import Session, defer

from plurisk.core.errors import InputError
from plurisk.store.ids import is_id
from plurisk.store.tables import AuditRow, JobRow, ResourceRow

R = TypeVar("R", ResourceRow, JobRow, AuditRow)

# A page ends before the item that would take it past about this size.
PAGE_BYTES = 16_000_000

# The column of each table whose size a user decides.
_BULK = {
    ResourceRow: func.length(ResourceRow.summary),
    JobRow: func.length(JobRow.asked),
    AuditRow: literal(0),
}


def page_of(
    session: Session,
    table: type[R],
    workspace: str,
    limit: int,
    cursor: str | None,
    *only: ColumnElement[bool],
) -> tuple[Sequence[R], str | None]:
    query = select(table).where(table.workspace == workspace, *only).order_by(table.id.desc())
    if cursor is not None:
        if not is_id(cursor):
            raise InputError("The cursor must be the next_cursor of an earlier page.", "/cursor")
        query = query.where(table.id < cursor)
    sizes = session.scalars(query.with_only_columns(func.coalesce(_BULK[table], 0)).limit(limit + 1)).all()
    limit = min(limit, max(sum(total <= PAGE_BYTES for total in accumulate(sizes)), 1))
    if table is JobRow:
        query = query.options(defer(JobRow.request))
    rows = session.scalars(query.limit(limit)).all()
    return rows, rows[-1].id if rows and len(sizes) > limit else None
