"""An alias's logged rows, and their tallies."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, bindparam, delete, func, insert, select, text, tuple_, update
from sqlalchemy.orm import Session

from plurisk.core.monitoring.baseline import Baseline
from plurisk.core.monitoring.tallies import REPEATS, VOLUME, Tally
from plurisk.store.database import Now, insert_into
from plurisk.store.tables import AliasRow, BaselineRow, LogRow, TallyRow

Entry = Row[Any]
# A day, and the shadow's id or nothing.
Slot = tuple[int, str]

DAY = 86400
APPEND = insert(LogRow).values(logged_at=Now(), state="new")
# Spelled out, since an index with a condition serves no bound value.
NEW = text("state = 'new'")

_SET = update(LogRow).where(LogRow.id == bindparam("row_id"))


@dataclass(frozen=True)
class Log:
    workspace: str
    alias: str

    @property
    def own(self) -> ColumnElement[bool]:
        return (LogRow.workspace == self.workspace) & (LogRow.alias == self.alias)

    @property
    def _tallies(self) -> ColumnElement[bool]:
        return (TallyRow.workspace == self.workspace) & (TallyRow.alias == self.alias)

    def lock(self, session: Session) -> bool:
        """Before any change to its tallied rows. False if the alias is gone."""
        own = update(AliasRow).where(AliasRow.workspace == self.workspace, AliasRow.name == self.alias)
        return bool(session.connection().execute(own.values(changes=AliasRow.changes + 1)).rowcount)

    def entries(
        self, session: Session, *only: Any, order: Sequence[Any] = (), limit: int | None = None
    ) -> Sequence[Entry]:
        query = select(LogRow.__table__).where(self.own, *only).order_by(*order).limit(limit)
        return session.connection().execute(query).all()

    def pending(self, session: Session) -> int:
        return session.execute(select(func.count()).select_from(LogRow).where(self.own, NEW)).scalar_one()

    def target_ids(self, session: Session) -> Sequence[str]:
        return session.scalars(select(TallyRow.target_id).where(self._tallies).distinct()).all()

    def tallies(
        self, session: Session, target_id: str, baseline: Baseline, *only: ColumnElement[bool]
    ) -> tuple[list[Slot], Tally]:
        query = select(TallyRow.day, TallyRow.shadow_id, TallyRow.data).order_by(TallyRow.day)
        rows = session.execute(query.where(self._tallies, TallyRow.target_id == target_id, *only)).all()
        tally = Tally.empty(baseline, len(rows))
        for flat, row in zip(tally.flat, rows, strict=True):
            flat[:] = np.frombuffer(zlib.decompress(row.data), "<f8")
        return [(row.day, row.shadow_id) for row in rows], tally

    def add(self, session: Session, target_id: str, slots: Sequence[Slot], change: Tally) -> None:
        """A day that is left without rows goes, and with it whatever rounding left of them."""
        sums = dict(zip(slots, change.flat, strict=True))
        days = TallyRow.day.in_({day for day, _ in slots})
        stored, tally = self.tallies(session, target_id, change.baseline, days)
        for slot, flat in zip(stored, tally.flat, strict=True):
            sums[slot] = sums[slot] + flat if slot in sums else flat
        own = {"workspace": self.workspace, "alias": self.alias, "target_id": target_id}
        rows = [
            own | {"day": day, "shadow_id": shadow_id, "data": zlib.compress(flat.astype("<f8").tobytes(), 1)}
            for (day, shadow_id), flat in sums.items()
            if Tally(flat, change.baseline).totals[[VOLUME, REPEATS]].any()
        ]
        session.connection().execute(
            delete(TallyRow).where(self._tallies, TallyRow.target_id == target_id, days)
        )
        if rows:
            session.connection().execute(insert(TallyRow), rows)

    def drop(self, session: Session) -> int:
        session.connection().execute(delete(TallyRow).where(self._tallies))
        return session.connection().execute(delete(LogRow).where(self.own)).rowcount


def after(at: float, row_id: int) -> ColumnElement[bool]:
    """In the order of time."""
    return tuple_(LogRow.at, LogRow.id) > (at, row_id)


def change(session: Session, rows: Iterable[dict[str, Any]]) -> None:
    """Each has a `row_id`, and the same columns."""
    if rows := list(rows):
        session.connection().execute(_SET, rows)


def with_new_rows(session: Session) -> list[Log]:
    return [
        Log(*row) for row in session.execute(select(LogRow.workspace, LogRow.alias).where(NEW).distinct())
    ]


def stored_baseline(session: Session, target_id: str) -> Baseline | None:
    data = session.scalar(select(BaselineRow.data).where(BaselineRow.target_id == target_id))
    return None if data is None else Baseline.model_validate_json(data)


def store_baseline(session: Session, target_id: str, baseline: Baseline) -> None:
    row = insert_into(session, BaselineRow).values(target_id=target_id, data=baseline.model_dump_json())
    session.execute(row.on_conflict_do_nothing())
