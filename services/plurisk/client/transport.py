"""Requests that are safe to send again, and are sent again when that may help."""

import time
import uuid
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote

import httpx
import tenacity
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from plurisk import __version__
from plurisk.client.errors import ClientError, ProblemError, UnreachableError
from plurisk.schemas.problems import Problem
from plurisk.schemas.resources import Listed, Page

Body = TypeVar("Body", bound=BaseModel)
Item = TypeVar("Item")
Ref = Listed | str
"""A resource, or its id."""

NULL = object()
"""In a request, a null that is sent, where None is left out."""

_PASSING = {429, 502, 503, 504}
_LONGEST_PAUSE = 300
_LOOPBACK = {"127.0.0.1", "localhost", "::1"}
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.25)


class Transport:
    def __init__(self, url: str, api_key: str, timeout: float, retries: int, workspace: str = "") -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo:
            raise ClientError("The service's URL (PLURISK_URL) must look like https://host:port.")
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise ClientError("Give an API key, as one line of ASCII, in PLURISK_API_KEY.")
        self.url, self.timeout, self._retries = str(base), timeout, retries
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {api_key}", "User-Agent": f"plurisk/{__version__}"}
            | ({"Plurisk-Workspace": workspace} if workspace else {}),
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            # Patients' data for a service on this machine must not go by way of HTTP_PROXY.
            trust_env=base.host not in _LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, body: type[Body], **query: Any) -> Body:
        return parsed(self.send("GET", path, query=query), body)

    def pages(self, path: str, item: type[Item], **query: Any) -> Iterator[Item]:
        """The items of a list, through all of its pages."""
        body: Any = Page.__class_getitem__(item)
        while True:
            page = self.get(path, body, **query)
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        json: Mapping[str, Any] | None = None,
        file: BinaryIO | None = None,
        accept: str = "application/json",
        idempotency_key: str | None = None,
        conditions: Mapping[str, str | None] | None = None,
    ) -> httpx.Response:
        """A successful answer. Whatever in `query`, `json` or `conditions` is None is left out."""
        headers, content = {"Accept": accept, **_given(conditions or {})}, None
        if method == "POST":
            headers["Idempotency-Key"] = idempotency_key or str(uuid.uuid4())
            headers["Content-Type"] = "application/octet-stream" if file else "application/json"
        if json is not None:
            content = to_json(_given(json), by_alias=True, fallback=_plain)
        params, attempts = _given(query or {}), 0

        def attempt() -> httpx.Response:
            nonlocal attempts
            attempts += 1
            if file:
                file.seek(0)
            return self._http.request(method, path, params=params, headers=headers, content=file or content)

        try:
            response: httpx.Response = self._retrying()(attempt)
        except httpx.RequestError as error:
            reason = str(error).rstrip(".") or type(error).__name__
            raise UnreachableError(f"The service at {self.url} doesn't answer: {reason}.") from error
        # An earlier attempt may have deleted it, and only its answer been lost.
        if response.is_success or (method == "DELETE" and attempts > 1 and response.status_code == 404):
            return response
        raise ProblemError(_problem(response), response.headers.get("x-request-id"))

    def _retrying(self) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing_error) | tenacity.retry_if_result(_is_passing),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=_pause,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )


def id_of(ref: Ref) -> str:
    return ref if isinstance(ref, str) else ref.id


def path_of(collection: str, ref: Ref, *rest: str) -> str:
    # Servers decode %2F before they route, so quoting alone wouldn't keep these to one segment.
    if "/" in (resource_id := id_of(ref)) or not resource_id.strip("."):
        raise ClientError(f"{resource_id!r} is not an id.")
    return "/".join([collection, quote(resource_id, safe=""), *rest])


def parsed(response: httpx.Response, body: type[Body]) -> Body:
    """Fields that a newer service adds are passed over, also in the requests that results echo."""
    try:
        return body.model_validate_json(response.content, extra="ignore")
    except ValidationError:
        raise ClientError(
            f"The answer from {response.url} is not a {body.__name__}. "
            "Check that PLURISK_URL leads to plurisk, and that this client is no older than the service."
        ) from None


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: None if value is NULL else value for name, value in fields.items() if value is not None}


def _plain(value: Any) -> Any:
    """numpy's numbers and arrays, and pandas' indexes."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"A {type(value).__name__} can't be sent as JSON.")
    return value.tolist()


def _is_passing_error(error: BaseException) -> bool:
    return isinstance(error, httpx.TransportError) and not isinstance(error, httpx.LocalProtocolError)


def _is_passing(response: httpx.Response) -> bool:
    return response.status_code in _PASSING and (_retry_after(response) or 0) <= _LONGEST_PAUSE


def _pause(state: tenacity.RetryCallState) -> float:
    asked = _retry_after(state.outcome.result()) if state.outcome and not state.outcome.failed else None
    return _BACKOFF(state) if asked is None else asked


def _retry_after(response: httpx.Response) -> float | None:
    """The header holds seconds or a date."""
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    date = parsedate_tz(text)
    return max(mktime_tz(date) - time.time(), 0) if date else None


def _problem(response: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(response.content)
    except ValidationError:
        status, title = response.status_code, response.reason_phrase
        detail = f"{response.url.host} answered {status} {title}, which is no answer of plurisk's own."
        return Problem(type="about:blank", title=title, status=status, detail=detail, errors=[])
