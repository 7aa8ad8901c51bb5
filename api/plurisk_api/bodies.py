"""Reading request bodies within their limits."""

from collections.abc import AsyncGenerator
from typing import Any

import orjson
from fastapi import Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from plurisk.core.errors import LimitError
from plurisk.core.limits import Limit, Limits
from plurisk.core.untrusted_json import bulk_of, validated
from plurisk_api.problems import Invalid, Refusal

_SMALL_BYTES = 2**13
_VALUES = "values in a JSON request, where a text, a list or an object counts as several"


class BoundedRequest(Request):
    """A request that stops reading at a limit, and refuses a stated length above it before reading."""

    limit, what = Limit.JSON_BYTES, "bytes in a JSON request"

    def expect_upload(self) -> None:
        self.limit, self.what = Limit.UPLOAD_BYTES, "bytes in an upload"

    @property
    def _limits(self) -> Limits:
        return self.app.state.backend.settings

    def _enforce(self, limit: Limit, count: int, what: str) -> None:
        try:
            self._limits.enforce(limit, count, what)
        except LimitError as error:
            raise Refusal("too-large", error.detail) from None

    async def stream(self) -> AsyncGenerator[bytes, None]:
        self._enforce(self.limit, int(self.headers.get("content-length", 0)), self.what)
        size = 0
        async for chunk in super().stream():
            size += len(chunk)
            self._enforce(self.limit, size, self.what)
            yield chunk

    async def body(self) -> bytes:
        body = await super().body()
        if body and "json" not in self.headers.get("content-type", "json").lower():
            raise Refusal(
                "unsupported-media-type", "Send this body as JSON, with Content-Type: application/json."
            )
        return body

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            body = await self.body()
            large = len(body) > _SMALL_BYTES
            self._json = await run_in_threadpool(self._validated, body) if large else self._parsed(body)
        return self._json

    def _validated(self, body: bytes) -> Any:
        """FastAPI lets a model pass as it is. Itself, it would list a fault for every value."""
        given = self._parsed(body)
        cls = self.scope["route"].body_field.field_info.annotation
        try:
            return validated(cls, given, self._limits.max_json_values)
        except LimitError as error:
            raise Refusal(
                "too-large", f"{error.detail} An operator can raise PLURISK_MAX_JSON_VALUES."
            ) from None
        except ValidationError as error:
            faults = error.errors(include_url=False, include_context=False, include_input=False)
            raise Invalid([one | {"loc": ("body", *one["loc"])} for one in faults], given) from None

    def _parsed(self, body: bytes) -> Any:
        if len(body) > _SMALL_BYTES or body.count(b"{") + body.count(b"[") > self._limits.max_json_depth:
            bulk = bulk_of(body)
            self._enforce(Limit.JSON_DEPTH, bulk.depth, "levels of nesting in a JSON request")
            self._enforce(Limit.JSON_VALUES, bulk.values, _VALUES)
        try:
            return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            detail = f"The body is not JSON: {error.msg}, at {where}. JSON has no NaN: send null for missing."
            raise Refusal("malformed-request", detail) from None
