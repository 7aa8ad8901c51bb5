"""Who is calling, and whether they may. tests/production/test_access.py holds every route to this."""

from anyio import to_thread
from fastapi import Request
from fastapi.routing import APIRoute

from plurisk.schemas.access import AuditAction
from plurisk.store.keys import Caller
from plurisk_api.audit import STRANGER
from plurisk_api.backend import Backend
from plurisk_api.problems import Refusal
from plurisk_api.provider import CHALLENGE

WORKSPACE_HEADER = "Plurisk-Workspace"

_FOR_A_PREDICT_KEY = {"predict_with_alias", "explain_with_alias", "get_alias_features"}
# They show single patients, or tell of any one whom a request's conditions pick out.
_NEED_ROWS = {
    "list_dataset_rows",
    "list_logged_predictions",
    "check_study_request",
    "check_extraction_request",
    "select_dataset_rows",
    "get_batch_prediction",
    "batch_predict_with_model",
    "batch_predict_with_rashomon_set",
    "batch_predict_with_study",
    "batch_predict_with_alias",
}


def rows_are_needed() -> Refusal:
    return Refusal(
        "forbidden",
        "This shows single patients, so it needs a key that may see rows: a write key, or a read key that "
        "was given --rows.",
    )


def check_permission(caller: Caller, route: APIRoute, action: AuditAction | None, request: Request) -> None:
    if caller.role == "predict":
        own = route.name in _FOR_A_PREDICT_KEY or (caller.outcomes and route.name == "report_outcomes")
        if not own or request.path_params["name"] not in caller.aliases:
            detail = "This key may only call the predictions, explanations and features of its own alias."
            raise Refusal("forbidden", detail)
    elif caller.role != "write" and action not in (None, "list", "read", "predict", "cancel"):
        raise Refusal("forbidden", "This key may only fetch and predict. Use a write key.")
    elif route.name in _NEED_ROWS and not caller.rows:
        raise rows_are_needed()


async def authenticate(backend: Backend, request: Request, *, afresh: bool = False) -> Caller:
    """As soon as it knows who is calling, it says so in `request.state.caller`, for any refusal's audit."""
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (key := key.strip()):
        raise Refusal("unauthorized", "Send your key in the header 'Authorization: Bearer KEY'.", CHALLENGE)
    if caller := await backend.identify(key, afresh=afresh):
        callers = [caller]
    elif backend.provider and key.count(".") == 2:
        claims = await to_thread.run_sync(backend.provider.claims_of, key, limiter=backend.provider.threads)
        callers = admitted(backend, request, claims)
    else:
        raise Refusal("unauthorized", "This key is unknown, or its sign-in has ended.", CHALLENGE)
    wanted = request.headers.get(WORKSPACE_HEADER)
    caller = request.state.caller = next((one for one in callers if one.workspace == wanted), callers[0])
    if caller.lapsed:
        raise Refusal("unauthorized", f"This key {caller.lapsed}.", CHALLENGE)
    if wanted != caller.workspace and (wanted or len(callers) > 1):
        names = " or ".join(one.workspace for one in callers)
        raise Refusal("forbidden", f"The header {WORKSPACE_HEADER} must name your workspace: {names}.")
    backend.audit.note_use(caller.key_id)
    return caller


def admitted(backend: Backend, request: Request, claims: dict[str, object]) -> list[Caller]:
    """A person, in each workspace that their groups open to them."""
    assert backend.provider
    if callers := backend.provider.callers(claims):
        return callers
    key_id, person = backend.provider.person(claims)
    request.state.caller = Caller(key_id, STRANGER.workspace, STRANGER.role, person=person)
    raise Refusal("forbidden", "None of your groups has access to plurisk. Ask whoever runs it.")
