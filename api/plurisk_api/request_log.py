"""One log record for each request, under an id that its answer and its job also carry."""

import logging
import re
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plurisk.logs import log_context
from plurisk.schemas.problems import problem
from plurisk.store.ids import new_id
from plurisk_api.problems import respond

log = logging.getLogger(__name__)

_PLAIN_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_CLIENT_LEFT = 499


class RequestLog:
    """It logs the route's pattern and not the URL, since a file's name may be a patient's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _PLAIN_ID.fullmatch(given) else new_id("req")
        state = scope.setdefault("state", {})
        state["id"], status, start = request_id, None, time.perf_counter()

        async def tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", request_id.encode())]
            await send(message)

        with log_context(request_id=request_id):
            try:
                await self._app(scope, receive, tagged)
            except ClientDisconnect:
                status = _CLIENT_LEFT
            except Exception:
                log.exception("request failed")
                if status is None:
                    detail = (
                        f"The service failed. Its log has the details, under the request id {request_id}."
                    )
                    await respond(problem("internal", detail))(scope, receive, tagged)
            fields = {
                "method": scope["method"],
                "route": getattr(scope.get("route"), "path", None),
                "status": status,
                "ms": round(1000 * (time.perf_counter() - start), 1),
            }
            if access := state.pop("access", None):
                fields |= {"key_id": access.caller.key_id, "job_id": access.job_id}
            log.info("request", extra={"fields": fields})
        return None
