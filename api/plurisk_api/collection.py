"""The routes to list, get, rename and delete, which every kind of resource has."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from plurisk.core.values import Spec
from plurisk.jobs.removal import delete_resource, doomed_chunks, erase, preview_deletion
from plurisk.schemas.kinds import Kind
from plurisk.schemas.resources import Dependents, Page, Renaming
from plurisk.store import resources
from plurisk.store.paging import page_of
from plurisk.store.resources import BODY, VISIBLE
from plurisk.store.tables import ResourceRow
from plurisk_api.access import Access, Granted, Id, does, guarded_router
from plurisk_api.pages import ListQuery
from plurisk_api.pages import PageQuery as PageQuery
from plurisk_api.pages import Paging as Paging
from plurisk_api.preconditions import CONDITIONAL, check_preconditions, etag_of, result_state

T = TypeVar("T")


class DeleteQuery(Spec):
    cascade: bool = Field(
        False, description="Also delete what was made from it, and cancel the jobs that use it."
    )


def json_response(body: BaseModel) -> Response:
    return Response(body.model_dump_json(), media_type="application/json")


def collection_router(kind: Kind, *, with_get: bool = True) -> APIRouter:
    router = guarded_router(kind.path, kind.plural.replace("_", " ").capitalize())
    page: Any = Page.__class_getitem__(kind.summary)

    @router.get("", name=f"list_{kind.plural}", response_model=page, description="Newest first.")
    def list_(access: Granted, query: Annotated[ListQuery, Query()]) -> Response:
        only = [ResourceRow.kind == kind.name, VISIBLE, *query.filters(ResourceRow)]
        with access.backend.database.read() as session:
            rows, cursor = page_of(session, ResourceRow, access.workspace, query.limit, query.cursor, *only)
        items = [
            kind.summary.model_validate_json(row.summary).model_copy(update={"name": row.name})
            for row in rows
        ]
        return json_response(page(items=items, next_cursor=cursor))

    def get(access: Granted, resource_id: Id) -> Response:
        names = access.names(kind, resource_id)
        body = access.loader.blob(resource_id, BODY)
        if names.current != names.stored:
            body = orjson.dumps(orjson.loads(body) | {"name": names.current})
        return Response(body, media_type="application/json")

    if with_get:
        router.get("/{id}", name=f"get_{kind.name}", response_model=kind.body)(get)

    @router.patch("/{id}", name=f"rename_{kind.name}", status_code=204, **CONDITIONAL)
    def rename(access: Granted, resource_id: Id, request: Renaming, response: Response) -> None:
        """Lists, fetches and reports show the new name. Its job keeps the one it was made with."""
        with access.backend.database.write() as session:
            _check_unchanged(access, session, kind, resource_id)
            resources.rename(session, access.workspace, kind, resource_id, request.name)
        response.headers["ETag"] = etag_of(access.request, result_state(resource_id, request.name))

    @router.get("/{id}/dependents", name=f"get_{kind.name}_dependents")
    @does("list")  # the answer changes, so it has no ETag
    def get_dependents(access: Granted, resource_id: Id) -> Dependents:
        """What deleting it with `cascade` would take along."""
        with access.backend.database.read() as session:
            return preview_deletion(session, access.workspace, kind, resource_id)

    @router.delete("/{id}", name=f"delete_{kind.name}", status_code=204, **CONDITIONAL)
    def delete(access: Granted, resource_id: Id, query: Annotated[DeleteQuery, Query()]) -> None:
        def unchanged(work: Callable[..., T], session: Session) -> T:
            _check_unchanged(access, session, kind, resource_id)
            return work(session, access.workspace, kind, resource_id, query.cascade)

        access.touched += erase(
            access.backend.database, partial(unchanged, delete_resource), partial(unchanged, doomed_chunks)
        )
        access.loader.forget_deleted()

    return router


def _check_unchanged(access: Access, session: Session, kind: Kind, resource_id: str) -> None:
    resources.lock_workspace(session, access.workspace)
    name = resources.names(session.connection(), access.workspace, kind, resource_id).current
    check_preconditions(access.request, f"This {kind.noun}", result_state(resource_id, name))
