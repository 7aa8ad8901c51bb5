from typing import Annotated

from fastapi import Query
from sqlalchemy import false

from plurisk.schemas.access import AuditAction, AuditEvent
from plurisk.schemas.resources import Page
from plurisk.store.ids import is_id
from plurisk.store.paging import page_of
from plurisk.store.tables import AuditRow
from plurisk_api.access import Granted, guarded_router
from plurisk_api.pages import PageQuery

router = guarded_router("/v1/audit-events", "Operations")


class AuditQuery(PageQuery):
    action: AuditAction | None = None
    resource_id: str | None = None


@router.get("")
def list_audit_events(access: Granted, query: Annotated[AuditQuery, Query()]) -> Page[AuditEvent]:
    """Who did what, newest first. A request has one event for each resource that it touched."""
    only = [AuditRow.action == query.action] if query.action else []
    if query.resource_id is not None:
        only.append(AuditRow.resource_id == query.resource_id if is_id(query.resource_id) else false())
    with access.backend.database.read() as session:
        rows, cursor = page_of(session, AuditRow, access.workspace, query.limit, query.cursor, *only)
    return Page(
        items=[AuditEvent.model_validate(row, from_attributes=True) for row in rows], next_cursor=cursor
    )
