"""The list, get and delete routes that every kind of resource has."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from plurisk.core.values import Spec
from plurisk.jobs.removal import delete_resource
from plurisk.schemas.kinds import Kind
from plurisk.schemas.resources import Page
from plurisk.store.paging import page_of
from plurisk.store.resources import BODY, VISIBLE
from plurisk.store.tables import ResourceRow
from plurisk_api.access import Granted, Id, guarded_router
from plurisk_api.pages import ListQuery
from plurisk_api.pages import PageQuery as PageQuery
from plurisk_api.pages import Paging as Paging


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
        items = [kind.summary.model_validate_json(row.summary).as_listed() for row in rows]
        return json_response(page(items=items, next_cursor=cursor))

    def get(access: Granted, resource_id: Id) -> Response:
        return Response(
            access.loader.blob(access.require(kind, resource_id), BODY), media_type="application/json"
        )

    if with_get:
        router.get("/{id}", name=f"get_{kind.name}", response_model=kind.body)(get)

    @router.delete("/{id}", name=f"delete_{kind.name}", status_code=204)
    def delete(access: Granted, resource_id: Id, query: Annotated[DeleteQuery, Query()]) -> None:
        with access.backend.database.write() as session:
            access.touched += delete_resource(session, access.workspace, kind, resource_id, query.cascade)
        access.loader.forget_deleted()
        access.backend.database.erase_traces()

    return router
