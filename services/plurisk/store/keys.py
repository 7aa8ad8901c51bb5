"""API keys. Only a key's SHA-256 is kept: with 256 random bits, a slow hash would add nothing."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from plurisk.core.errors import InputError, NotFoundError
from plurisk.store.database import Now
from plurisk.store.ids import new_id
from plurisk.store.tables import KeyRow

Role = Literal["read", "write"]

DEFAULT_WORKSPACE = "default"
# An API process trusts a key for this long before it asks the database again.
TRUST_SECONDS = 1.0


@dataclass(frozen=True)
class Caller:
    key_id: str
    workspace: str
    role: str


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def create(session: Session, workspace: str, role: Role, label: str | None = None) -> tuple[str, str]:
    """The new key's id, and the key, which can't be shown again."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", workspace):
        raise InputError("A workspace's name has 1 to 64 letters, digits, dots, dashes or underscores.")
    key_id, key = new_id("key"), f"plk_{secrets.token_urlsafe(32)}"
    session.add(
        KeyRow(id=key_id, workspace=workspace, role=role, label=label, sha256=digest(key), created_at=Now())
    )
    return key_id, key


def find(session: Session, sha256: str) -> Caller | None:
    row = session.scalar(select(KeyRow).where(KeyRow.sha256 == sha256, KeyRow.revoked_at.is_(None)))
    return Caller(row.id, row.workspace, row.role) if row else None


def listed(session: Session, workspace: str | None = None) -> Sequence[KeyRow]:
    only = [] if workspace is None else [KeyRow.workspace == workspace]
    return session.scalars(select(KeyRow).where(*only).order_by(KeyRow.id)).all()


def revoke(session: Session, id_or_key: str) -> str:
    named = (KeyRow.id == id_or_key) | (KeyRow.sha256 == digest(id_or_key))
    revoked = update(KeyRow).where(named).values(revoked_at=func.coalesce(KeyRow.revoked_at, Now()))
    key_id = session.scalar(revoked.returning(KeyRow.id))
    if key_id is None:
        raise NotFoundError("There is no such key. `plurisk keys list` shows their ids.")
    return key_id
