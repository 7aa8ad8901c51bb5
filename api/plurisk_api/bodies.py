"""Reading request bodies within their limits."""

from collections.abc import AsyncGenerator
from typing import Any

import numpy as np
import orjson
from fastapi import Request

from plurisk.core.errors import LimitError
from plurisk.core.limits import Limit, Limits
from plurisk_api.problems import Refusal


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
            if body.count(b"{") + body.count(b"[") > self._limits.max_json_depth:
                self._enforce(Limit.JSON_DEPTH, _depth(body), "levels of nesting in a JSON request")
            try:
                self._json = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
            except orjson.JSONDecodeError as error:
                where = f"line {error.lineno}, column {error.colno}"
                detail = (
                    f"The body is not JSON: {error.msg}, at {where}. JSON has no NaN: send null for missing."
                )
                raise Refusal("malformed-request", detail) from None
        return self._json


def _depth(body: bytes) -> int:
    """How deeply brackets nest outside strings. It is asked before parsing, which would recurse that far."""
    outside = b"".join(body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    marks = np.frombuffer(outside, np.uint8)
    steps = np.isin(marks, list(b"[{")).astype(np.int8) - np.isin(marks, list(b"]}"))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
