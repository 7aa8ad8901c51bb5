"""Whose step runs next, and whose gives way. This is the whole policy by which the workers are shared.

Every job keeps a few steps queued, and a message only wakes a worker: which step it runs is chosen then.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, bindparam, func, select
from sqlalchemy.orm import Session

from plurisk.jobs.workers import live_slots
from plurisk.store.database import Now
from plurisk.store.tables import JobRow, StepRow, StepTimeRow

# How long a workspace's use of the workers counts against it.
_MEMORY_SECONDS = 60

_ACTIVE = (
    select(
        *(StepRow.id, StepRow.status, StepRow.queued_at, StepRow.started_at, StepRow.yielded),
        *(StepRow.job_id, JobRow.workspace, JobRow.key_id, JobRow.seconds),
    )
    .join(JobRow)
    .where(StepRow.status.in_(["queued", "running"]), StepRow.queue == bindparam("queue"))
)

_Step = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class _Standing:
    """The slots that each holds now and the seconds that each has lately had, by the keys of `_holders`."""

    now: float
    slots: Counter[tuple[str, ...]]
    seconds: Counter[tuple[str, ...]]

    @classmethod
    def of(cls, session: Session, steps: list[_Step]) -> "_Standing":
        standing = cls(now := session.execute(select(Now())).scalar_one(), Counter(), Counter())
        who = StepTimeRow.workspace, StepTimeRow.key_id
        used = select(*who, func.sum(StepTimeRow.seconds)).group_by(*who)
        for workspace, key_id, seconds in session.execute(
            used.where(StepTimeRow.finished_at > now - _MEMORY_SECONDS)
        ):
            standing.seconds.update(dict.fromkeys([(workspace,), (workspace, key_id)], seconds))
        for step in steps:
            if step.status == "running":
                standing.slots.update(_holders(step))
                standing.seconds.update(dict.fromkeys(_holders(step), now - step.started_at))
        return standing

    def rank(self, step: _Step) -> tuple[Any, ...]:
        """Workspaces, then their keys, then their jobs: fewest slots first, and then least time had."""
        workspace, key, job = _holders(step)
        return (
            *(self.slots[workspace], self.seconds[workspace]),
            *(self.slots[key], self.seconds[key]),
            *(self.slots[job], step.seconds, step.job_id),
        )


def _holders(step: _Step) -> list[tuple[str, ...]]:
    return [(step.workspace,), (step.workspace, step.key_id), (step.workspace, step.key_id, step.job_id)]


def _active(session: Session, queue: str) -> list[_Step]:
    return list(session.connection().execute(_ACTIVE, {"queue": queue}))


def next_step(session: Session, step_id: str, queue: str) -> str:
    """What the worker that a message for this queued step has woken should run."""
    steps = _active(session, queue)
    queued = [step for step in steps if step.status == "queued"]
    if len({step.job_id for step in queued}) < 2:
        return step_id
    standing = _Standing.of(session, steps)
    return min(queued, key=lambda step: (standing.rank(step), step.id != step_id, step.id)).id


def must_give_way(session: Session, step_id: str, queue: str, patience: float) -> bool:
    """Whether this running step should stop, and start again later, for a workspace that has waited.

    That is the youngest step of the workspace with most slots, so its others go on. Where there is only one
    slot, a step gives way only to a job that has hardly run, and after twice as long each time.
    """
    steps = _active(session, queue)
    running = [step for step in steps if step.status == "running"]
    if len({step.workspace for step in steps}) < 2 or len(running) < live_slots(session).get(queue, 1):
        return False
    standing = _Standing.of(session, steps)
    chosen = max(running, key=lambda step: (standing.slots[step.workspace,], step.started_at, step.id))
    if chosen.id != step_id:
        return False
    holder = (chosen.workspace,)

    def is_owed(step: _Step) -> bool:
        waiter, waited = (step.workspace,), standing.now - step.queued_at
        if len(running) > 1:
            return standing.slots[holder] - standing.slots[waiter] > 1 and waited >= patience
        is_light = step.seconds < patience and standing.seconds[waiter] < standing.seconds[holder]
        return is_light and waited >= patience * 2**chosen.yielded

    return any(is_owed(step) for step in steps if step.status == "queued")
