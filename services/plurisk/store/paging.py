"""Lists, newest first. A cursor is the last id of the page before, so additions never shift a page."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from plurisk.core.errors import InputError
from plurisk.store.ids import is_id
from plurisk.store.tables import AuditRow, JobRow, ResourceRow

R = TypeVar("R", ResourceRow, JobRow, AuditRow)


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
    rows = session.scalars(query.limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None
