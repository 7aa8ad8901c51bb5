"""Lists, newest first, and the labels that filter them. A cursor is the last id of the page before."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

from sqlalchemy import ColumnElement, SQLColumnExpression, func, literal, select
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


def label_terms(labels: Mapping[str, str] | Sequence[str]) -> str:
    """Every way of asking for these labels, each on a line of its own. No label holds a line break."""
    terms = list(labels)
    if isinstance(labels, Mapping):
        terms += [f"{key}{sign}{value}" for key, value in labels.items() for sign in ":="]
    else:
        terms += [label.partition(sign)[0] for label in labels for sign in ":=" if sign in label]
    return "".join(f"\n{term}\n" for term in terms)


def has_label(terms: SQLColumnExpression[str], term: str) -> ColumnElement[bool]:
    # Not LIKE, which on SQLite ignores case.
    return func.replace(terms, f"\n{term}\n", "") != terms
