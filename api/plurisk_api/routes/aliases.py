from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Path, Query, Response
from pydantic import Field
from sqlalchemy import Row

from plurisk.core.errors import ConflictError, InputError, NotFoundError
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.values import Notice
from plurisk.schemas.aliases import (
    ALIAS_NAME,
    Alias,
    AliasExplanation,
    AliasFeatures,
    AliasPredictions,
    AliasRequest,
    AliasSummary,
    MoveRequest,
)
from plurisk.schemas.monitoring import Logging
from plurisk.schemas.predictions import PatientRequest, SetBatchRequest
from plurisk.schemas.resources import Page
from plurisk.serving.features import features_of
from plurisk.serving.moves import objections, refused, remarks
from plurisk.serving.targets import Served, served
from plurisk.store import aliases
from plurisk.store.prediction_log import Log
from plurisk.work.batches import plan_batch
from plurisk_api.access import Access, Granted, does, guarded_router
from plurisk_api.collection import PageQuery, json_response
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.preconditions import CONDITIONAL, check_preconditions, has_copy
from plurisk_api.predicting import (
    ALSO_FHIR,
    ModelPredictionBody,
    SetPredictionBody,
    answer,
    explanation_of,
    wants_fhir,
)

router = guarded_router("/v1/aliases", "Aliases")

T = TypeVar("T")
Name = Annotated[str, Path(pattern=ALIAS_NAME, description="Up to 100 letters, digits, `.`, `_` and `-`.")]


class AliasPageQuery(PageQuery):
    cursor: str | None = Field(None, pattern=ALIAS_NAME, description="The `next_cursor` of the page before.")


class AliasPredictionBody(ModelPredictionBody, SetPredictionBody, Logging):
    """A single model has no range to cross a `threshold`, and passes it over."""


@router.get("")
def list_aliases(access: Granted, query: Annotated[AliasPageQuery, Query()]) -> Page[AliasSummary]:
    """By name."""
    with access.backend.database.read() as session:
        items, cursor = aliases.page(session, access.workspace, query.limit, query.cursor)
    return Page(items=items, next_cursor=cursor)


@router.get("/{name}", response_model=Alias)
def get_alias(access: Granted, name: Name) -> Response:
    alias = _history(access, name).shown()
    if has_copy(access.request, alias.etag):
        return Response(status_code=304, headers={"ETag": alias.etag})
    return _tagged(alias)


@router.put("/{name}", response_model=Alias, **CONDITIONAL)
def put_alias(access: Granted, name: Name, request: AliasRequest) -> Response:
    """Create the alias, or move it. A move that would change what callers get or must send is refused."""
    for field in ("target_id", "shadow_id"):
        if (given := getattr(request, field)) is not None:
            access.require(aliases.kind_of_target(given, f"/{field}"), given, f"/{field}")

    def chosen(seen: aliases.History) -> str:
        if (target_id := request.target_id or seen.target_id) is None:
            raise InputError(f"There is no alias '{name}' yet, so it needs a target.", "/target_id")
        return target_id

    return _move(access, name, request, chosen)


@router.post("/{name}/undo", response_model=Alias, **CONDITIONAL)
def undo_alias_move(access: Granted, name: Name, request: MoveRequest = MoveRequest()) -> Response:  # noqa: B008
    """Take back the last move that stands, or the deletion. It is checked as any move is."""

    def previous(seen: aliases.History) -> str:
        if not seen.count:
            raise aliases.unknown(name)
        if (target_id := seen.previous_target_id) is None:
            raise ConflictError(f"'{name}' had no target before this one. To be rid of it, delete it.")
        try:
            return access.require(aliases.kind_of_target(target_id), target_id)
        except NotFoundError:
            raise ConflictError(f"The earlier target of '{name}', {target_id}, has been deleted.") from None

    return _move(access, name, request, previous, undo=True)


@router.delete("/{name}", status_code=204, **CONDITIONAL)
def delete_alias(
    access: Granted, name: Name, cascade: Annotated[bool, Query(description="Also erase its log.")] = False
) -> None:
    """Its history is kept, and shows again if the name is used again."""
    log = Log(access.workspace, name)
    while True:
        alias = (seen := _history(access, name)).shown()
        check_preconditions(access.request, f"The alias '{name}'", alias.etag)
        with access.backend.database.write() as session:
            if not aliases.move(session, access.workspace, seen, None, access.caller.name):
                continue
            if not cascade and log.entries(session, limit=1):
                raise ConflictError(
                    f"'{name}' has a log of patients, which would go too. For that, add ?cascade=true."
                )
            log.drop(session)
        access.touched.append(alias.target_id)
        return access.backend.database.erase_traces()


@router.post("/{name}/predictions", response_model=AliasPredictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_alias(access: Granted, name: Name, request: AliasPredictionBody) -> Response:
    """The target's own answer, with its id in `target_id` and in the header `Plurisk-Target-Id`."""
    target_id, response = _following(
        access, name, lambda alias: answer(access, alias.target_id, request, alias)
    )
    return _naming(access, target_id, response, in_body=not wants_fhir(access.request))


@router.post("/{name}/explanations", response_model=AliasExplanation)
@does("predict")
def explain_with_alias(access: Granted, name: Name, request: PatientRequest) -> Response:
    """What drives one patient's prediction. For a set, that is its best member's."""
    target_id, found = _following(
        access, name, lambda alias: explanation_of(access, alias.target_id, request)
    )
    return _naming(access, target_id, json_response(found))


@router.get("/{name}/features", response_model=AliasFeatures)
def get_alias_features(access: Granted, name: Name) -> Response:
    """What a row to predict must hold, as things stand."""
    target_id, target = _following(access, name, lambda alias: served(access.loader, alias.target_id))
    return _naming(access, target_id, json_response(features_of(access.loader, target.model_id)))


@router.post("/{name}/batch-predictions", **ACCEPTED)
@does("predict")
def batch_predict_with_alias(starter: Start, name: Name, request: SetBatchRequest) -> Response:
    """The present target answers every row, wherever the alias goes meanwhile. The batch names it."""

    def start(alias: Row[Any]) -> Response:
        return starter.start(request, lambda: plan_batch(starter.access, alias.target_id, request))

    return _following(starter.access, name, start)[1]


def _history(access: Access, name: str) -> aliases.History:
    with access.backend.database.read() as session:
        return aliases.history(session, access.workspace, name)


def _move(
    access: Access,
    name: str,
    request: MoveRequest,
    choose: Callable[[aliases.History], str],
    undo: bool = False,
) -> Response:
    """Comparing targets is too slow to hold a lock, so it starts again if the alias moves meanwhile."""
    while True:
        seen = _history(access, name)
        check_preconditions(access.request, f"The alias '{name}'", seen.etag)
        watching = _watching(seen, target_id := choose(seen), request)
        if (target_id, watching) == (seen.target_id, seen.watching):
            access.touched.append(target_id)
            return _tagged(seen.shown())
        try:
            before = served(access.loader, seen.target_id) if seen.target_id else None
            after = served(access.loader, target_id)
            against = [] if target_id == seen.target_id else objections(access.loader, before, after)
            watching, notes = _with_shadow(access, after, watching, "shadow_id" in request.model_fields_set)
        except NotFoundError:
            if _history(access, name).count == seen.count:
                raise
            continue
        if against and not request.force:
            raise refused(against)
        why = request.reason, [one.code for one in against], undo, watching
        with access.backend.database.write() as session:
            moved = aliases.move(session, access.workspace, seen, target_id, access.caller.name, *why)
        if moved:
            access.touched.append(target_id)
            return _tagged(
                moved.shown().model_copy(update={"warnings": against + remarks(before, after) + notes})
            )


def _watching(seen: aliases.History, target_id: str, request: MoveRequest) -> aliases.Watching:
    """What a request leaves out stays as it was. A shadow ends with the log, or by becoming the target."""
    log, shadow_id = seen.watching.log, seen.watching.shadow_id
    if isinstance(request, AliasRequest):
        log = log if request.log is None else request.log
        if request.shadow_id and not log:
            raise InputError('A shadow is judged on the log, so it needs "log": true.', "/shadow_id")
        if request.shadow_id == target_id:
            raise InputError("The shadow is the target itself. Name another, or send null.", "/shadow_id")
        shadow_id = request.shadow_id if "shadow_id" in request.model_fields_set else shadow_id
    return aliases.Watching(log, shadow_id if log and shadow_id != target_id else None)


def _with_shadow(
    access: Access, target: Served, watching: aliases.Watching, asked: bool
) -> tuple[aliases.Watching, list[Notice]]:
    """With the columns to log for it, and what a move to it would meet."""
    if watching.shadow_id is None:
        return watching, []
    shadow = served(access.loader, watching.shadow_id)
    found = objections(access.loader, target, shadow)
    reasons = [one.message for one in found if one.code in ("other_outcome", "other_horizon", "other_scale")]
    reasons += ["Points can't be scored against outcomes."] * gives_points(shadow.model.pipeline)
    if not reasons:
        notes = [
            one.model_copy(update={"message": f"If the shadow became the target: {one.message}"})
            for one in found
        ]
        return replace(watching, shadow_columns=shadow.names), notes
    message = f"The shadow can't be compared with the target. {reasons[0]}"
    if asked:
        raise InputError(message, "/shadow_id")
    return aliases.Watching(watching.log), [
        Notice(code="shadow_ended", message=f"{message} So it has ended.")
    ]


def _tagged(alias: Alias) -> Response:
    response = json_response(alias)
    response.headers["ETag"] = alias.etag
    return response


def _naming(access: Access, target_id: str, response: Response, in_body: bool = True) -> Response:
    access.touched.append(target_id)
    if in_body:
        logged = {"references": [one["reference"] for one in access.logged]} if access.logged else {}
        named = orjson.dumps({"target_id": target_id} | orjson.loads(response.body) | logged)
        response = Response(named, media_type="application/json")
    response.headers["Plurisk-Target-Id"] = target_id
    return response


def present(access: Access, name: str) -> Row[Any]:
    with access.backend.database.reader.connect() as connection:
        return aliases.present(connection, access.workspace, name)


def _following(access: Access, name: str, respond: Callable[[Row[Any]], T]) -> tuple[str, T]:
    """The alias may move, and its old target be deleted, while a request is on its way there."""
    while True:
        alias = present(access, name)
        try:
            return alias.target_id, respond(alias)
        except NotFoundError:
            if present(access, name).target_id == alias.target_id:
                raise
