"""Keys, and what was done with them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from plurisk.core.values import Result

Role = Literal["predict", "read", "write"]
AuditAction = Literal["upload", "create", "list", "read", "predict", "cancel", "delete", "sign_in", "refused"]


class AuditEvent(Result):
    id: str
    created_at: datetime
    key_id: str = Field(
        description="Who: a key's id, `environment` for PLURISK_API_KEY, `person:` and the provider's id of "
        "someone who signed in, or `unknown`."
    )
    person: str | None = Field(None, description="The name of someone who signed in.")
    action: AuditAction
    route: str
    resource_id: str | None
    job_id: str | None = Field(description="The job that was started. It names its result.")
    request_id: str
    status: int | None = Field(None, description="Of a refusal: 401 or 403.")
    refusals: int | None = Field(
        None, description="Of a refusal: this caller's within ten minutes, recorded or not."
    )


class KeyInUse(Result):
    id: str = Field(description="As in the audit log: a key's id, or `environment` for PLURISK_API_KEY.")
    workspace: str
    role: Role
    rows: bool = Field(True, description="It may see single patients, and small counts.")
    person: str | None = None
    max_upload_bytes: int
