"""A caller's way to their own workspace. Every route under /v1 goes through here."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from plurisk.core.errors import NotFoundError
from plurisk.schemas.access import AuditAction
from plurisk.schemas.kinds import Kind, kind_of
from plurisk.settings import Settings
from plurisk.store import resources
from plurisk.store.ids import is_id, new_id
from plurisk.store.keys import Caller
from plurisk.store.loader import Loader
from plurisk_api.backend import Backend
from plurisk_api.bodies import BoundedRequest
from plurisk_api.preconditions import etag_of, has_copy, result_state
from plurisk_api.problems import Refusal
from plurisk_api.turns import lane_of

# A few seconds of work.
MOST_SCREENED_CELLS = 5_000_000


@dataclass
class Access:
    """A route adds to `touched` any resources, beyond the one in its path, that the audit log should name."""

    backend: Backend
    caller: Caller
    request: BoundedRequest
    touched: list[str] = field(default_factory=list)
    job_id: str | None = None

    @property
    def workspace(self) -> str:
        return self.caller.workspace

    @property
    def settings(self) -> Settings:
        return self.backend.settings

    @property
    def most_screened_cells(self) -> float:
        return MOST_SCREENED_CELLS

    @property
    def loader(self) -> Loader:
        return self.backend.loader

    def require(self, kind: Kind, resource_id: str, pointer: str = "") -> str:
        """The id, if it is this workspace's. `pointer` says where in the body it stood."""
        with self.backend.database.reader.connect() as connection:
            resources.require(connection, self.workspace, kind, resource_id, pointer)
        return resource_id

    def names(self, kind: Kind, resource_id: str) -> resources.Names:
        """Of a result, if it is this workspace's."""
        with self.backend.database.reader.connect() as connection:
            return resources.names(connection, self.workspace, kind, resource_id)


async def _access(request: Request) -> Access:
    return request.state.access


Granted = Annotated[Access, Depends(_access)]
Id = Annotated[str, Path(alias="id")]


Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_DECLARED: dict[Callable[..., Any], AuditAction | None] = {}


def does(action: AuditAction | None) -> Callable[[Endpoint], Endpoint]:
    """Say what a route does, if its method doesn't. That decides which keys may call it, and its audit event.

    It goes below the router's decorator. Any key may call a route that does None, and it isn't audited.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        _DECLARED[endpoint] = action
        return endpoint

    return declare


class GuardedRoute(APIRoute):
    """Checks the key before the body is read, and writes the audit log before the answer is sent."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        (method,) = self.methods or {"GET"}
        action = _action(self, method)
        route = f"{method} {self.path}"

        async def guarded(plain: Request) -> Response:
            request = BoundedRequest(plain.scope, plain.receive)
            backend: Backend = request.app.state.backend
            caller = await authenticate(backend, request)
            if caller.role != "write" and action not in (None, "list", "read", "predict", "cancel"):
                raise Refusal("forbidden", "This key may only fetch and predict. Use a write key.")
            access = request.state.access = Access(backend, caller, request)
            if self.body_field:
                await request.body()  # before its turn, so that a slow sender holds nobody up
            of_a_result = action == "read" and is_id(request.path_params.get("id", ""))
            etag = await run_in_threadpool(_etag, access) if of_a_result else None
            if etag and has_copy(request, etag):
                response = Response(status_code=304)
            else:
                async with backend.turns.take(await lane_of(self, action, request), caller.workspace):
                    response = await handle(request)
            if etag:
                response.headers["ETag"] = etag
            if action:
                who = {"workspace": caller.workspace, "key_id": caller.key_id, "request_id": request.state.id}
                what = {"action": action, "route": route, "job_id": access.job_id}
                named = dict.fromkeys([*request.path_params.values(), *access.touched]) or [None]
                await backend.audit.record(
                    [{"id": new_id("aud"), "resource_id": one, **who, **what} for one in named]
                )
            return response

        return guarded


def _etag(access: Access) -> str | None:
    """None if the result isn't there, which the route itself then says."""
    resource_id = access.request.path_params["id"]
    try:
        kind = kind_of(resource_id)
        name = access.names(kind, resource_id).current
    except (KeyError, NotFoundError):
        return None
    own = access.request.scope["route"].path.startswith(kind.path)
    return etag_of(access.request, result_state(resource_id, name)) if own else None


def guarded_router(path: str, tag: str) -> APIRouter:
    return APIRouter(prefix=path, tags=[tag], route_class=GuardedRoute)


async def authenticate(backend: Backend, request: Request, *, afresh: bool = False) -> Caller:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    challenge = {"WWW-Authenticate": "Bearer"}
    if scheme.lower() != "bearer" or not key.strip():
        raise Refusal("unauthorized", "Send your key in the header 'Authorization: Bearer KEY'.", challenge)
    if caller := await backend.identify(key.strip(), afresh=afresh):
        return caller
    raise Refusal("unauthorized", "This key is unknown, or has been revoked.", challenge)


def _action(route: APIRoute, method: str) -> AuditAction | None:
    usual: dict[str, AuditAction] = {"GET": "read" if route.param_convertors else "list", "DELETE": "delete"}
    return _DECLARED.get(route.endpoint, usual.get(method, "create"))
