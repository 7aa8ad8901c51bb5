"""The workbench at /. `make workbench` builds the files beside this one, from the folder `workbench`."""

import gzip
from functools import cache
from importlib.resources import files

from fastapi import FastAPI, Response
from starlette.exceptions import HTTPException

from plurisk.reports.rendering import chart_libraries, chart_script

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"}
_TYPES = {
    "app.js": "text/javascript",
    "app.css": "text/css",
    "charts.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@cache
def _content(name: str) -> bytes:
    if name == "charts.js":
        return gzip.decompress(chart_libraries()) + f"\n;{chart_script()}".encode()
    return (files(__package__) / name).read_bytes()


def serve_workbench(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    def workbench() -> Response:
        return Response(_content("index.html"), media_type="text/html", headers=_HEADERS)

    @app.get("/workbench/{name}", include_in_schema=False)
    def workbench_file(name: str) -> Response:
        if name not in _TYPES:
            raise HTTPException(404)
        return Response(_content(name), media_type=_TYPES[name], headers=_HEADERS)
