"""Where small counts are hidden: in what a report is drawn from, and in all that a key without rows gets."""

from typing import Any, cast

from fastapi import Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from plurisk.findings.disclosure import veiled
from plurisk.store.loader import Loader


class _VeiledLoader:
    """Whatever it leaves to the loader is built from whole results, so the cache holds no veiled one."""

    def __init__(self, loader: Loader, fewest: int) -> None:
        self._loader, self._fewest = loader, fewest

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._loader, name)
        if name not in ("parsed", "body", "model_bodies", "appraisal"):
            return own
        return lambda *arguments: veiled(own(*arguments), self._fewest)


def veiled_loader(loader: Loader, fewest: int) -> Loader:
    return cast(Loader, _VeiledLoader(loader, fewest))


def veiled_response(route: APIRoute, response: Response, fewest: int) -> Response:
    model = route.response_model
    is_data = response.status_code == 200 and response.media_type == "application/json"
    if not (is_data and isinstance(model, type) and issubclass(model, BaseModel)):
        return response
    whole = model.model_validate_json(bytes(response.body))
    if (shown := veiled(whole, fewest)) is not whole:
        response.body = shown.model_dump_json().encode()
        response.headers["Content-Length"] = str(len(response.body))
    return response
