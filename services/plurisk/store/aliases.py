"""Names that predict, so that a caller needn't change when its model does."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plurisk.core.errors import ConflictError, InputError, NotFoundError, quoted
from plurisk.schemas.aliases import Alias, AliasMove, AliasSummary
from plurisk.schemas.kinds import MODEL, RASHOMON_SET, STUDY, Kind
from plurisk.store import resources
from plurisk.store.database import Now
from plurisk.store.tables import AliasMoveRow, AliasRow

_MOST_SHOWN = 1000


def kind_of_target(target_id: str) -> Kind:
    for kind in (MODEL, RASHOMON_SET, STUDY):
        if target_id.startswith(f"{kind.prefix}_"):
            return kind
    raise InputError("An alias points at the id of a model, a Rashomon set or a study.", "/target_id")


def target_of(session: Session, workspace: str, name: str) -> str:
    query = select(AliasRow.target_id).where(AliasRow.workspace == workspace, AliasRow.name == name)
    if (target_id := session.scalar(query)) is None:
        raise _unknown(name)
    return target_id


def get(session: Session, workspace: str, name: str) -> Alias:
    """From the history alone, which is one statement and so can't straddle a move."""
    query = select(AliasMoveRow).where(AliasMoveRow.workspace == workspace, AliasMoveRow.name == name)
    rows = session.scalars(query.order_by(AliasMoveRow.position.desc()).limit(_MOST_SHOWN))
    history = [AliasMove.model_validate(row, from_attributes=True) for row in rows]
    if not history or history[0].target_id is None:
        raise _unknown(name)
    return Alias(name=name, target_id=history[0].target_id, moved_at=history[0].moved_at, history=history)


def page(
    session: Session, workspace: str, limit: int, after: str | None
) -> tuple[list[AliasSummary], str | None]:
    query = select(AliasRow).where(AliasRow.workspace == workspace, AliasRow.name > (after or ""))
    rows = session.scalars(query.order_by(AliasRow.name).limit(limit + 1)).all()
    items = [AliasSummary.model_validate(row, from_attributes=True) for row in rows[:limit]]
    return items, items[-1].name if len(rows) > limit else None


def move(session: Session, workspace: str, name: str, target_id: str | None, key_id: str) -> str | None:
    """Point the alias at a target, or with None delete it. Returns the target that it had."""
    resources.lock_workspace(session, workspace)
    row, now = session.get(AliasRow, (workspace, name)), session.execute(select(Now())).scalar_one()
    before = row.target_id if row else None
    if target_id is None:
        if row is None:
            raise _unknown(name)
        session.delete(row)
    elif target_id == before:
        return before
    else:
        resources.require(session.connection(), workspace, kind_of_target(target_id), target_id, "/target_id")
        session.merge(AliasRow(workspace=workspace, name=name, target_id=target_id, moved_at=now))
    moves = select(func.count()).where(AliasMoveRow.workspace == workspace, AliasMoveRow.name == name)
    where = {"workspace": workspace, "name": name, "position": session.scalar(moves)}
    session.add(AliasMoveRow(**where, target_id=target_id, key_id=key_id, moved_at=now))
    session.flush()
    return before


def serving(session: Session, target_ids: Sequence[str]) -> list[str]:
    query = select(AliasRow.name).where(AliasRow.target_id.in_(target_ids)).order_by(AliasRow.name)
    return list(session.scalars(query))


def protect(session: Session, doomed: Sequence[str]) -> None:
    """Refuse to delete what an alias serves. The caller holds the workspace's lock."""
    if names := serving(session, doomed):
        raise ConflictError(
            f"This, or something made from it, is served as the alias {quoted(names, 5)}. Move or delete the "
            "alias first: even ?cascade=true leaves it alone."
        )


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"This workspace has no alias '{name}'.")
