from typing import Literal

from pydantic import Field

from plurisk.core.values import Result


class KeyInUse(Result):
    id: str = Field(description="As in the audit log: a key's id, or `environment` for PLURISK_API_KEY.")
    workspace: str
    role: Literal["read", "write"]
    max_upload_bytes: int
