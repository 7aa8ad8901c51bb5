"""Keys, and what was done with them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from plurisk.core.values import Result

AuditAction = Literal["upload", "create", "list", "read", "predict", "cancel", "delete"]


class AuditEvent(Result):
    id: str
    created_at: datetime
    key_id: str = Field(description="Who: a key's id, or `environment` for PLURISK_API_KEY.")
    action: AuditAction
    route: str
    resource_id: str | None
    job_id: str | None = Field(description="The job that was started. It names its result.")
    request_id: str


class KeyInUse(Result):
    id: str = Field(description="As in the audit log: a key's id, or `environment` for PLURISK_API_KEY.")
    workspace: str
    role: Literal["read", "write"]
    max_upload_bytes: int
