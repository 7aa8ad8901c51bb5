"""Sign-ins to the workbench, and the links that lead to one. As with keys, only hashes are kept."""

import json
import secrets
from dataclasses import asdict

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from plurisk.store.database import Now
from plurisk.store.keys import Caller, digest
from plurisk.store.tables import SessionRow

PREFIX = "pls_"
LINK_SECONDS = 300


def make_link(session: Session, key: str) -> str:
    return _add(session, LINK_SECONDS, link=True, key_sha256=digest(key))


def follow_link(session: Session, link: str, seconds: float) -> str | None:
    """A session in the link's place, unless that is used or old."""
    live = SessionRow.sha256 == digest(link), SessionRow.link, SessionRow.expires_at > Now()
    key_sha256 = session.scalar(delete(SessionRow).where(*live).returning(SessionRow.key_sha256))
    return key_sha256 and _add(session, seconds, link=False, key_sha256=key_sha256)


def sign_in(session: Session, person: Caller, seconds: float) -> str:
    return _add(session, seconds, link=False, caller=json.dumps(asdict(person)))


def find(session: Session, sha256: str) -> Caller | str | None:
    """The person, or the hash of the key that the session stands for."""
    live = SessionRow.sha256 == sha256, ~SessionRow.link, SessionRow.expires_at > Now()
    if (row := session.scalar(select(SessionRow).where(*live))) is None:
        return None
    return Caller(**json.loads(row.caller)) if row.caller else row.key_sha256


def sign_out(session: Session, tokens: list[str]) -> None:
    session.execute(delete(SessionRow).where(SessionRow.sha256.in_(map(digest, tokens))))


def _add(session: Session, seconds: float, **fields: object) -> str:
    session.execute(delete(SessionRow).where(SessionRow.expires_at <= Now()))
    token = PREFIX + secrets.token_urlsafe(32)
    session.add(SessionRow(sha256=digest(token), expires_at=Now() + seconds, **fields))
    return token
