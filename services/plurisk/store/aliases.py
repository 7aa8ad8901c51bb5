"""Names that predict, so that a caller needn't change when its model does."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select
from sqlalchemy.orm import Session

from plurisk.core.errors import ConflictError, InputError, NotFoundError, quoted
from plurisk.schemas.aliases import Alias, AliasMove, AliasSummary
from plurisk.schemas.kinds import MODEL, RASHOMON_SET, STUDY, Kind
from plurisk.store import resources
from plurisk.store.database import Now
from plurisk.store.tables import AliasMoveRow, AliasRow

_MOST_SHOWN = 1000
_PRESENT = select(AliasRow.__table__).where(
    AliasRow.workspace == bindparam("workspace"), AliasRow.name == bindparam("name")
)


def kind_of_target(target_id: str, pointer: str = "/target_id") -> Kind:
    for kind in (MODEL, RASHOMON_SET, STUDY):
        if target_id.startswith(f"{kind.prefix}_"):
            return kind
    raise InputError("An alias points at the id of a model, a Rashomon set or a study.", pointer)


def present(connection: Connection, workspace: str, name: str) -> Row[Any]:
    """The columns of its `AliasRow`. Every prediction waits on this."""
    if (row := connection.execute(_PRESENT, {"workspace": workspace, "name": name}).first()) is None:
        raise unknown(name)
    return row


@dataclass(frozen=True)
class Watching:
    log: bool = False
    shadow_id: str | None = None
    shadow_columns: Sequence[str] = field(default=(), compare=False)


@dataclass(frozen=True)
class History:
    """A name's latest `moves`, the newest first. A name that was never used has none."""

    name: str
    moves: Sequence[AliasMoveRow]

    @property
    def count(self) -> int:
        return self.moves[0].position + 1 if self.moves else 0

    @property
    def target_id(self) -> str | None:
        return self.moves[0].target_id if self.moves else None

    @property
    def watching(self) -> Watching:
        return Watching(self.moves[0].log, self.moves[0].shadow_id) if self.moves else Watching()

    @property
    def etag(self) -> str | None:
        return _summary(self.moves[0])["etag"] if self.target_id else None

    @property
    def previous_target_id(self) -> str | None:
        """Of the last move but one among those that stand. Each undo cancels one."""
        passed = 1
        for one, before in zip_longest(self.moves, self.moves[1:]):
            if before and before.target_id == one.target_id:
                continue  # only its log or its shadow changed
            if not (one.undo or passed):
                return one.target_id
            passed += 1 if one.undo else -1
        return None

    def shown(self) -> Alias:
        if self.target_id is None:
            raise unknown(self.name)
        moves = [
            AliasMove.model_validate(vars(one) | {"forced_past": one.forced_past.split()})
            for one in self.moves
        ]
        return Alias(**_summary(self.moves[0]), previous_target_id=self.previous_target_id, history=moves)


def history(session: Session, workspace: str, name: str) -> History:
    """One statement, which can't straddle a move."""
    query = select(AliasMoveRow).where(AliasMoveRow.workspace == workspace, AliasMoveRow.name == name)
    return History(
        name, session.scalars(query.order_by(AliasMoveRow.position.desc()).limit(_MOST_SHOWN)).all()
    )


def _summary(row: AliasRow | AliasMoveRow) -> dict[str, Any]:
    state = {"name": row.name, "target_id": row.target_id, "moved_at": row.moved_at}
    etag = f'"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"'
    return state | {"etag": etag, "log": row.log, "shadow_id": row.shadow_id}


def page(
    session: Session, workspace: str, limit: int, after: str | None
) -> tuple[list[AliasSummary], str | None]:
    query = select(AliasRow).where(AliasRow.workspace == workspace, AliasRow.name > (after or ""))
    rows = session.scalars(query.order_by(AliasRow.name).limit(limit + 1)).all()
    items = [AliasSummary(**_summary(row)) for row in rows[:limit]]
    return items, items[-1].name if len(rows) > limit else None


def move(
    session: Session,
    workspace: str,
    seen: History,
    target_id: str | None,
    key_id: str,
    reason: str | None = None,
    forced_past: Sequence[str] = (),
    undo: bool = False,
    watching: Watching = Watching(),
) -> History | None:
    """Point the alias at a target, or with None delete it. Nothing is done if it moved after `seen`."""
    resources.lock_workspace(session, workspace)
    where = {"workspace": workspace, "name": seen.name}
    if session.get(AliasMoveRow, where | {"position": seen.count}):
        return None
    now = session.execute(select(Now())).scalar_one()
    watched = {"log": watching.log, "shadow_id": watching.shadow_id}
    if shadow_id := watching.shadow_id:
        resources.require(session.connection(), workspace, kind_of_target(shadow_id), shadow_id, "/shadow_id")
    if target_id is None:
        session.delete(session.get_one(AliasRow, where))
    else:
        resources.require(session.connection(), workspace, kind_of_target(target_id), target_id, "/target_id")
        columns = json.dumps([*watching.shadow_columns])
        session.merge(AliasRow(**where, **watched, shadow_columns=columns, target_id=target_id, moved_at=now))
    why = {"reason": reason, "forced_past": " ".join(dict.fromkeys(forced_past)), "undo": undo} | watched
    session.add(
        AliasMoveRow(**where, **why, position=seen.count, target_id=target_id, key_id=key_id, moved_at=now)
    )
    return history(session, workspace, seen.name)


def serving(session: Session, target_ids: Sequence[str]) -> list[str]:
    using = AliasRow.target_id.in_(target_ids) | AliasRow.shadow_id.in_(target_ids)
    return list(session.scalars(select(AliasRow.name).where(using).order_by(AliasRow.name)))


def protect(session: Session, doomed: Sequence[str]) -> None:
    """Refuse to delete what an alias serves. The caller holds the workspace's lock."""
    if names := serving(session, doomed):
        raise ConflictError(
            f"This, or something made from it, is served as the alias {quoted(names, 5)}, or is its shadow. "
            "Move or delete the alias first: even ?cascade=true leaves it alone."
        )


def unknown(name: str) -> NotFoundError:
    return NotFoundError(f"This workspace has no alias '{name}'.")
