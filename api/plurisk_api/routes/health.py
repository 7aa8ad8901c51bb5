import logging
import shutil
import tempfile
from typing import Literal

from fastapi import APIRouter, Request

from plurisk.core.values import Result
from plurisk.schemas.problems import Problem
from plurisk.store.room import DISK_FULL
from plurisk.store.tables import SCHEMA_VERSION
from plurisk_api.problems import MEDIA_TYPE, Refusal

log = logging.getLogger(__name__)

_FEWEST_TEMPORARY_BYTES = 2**20

router = APIRouter(prefix="/health", tags=["Operations"])


class Health(Result):
    status: Literal["ok"] = "ok"


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health()


_UNREADY = {
    "description": "The database is unreachable, not migrated, or out of room.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}},
}


@router.get("/ready", responses={503: _UNREADY})
def ready(request: Request) -> Health:
    """The database answers, with this release's schema and room to write. A lost broker only delays jobs."""
    database = request.app.state.backend.database
    if database.disk_is_full or shutil.disk_usage(tempfile.gettempdir()).free < _FEWEST_TEMPORARY_BYTES:
        log.warning("not ready, since the disk is full")
        raise Refusal("unavailable", DISK_FULL)
    if database.schema_version() != SCHEMA_VERSION:
        raise Refusal("unavailable", "The database's schema is not this release's. Run `plurisk migrate`.")
    return Health()
