from typing import Literal

from fastapi import APIRouter, Request

from plurisk.core.values import Result
from plurisk.store.tables import SCHEMA_VERSION
from plurisk_api.problems import Refusal

router = APIRouter(prefix="/health", tags=["Operations"])


class Health(Result):
    status: Literal["ok"] = "ok"


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/ready", responses={503: {"description": "The database is unreachable, or not migrated."}})
def ready(request: Request) -> Health:
    """The database answers, with this release's schema. A broker that is down only delays jobs."""
    if request.app.state.backend.database.schema_version() != SCHEMA_VERSION:
        raise Refusal("unavailable", "The database's schema is not this release's. Run `plurisk migrate`.")
    return Health()
