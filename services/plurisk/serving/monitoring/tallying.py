"""Keeping a log's tallies in step with its rows, as those arrive, get outcomes and are erased."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import orjson
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.outcome.kinds import Binary, occurring
from plurisk.core.errors import InputError, NotFoundError
from plurisk.core.models.model import Model
from plurisk.core.monitoring.baseline import Baseline
from plurisk.core.monitoring.tallies import Cases, Tally
from plurisk.core.values import Floats, Ints, finite
from plurisk.schemas.models import FittedModel
from plurisk.serving.explanation import reference_rows
from plurisk.serving.targets import served
from plurisk.store import prediction_log
from plurisk.store.database import OUTAGE, Now
from plurisk.store.loader import Loader
from plurisk.store.prediction_log import DAY, NEW, Entry, Log, stored_baseline
from plurisk.store.tables import LogRow

logger = logging.getLogger(__name__)

T = TypeVar("T")
Logged = dict[str, Any]

# Few enough that a transaction holds no answer up for long.
AT_ONCE = 1000

_TALLYING = threading.Lock()


def baseline_of(loader: Loader, target_id: str) -> Baseline:
    """It is made when first asked for, so ask outside any transaction."""
    with loader.database.read() as session:
        if stored := stored_baseline(session, target_id):
            return stored
    target = served(loader, target_id)
    model, body = target.model, loader.body(target.model_id, FittedModel)
    levels: Sequence[str] = ()
    if isinstance(outcome := model.question.outcome, Binary):
        _, levels = occurring(*loader.table(body.dataset_id).codes(outcome.column))
    sample = reference_rows(loader, body, typical=True)
    matrix = read_rows(sample.rows(0, sample.row_count), model.features, model.conventions).matrix
    made = Baseline.of(model, matrix, loader.appraisal(body.id), levels)
    with loader.database.write() as session:
        prediction_log.store_baseline(session, target_id, made)
        return stored_baseline(session, target_id) or made


def in_parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE))


def grouped(rows: Iterable[Logged], key: Callable[[Logged], T]) -> dict[T, list[Logged]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def opened(entries: Iterable[Entry]) -> list[Logged]:
    return [one._asdict() for one in entries]


def matrix_of(model: Model, rows: Sequence[Logged]) -> Floats:
    return read_rows(
        [orjson.loads(one["features"]) for one in rows], model.features, model.conventions
    ).matrix


def cases_of(baseline: Baseline, rows: Sequence[Logged]) -> Cases:
    value, shadow, time = (
        np.array([one[name] for one in rows], float) for name in ("value", "shadow_value", "time")
    )
    meaning = np.array([baseline.meaning(one["outcome"]) for one in rows], float)
    return Cases(value, shadow, np.where(np.isnan(time) & bool(baseline.horizon), np.nan, meaning), time)


def retally(
    loader: Loader,
    session: Session,
    log: Log,
    added: Sequence[Logged] = (),
    removed: Sequence[Logged] = (),
    outcomes_only: bool = False,
) -> None:
    """The caller holds the log's lock. A deleted target has taken its tallies along."""
    signed = [one | {"sign": sign} for sign, rows in ((1, added), (-1, removed)) for one in rows]
    tallied = (one for one in signed if one["state"] in ("counted", "repeat"))
    for target_id, own in grouped(tallied, lambda one: one["target_id"]).items():
        if (baseline := stored_baseline(session, target_id)) is None:
            continue
        slots = {slot: k for k, slot in enumerate(dict.fromkeys(map(_slot, own)))}
        change = Tally.empty(baseline, len(slots))
        for (state, sign), rows in grouped(own, lambda one: (one["state"], one["sign"])).items():
            day: Ints = np.array([slots[_slot(one)] for one in rows])
            if state == "repeat":
                change.add_repeats(day, sign)
                continue
            change.add_outcomes(day, cases := cases_of(baseline, rows), sign)
            if not outcomes_only:
                change.add_rows(day, matrix_of(served(loader, target_id).model, rows), cases, sign)
        log.add(session, target_id, [*slots], change)


def _slot(row: Logged) -> tuple[int, str]:
    return int(row["at"] // DAY), row["shadow_id"]


def catch_up(loader: Loader, log: Log, seconds: float = math.inf) -> None:
    """Tally the new rows, for about so long."""
    deadline = time.monotonic() + seconds
    while _tally_some(loader, log) and time.monotonic() < deadline:
        pass


def catch_up_with_all(loader: Loader, seconds: float) -> bool:
    """Whether the time was enough. Aliases take turns, and one that fails stops no other."""
    deadline, done = time.monotonic() + seconds, set[Log]()
    while time.monotonic() < deadline:
        with loader.database.read() as session:
            logs = {*prediction_log.with_new_rows(session)} - done
        for log in logs:
            try:
                if not _tally_some(loader, log):
                    done.add(log)
            except OUTAGE:
                raise
            except Exception:
                logger.exception("tallying a log failed")
                done.add(log)
        if not logs:
            return True
    return False


def _tally_some(loader: Loader, log: Log) -> bool:
    """Whether there may be more. The slow part, which is the shadow's, comes before the lock."""
    with _TALLYING:
        with loader.database.read() as session:
            rows = opened(log.entries(session, NEW, order=[LogRow.id], limit=AT_ONCE))
        for (target_id, shadow_id), own in grouped(
            rows, lambda one: (one["target_id"], one["shadow_id"])
        ).items():
            _find_values(loader, target_id, shadow_id, own)
        if rows:
            with loader.database.write() as session:
                _count(loader, session, log, rows) if log.lock(session) else log.drop(session)
        return len(rows) == AT_ONCE


def _find_values(loader: Loader, target_id: str, shadow_id: str, rows: Sequence[Logged]) -> None:
    class_name = None
    with suppress(NotFoundError):
        class_name = baseline_of(loader, target_id).class_name
    for row in rows:
        answer = orjson.loads(row["answer"])
        value = answer.get("probabilities", {}).get(class_name, answer["value"])
        row["value"] = None if isinstance(value, str) else value
    if shadow_id and (answered := [one for one in rows if one["value"] is not None]):
        try:
            _shadow(loader, shadow_id, class_name, answered)
        except OUTAGE:
            raise
        except Exception:
            logger.warning("a shadow failed", exc_info=True)


def _shadow(loader: Loader, shadow_id: str, class_name: str | None, rows: Sequence[Logged]) -> None:
    """It answers as it would if it served, so not for a row that lacks one of its keys."""
    model = (shadow := served(loader, shadow_id)).model
    cells, readable = [orjson.loads(one["features"]) for one in rows], set()
    for keys, own in {tuple(own): own for own in cells}.items():
        with suppress(InputError):
            read_rows([own], model.features, model.conventions)
            readable.add(keys)
    whole = [k for k, own in enumerate(cells) if tuple(own) in readable]
    patients = read_rows([cells[k] for k in whole], model.features, model.conventions)
    screened, output = (
        shadow.forecaster.gate.screen(patients),
        model.classes.index(class_name) if class_name else 0,
    )
    if len(kept := np.flatnonzero(~screened.withheld)):
        for k, value in zip(kept, model.predict(screened.patients.matrix[kept])[:, output], strict=True):
            rows[whole[k]]["shadow_value"] = finite(value)


def _count(loader: Loader, session: Session, log: Log, found: Sequence[Logged]) -> None:
    """Of a reference's predictions the first counts, since a later one may know how things are going."""
    ids = LogRow.id.in_([one["id"] for one in found])
    query = select(LogRow.id, LogRow.logged_at, LogRow.state, LogRow.outcome, LogRow.time).where(ids)
    # Another process may have tallied a row meanwhile, or erased it and let a new one take its id.
    new = {(one.id, one.logged_at): one for one in session.connection().execute(query) if one.state == "new"}
    rows = [one for one in found if (one["id"], one["logged_at"]) in new]
    same = LogRow.reference.in_({one["reference"] for one in rows})
    earlier = session.execute(
        select(LogRow.reference, LogRow.value).where(log.own, same, LogRow.state == "counted")
    ).all()
    seen, answered = (
        {one.reference for one in earlier},
        {one.reference for one in earlier if one.value is not None},
    )
    for row in rows:
        reference, now = row["reference"], new[row["id"], row["logged_at"]]
        is_repeat = reference in (seen if row["value"] is None else answered)
        state = "aside" if row["features"] == b"null" else "repeat" if is_repeat else "counted"
        row.update(state=state, outcome=now.outcome, time=now.time)
        if state == "counted":
            seen.add(reference)
            answered.update([reference] * (row["value"] is not None))
    names = "state", "value", "shadow_value"
    prediction_log.change(
        session, ({"row_id": one["id"]} | {name: one[name] for name in names} for one in rows)
    )
    retally(loader, session, log, rows)


def erase(loader: Loader, log: Log, *only: Any) -> int:
    with loader.database.write() as session:
        log.lock(session)
        rows = opened(log.entries(session, *only))
        retally(loader, session, log, removed=rows)
        session.connection().execute(delete(LogRow).where(log.own, *only))
    return len(rows)


def forget_old_rows(loader: Loader, days: float) -> None:
    """By when they were logged, so that a past which was loaded is kept as long as the present."""
    erased = 0
    while True:
        with loader.database.read() as session:
            cutoff = session.execute(select(Now())).scalar_one() - days * DAY
            first = select(LogRow.reference, LogRow.workspace, LogRow.alias, LogRow.logged_at).order_by(
                LogRow.id
            )
            old = [one._asdict() for one in session.execute(first.limit(AT_ONCE)) if one.logged_at < cutoff]
        for log, own in grouped(old, lambda one: Log(one["workspace"], one["alias"])).items():
            erased += erase(
                loader,
                log,
                LogRow.reference.in_({one["reference"] for one in own}),
                LogRow.logged_at < cutoff,
            )
        if len(old) < AT_ONCE:
            break
    if erased:
        loader.database.erase_traces()
