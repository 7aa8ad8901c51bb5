"""A caller's way to their own workspace. Every route under /v1 goes through here."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from plurisk.core.errors import NotFoundError
from plurisk.core.explain.explained import Explained
from plurisk.schemas.access import AuditAction
from plurisk.schemas.kinds import EXPLANATION, Kind, kind_of
from plurisk.settings import Settings
from plurisk.store import resources
from plurisk.store.ids import is_id
from plurisk.store.keys import Caller
from plurisk.store.loader import Loader
from plurisk_api.audit import STRANGER, events_of
from plurisk_api.backend import Backend
from plurisk_api.bodies import BoundedRequest
from plurisk_api.permissions import authenticate, check_permission, rows_are_needed
from plurisk_api.preconditions import etag_of, has_copy, result_state
from plurisk_api.problems import Refusal
from plurisk_api.turns import lane_of
from plurisk_api.veiling import veiled_loader, veiled_response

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
    logged: list[dict[str, Any]] = field(default_factory=list)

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
        """A report is made to be passed on, so whoever asks for one, it is drawn from veiled results."""
        is_report = self.request.scope["route"].path.endswith("/report")
        return (
            veiled_loader(self.backend.loader, self.settings.smallest_count)
            if is_report
            else self.backend.loader
        )

    def require(self, kind: Kind, resource_id: str, pointer: str = "") -> str:
        """The id, if it is this workspace's. `pointer` says where in the body it stood."""
        with self.backend.database.reader.connect() as connection:
            resources.require(connection, self.workspace, kind, resource_id, pointer)
        return resource_id

    def names(self, kind: Kind, resource_id: str) -> resources.Names:
        """Of a result, if it is this workspace's."""
        with self.backend.database.reader.connect() as connection:
            return resources.names(connection, self.workspace, kind, resource_id)

    def names_behind(self, resource_id: str) -> tuple[tuple[str, str], ...]:
        """Those that its report may show. The id has passed `require`."""
        with self.backend.database.reader.connect() as connection:
            return resources.names_behind(connection, resource_id)


async def _access(request: Request) -> Access:
    return request.state.access


Granted = Annotated[Access, Depends(_access)]
Id = Annotated[str, Path(alias="id")]


Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_DECLARED: dict[Callable[..., Any], AuditAction | None] = {}


def does(action: AuditAction | None) -> Callable[[Endpoint], Endpoint]:
    """Say what a route does, if its method doesn't. That decides which keys may call it, and its audit event.

    It goes below the router's decorator. A read key may call a route that does None, and it isn't audited.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        _DECLARED[endpoint] = action
        return endpoint

    return declare


class AuditedRoute(APIRoute):
    """Whoever it turns away is in the audit log."""

    def get_route_handler(self) -> Handler:
        handle = self.guarded(super().get_route_handler())

        async def audited(request: Request) -> Response:
            try:
                return await handle(request)
            except Refusal as refusal:
                if refusal.status_code in (401, 403):
                    caller = getattr(request.state, "caller", STRANGER)
                    await request.app.state.backend.audit.record_refusal(request, caller, refusal.status_code)
                raise

        return audited

    def guarded(self, handle: Handler) -> Handler:
        return lambda plain: handle(BoundedRequest(plain.scope, plain.receive))


class GuardedRoute(AuditedRoute):
    """Checks the key before the body is read, and writes the audit log before the answer is sent."""

    def guarded(self, handle: Handler) -> Handler:
        (method,) = self.methods or {"GET"}
        action = _action(self, method)

        async def guarded(plain: Request) -> Response:
            request = BoundedRequest(plain.scope, plain.receive)
            backend: Backend = request.app.state.backend
            caller = await authenticate(backend, request)
            check_permission(caller, self, action, request)
            access = request.state.access = Access(backend, caller, request)
            if self.body_field:
                await request.body()  # before its turn, so that a slow sender holds nobody up
            of_a_result = action == "read" and is_id(request.path_params.get("id", ""))
            etag = await run_in_threadpool(_etag, access) if of_a_result else None
            if etag and not caller.rows and await run_in_threadpool(_explains_patients, access):
                raise rows_are_needed()
            if etag and has_copy(request, etag):
                response = Response(status_code=304)
            else:
                async with backend.turns.take(await lane_of(self, action, request), caller.workspace):
                    response = await handle(request)
            if method == "GET" and not caller.rows:
                response = await run_in_threadpool(
                    veiled_response, self, response, backend.settings.smallest_count
                )
            if etag:
                response.headers["ETag"] = etag
            if action:
                named = [*request.path_params.values(), *access.touched]
                events = events_of(request, caller, action, named, job_id=access.job_id)
                await backend.audit.record(events, access.logged)
                backend.watchman.arrived += len(access.logged)
            return response

        return guarded


def _explains_patients(access: Access) -> bool:
    if kind_of(result_id := access.request.path_params["id"]) is not EXPLANATION:
        return False
    return access.loader.body(result_id, Explained).models[0].kind in ("contributions", "patient_curves")


def _etag(access: Access) -> str | None:
    """None if the result isn't there, which the route itself then says."""
    resource_id = access.request.path_params["id"]
    try:
        kind = kind_of(resource_id)
        name = access.names(kind, resource_id).current
    except (KeyError, NotFoundError):
        return None
    if not (path := access.request.scope["route"].path).startswith(kind.path):
        return None
    quoted = access.names_behind(resource_id) if path.endswith(("/report", "/findings")) else ()
    return etag_of(access.request, result_state(resource_id, name), quoted)


def guarded_router(path: str, tag: str) -> APIRouter:
    return APIRouter(prefix=path, tags=[tag], route_class=GuardedRoute)


def _action(route: APIRoute, method: str) -> AuditAction | None:
    usual: dict[str, AuditAction] = {"GET": "read" if route.param_convertors else "list", "DELETE": "delete"}
    return _DECLARED.get(route.endpoint, usual.get(method, "create"))
