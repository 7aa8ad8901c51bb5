from collections.abc import Callable
from typing import Annotated

import orjson
from fastapi import Path, Query, Response
from pydantic import Field

from plurisk.core.errors import NotFoundError
from plurisk.schemas.aliases import ALIAS_NAME, Alias, AliasPredictions, AliasRequest, AliasSummary
from plurisk.schemas.resources import Page
from plurisk.serving.targets import changes_for_callers, served
from plurisk.store import aliases
from plurisk_api.access import Access, Granted, does, guarded_router
from plurisk_api.collection import PageQuery
from plurisk_api.predicting import ALSO_FHIR, ModelPredictionBody, SetPredictionBody, answer, wants_fhir

router = guarded_router("/v1/aliases", "Aliases")

Name = Annotated[str, Path(pattern=ALIAS_NAME, description="Up to 100 letters, digits, `.`, `_` and `-`.")]


class AliasPageQuery(PageQuery):
    cursor: str | None = Field(None, pattern=ALIAS_NAME, description="The `next_cursor` of the page before.")


class AliasPredictionBody(ModelPredictionBody, SetPredictionBody):
    """A single model has no range to cross a `threshold`, and passes it over."""


@router.get("")
def list_aliases(access: Granted, query: Annotated[AliasPageQuery, Query()]) -> Page[AliasSummary]:
    """By name."""
    with access.backend.database.read() as session:
        items, cursor = aliases.page(session, access.workspace, query.limit, query.cursor)
    return Page(items=items, next_cursor=cursor)


@router.get("/{name}")
def get_alias(access: Granted, name: Name) -> Alias:
    with access.backend.database.read() as session:
        return aliases.get(session, access.workspace, name)


@router.put("/{name}")
def put_alias(access: Granted, name: Name, request: AliasRequest) -> Alias:
    """Create the alias, or move it. Its target can't be deleted meanwhile."""
    target_id = access.require(aliases.kind_of_target(request.target_id), request.target_id, "/target_id")
    model = served(access.loader, target_id).model
    with access.backend.database.write() as session:
        before = aliases.move(session, access.workspace, name, target_id, access.caller.key_id)
        alias = aliases.get(session, access.workspace, name)
        # The lock keeps the old target from being deleted until it is read.
        warnings = changes_for_callers(served(access.loader, before).model, model) if before else []
    access.touched.append(target_id)
    return alias.model_copy(update={"warnings": warnings})


@router.delete("/{name}", status_code=204)
def delete_alias(access: Granted, name: Name) -> None:
    """Its history is kept, and shows again if the name is used again."""
    with access.backend.database.write() as session:
        before = aliases.move(session, access.workspace, name, None, access.caller.key_id)
    access.touched += filter(None, [before])


@router.post("/{name}/predictions", response_model=AliasPredictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_alias(access: Granted, name: Name, request: AliasPredictionBody) -> Response:
    """The target's own answer, with its id in `target_id` and in the header `Plurisk-Target-Id`."""
    target_id, response = _following(access, name, lambda target_id: answer(access, target_id, request))
    access.touched.append(target_id)
    if not wants_fhir(access.request):
        named = orjson.dumps({"target_id": target_id} | orjson.loads(response.body))
        response = Response(named, media_type="application/json")
    response.headers["Plurisk-Target-Id"] = target_id
    return response


def _following(access: Access, name: str, respond: Callable[[str], Response]) -> tuple[str, Response]:
    """The alias may move, and its old target be deleted, while a request is on its way there."""

    def target() -> str:
        with access.backend.database.read() as session:
            return aliases.target_of(session, access.workspace, name)

    while True:
        target_id = target()
        try:
            return target_id, respond(target_id)
        except NotFoundError:
            if target() == target_id:
                raise
