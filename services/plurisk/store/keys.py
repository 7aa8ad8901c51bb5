"""API keys. Only a key's SHA-256 is kept: with 256 random bits, a slow hash would add nothing."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from plurisk.core.errors import InputError, NotFoundError
from plurisk.schemas.access import Role
from plurisk.schemas.aliases import ALIAS_NAME
from plurisk.settings import WORKSPACE_NAME
from plurisk.store.database import Now
from plurisk.store.ids import new_id
from plurisk.store.tables import KeyRow

DEFAULT_WORKSPACE = "default"
# An API process trusts a key for this long before it asks the database again.
TRUST_SECONDS = 1.0

_ROWS_ARE_FOR_READERS = "--rows is for a read key. A write key always sees rows, and a predict key never."


@dataclass(frozen=True)
class Caller:
    """A key or a `person`. `lapsed` says why a key that was once good no longer is."""

    key_id: str
    workspace: str
    role: str
    granted_rows: bool = False
    aliases: Sequence[str] = ()
    person: str | None = None
    lapsed: Literal["has been revoked", "has expired"] | None = None
    outcomes: bool = False

    @property
    def name(self) -> str:
        return self.person or self.key_id

    @property
    def rows(self) -> bool:
        """Whether it may see single patients."""
        return self.role == "write" or self.granted_rows


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def create(
    session: Session,
    workspace: str,
    role: Role,
    label: str | None = None,
    *,
    rows: bool = False,
    aliases: Sequence[str] = (),
    outcomes: bool = False,
    expires_at: float | None = None,
) -> tuple[str, str]:
    """The new key's id, and the key, which can't be shown again."""
    if not re.fullmatch(WORKSPACE_NAME, workspace):
        raise InputError("A workspace's name has 1 to 64 letters, digits, dots, dashes or underscores.")
    if (role == "predict") != bool(aliases):
        raise InputError("--role predict needs --alias, and no other role takes it.")
    if not all(re.fullmatch(ALIAS_NAME, name) for name in aliases):
        raise InputError("An alias's name has up to 100 letters, digits, dots, dashes or underscores.")
    if outcomes and role != "predict":
        raise InputError("--outcomes is for a predict key. A write key may always report them.")
    if rows and role != "read":
        raise InputError(_ROWS_ARE_FOR_READERS)
    key_id, key = new_id("key"), f"plk_{secrets.token_urlsafe(32)}"
    may = {
        "role": role,
        "rows": rows,
        "outcomes": outcomes,
        "aliases": " ".join(aliases),
        "expires_at": expires_at,
    }
    session.add(
        KeyRow(id=key_id, workspace=workspace, label=label, sha256=digest(key), created_at=Now(), **may)
    )
    return key_id, key


def find(session: Session, sha256: str) -> Caller | None:
    found = session.execute(select(KeyRow, Now()).where(KeyRow.sha256 == sha256)).first()
    return caller_of(*found) if found else None


def caller_of(row: KeyRow, now: float) -> Caller:
    caller = Caller(row.id, row.workspace, row.role, row.rows, row.aliases.split(), outcomes=row.outcomes)
    if row.revoked_at:
        return replace(caller, lapsed="has been revoked")
    return replace(caller, lapsed="has expired") if row.expires_at and row.expires_at <= now else caller


def note_use(session: Session, key_id: str) -> None:
    session.execute(update(KeyRow).where(KeyRow.id == key_id).values(used_at=Now()))


def listed(session: Session, workspace: str | None = None) -> Sequence[KeyRow]:
    only = [] if workspace is None else [KeyRow.workspace == workspace]
    return session.scalars(select(KeyRow).where(*only).order_by(KeyRow.id)).all()


def revoke(session: Session, id_or_key: str) -> str:
    row = _named(session, id_or_key)
    row.revoked_at = row.revoked_at or session.scalar(select(Now()))
    return row.id


def grant_rows(session: Session, id_or_key: str, rows: bool) -> str:
    if (row := _named(session, id_or_key)).role != "read":
        raise InputError(_ROWS_ARE_FOR_READERS)
    row.rows = rows
    return row.id


def _named(session: Session, id_or_key: str) -> KeyRow:
    row = session.scalar(
        select(KeyRow).where((KeyRow.id == id_or_key) | (KeyRow.sha256 == digest(id_or_key)))
    )
    if row is None:
        raise NotFoundError("There is no such key. `plurisk keys list` shows their ids.")
    return row
