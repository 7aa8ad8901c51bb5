from collections.abc import Callable
from typing import Annotated, Any

import orjson
from fastapi import Path, Query, Response
from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.findings.own_models import changes_for_callers
from plurisk.core.models.model import Model
from plurisk.schemas.aliases import ALIAS_NAME, Alias, AliasPredictions, AliasRequest, AliasSummary
from plurisk.schemas.kinds import MODEL, STUDY
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.resources import Page
from plurisk.schemas.studies import Study
from plurisk.store import aliases
from plurisk.store.errors import NotFoundError
from plurisk.store.loader import Loader
from plurisk_api.access import Access, Granted, does, guarded_router
from plurisk_api.collection import PageQuery
from plurisk_api.fhir import ALSO_FHIR, wants_fhir
from plurisk_api.predicting import ModelPredictionBody, SetPredictionBody
from plurisk_api.routes.models import predict_with_model
from plurisk_api.routes.rashomon_sets import predict_with_rashomon_set
from plurisk_api.routes.studies import predict_with_study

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
    model = _serving(access.loader, target_id)
    with access.backend.database.write() as session:
        before = aliases.move(session, access.workspace, name, target_id, access.caller.key_id)
        alias = aliases.get(session, access.workspace, name)
        # The lock keeps the old target from being deleted until it is read.
        warnings = changes_for_callers(_serving(access.loader, before), model) if before else []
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
    target_id, response = _following(access, name, lambda target_id: _predict(access, target_id, request))
    access.touched.append(target_id)
    if not wants_fhir(access.request):
        named = orjson.dumps({"target_id": target_id} | orjson.loads(response.body))
        response = Response(named, media_type="application/json")
    response.headers["Plurisk-Target-Id"] = target_id
    return response


def _following(access: Access, name: str, answer: Callable[[str], Response]) -> tuple[str, Response]:
    """The alias may move, and its old target be deleted, while a request is on its way there."""

    def target() -> str:
        with access.backend.database.read() as session:
            return aliases.target_of(session, access.workspace, name)

    while True:
        target_id = target()
        try:
            return target_id, answer(target_id)
        except NotFoundError:
            if target() == target_id:
                raise


def _predict(access: Access, target_id: str, request: AliasPredictionBody) -> Response:
    kind = aliases.kind_of_target(target_id)
    if kind is not MODEL and (request.curves or request.times):
        raise InputError(f"This alias now serves a {kind.noun}, which gives no survival curves.", "/curves")
    route: Any = {MODEL: predict_with_model, STUDY: predict_with_study}.get(kind, predict_with_rashomon_set)
    return route(access, target_id, request)


def _serving(loader: Loader, target_id: str) -> Model:
    """The model that gives the `value`."""
    kind = aliases.kind_of_target(target_id)
    if kind is STUDY:
        return loader.model(loader.body(target_id, Study).consensus_model_id)
    return loader.model(target_id if kind is MODEL else loader.body(target_id, RashomonSet).base_model_id)
