from typing import Literal

from fastapi import APIRouter, Request

from plurisk.core.values import Result
from plurisk.schemas.problems import Problem
from plurisk.store.tables import SCHEMA_VERSION
from plurisk_api.problems import MEDIA_TYPE, Refusal

router = APIRouter(prefix="/health", tags=["Operations"])


class Health(Result):
    status: Literal["ok"] = "ok"


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health()


_UNREADY = {
    "description": "The database is unreachable, or not migrated.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}},
}


@router.get("/ready", responses={503: _UNREADY})
def ready(request: Request) -> Health:
    """The database answers, with this release's schema. A broker that is down only delays jobs."""
    if request.app.state.backend.database.schema_version() != SCHEMA_VERSION:
        raise Refusal("unavailable", "The database's schema is not this release's. Run `plurisk migrate`.")
    return Health()
