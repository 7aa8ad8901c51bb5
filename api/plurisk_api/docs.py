"""The interactive docs at /docs. The service serves all their files, so they work with no network."""

from importlib.resources import files

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

INTRODUCTION = """\
Press **Authorize** and give your key. Then upload the example cohort with `POST /v1/datasets`.

A request that starts work answers 202 with a job. Fetch `GET /v1/jobs/{id}?wait=30` until it has ended, \
and its `result_id` names what it made. Put such ids in place of the examples' `ds_1`, `mdl_1` and `set_1`.

plurisk is analysis software, not a certified medical device.
"""

_POLICY = "default-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'none'"


def serve_docs(app: FastAPI) -> None:
    app.mount("/docs/static", StaticFiles(packages=[("fastapi_offline", "static")]))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        page = (files(__package__) / "docs.html").read_text(encoding="utf-8")
        return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})
