"""Adding phases and children to a job, and ending those children. The job's row must be locked."""

import json
from collections.abc import Sequence

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from plurisk.jobs.plans import Child, JobPlan, Phases, StepPlan
from plurisk.schemas.kinds import kind_of
from plurisk.store import blobs, resources
from plurisk.store.database import insert_into
from plurisk.store.ids import new_id
from plurisk.store.tables import OWN, UNFINISHED, ChildRow, JobInputRow, JobRow, StepRow


def add_plan(session: Session, job: JobRow, plan: JobPlan, child: ChildRow | None = None) -> None:
    """The workspace must be locked too, so that no input is deleted meanwhile."""
    _add_inputs(session, job, plan.inputs)
    for name, blob in plan.blobs.items():
        blobs.put(session, job.id, blobs.folder(child.id if child else OWN) + name, blob)
    add_steps(session, job, plan.phases, 0, plan.later, child)


def add_steps(
    session: Session, job: JobRow, phases: Phases, first_phase: int, later: int, child: ChildRow | None = None
) -> None:
    """Any phases from `first_phase` on move back to make room."""
    child_id, label = (child.id, child.stage) if child else (OWN, None)
    for table, owner in ((StepRow, StepRow.child_id), (ChildRow, ChildRow.parent_id)):
        behind = update(table).where(table.job_id == job.id, owner == child_id, table.phase >= first_phase)
        session.connection().execute(behind.values(phase=table.phase + len(phases)))
    placed = [
        (phase, position, part)
        for phase, parts in enumerate(phases, first_phase)
        for position, part in enumerate(parts)
    ]
    rows = [
        {
            "id": (step_id := new_id("step")),
            "key": step_id,
            "job_id": job.id,
            "child_id": child_id,
            "action": plan.action,
            "arguments": json.dumps(plan.arguments),
            "stage": label or plan.stage,
            "phase": phase,
            "position": position,
            "optional": plan.optional,
            "device": plan.device,
            "status": "waiting",
            "attempt": 0,
            "lost": 0,
        }
        for phase, position, plan in placed
        if isinstance(plan, StepPlan)
    ]
    if rows:
        session.execute(insert(StepRow), rows)
    estimator = child or job
    job.total += len(rows) + later - estimator.later
    estimator.later = later
    for phase, position, part in placed:
        if isinstance(part, Child):
            row = ChildRow(
                id=new_id("child"),
                job_id=job.id,
                parent_id=child_id,
                name=part.name,
                request=part.plan.request.model_dump_json(),
                stage=label or part.stage,
                phase=phase,
                position=position,
                optional=part.optional,
                later=0,
                ended=False,
            )
            session.add(row)
            session.flush()
            add_plan(session, job, part.plan, row)


def first_stage(phases: Phases) -> str:
    first = next(part for parts in phases for part in parts)
    return first.stage if isinstance(first, StepPlan) else first.stage or first_stage(first.plan.phases)


def _add_inputs(session: Session, job: JobRow, inputs: Sequence[str]) -> None:
    for one in dict.fromkeys(inputs):
        # Checked again under the lock, since it may have been deleted since it was planned for.
        resources.require(session.connection(), job.workspace, kind_of(one), one, job_id=job.id)
        row = insert_into(session, JobInputRow).values(job_id=job.id, resource_id=one)
        session.execute(row.on_conflict_do_nothing())


def find_child(session: Session, child_id: str) -> ChildRow | None:
    """None for a job's own steps."""
    return None if child_id == OWN else session.get_one(ChildRow, child_id)


def nearest_optional(session: Session, child_id: str) -> ChildRow | None:
    """Where a failure inside this child stops. None if it reaches the job."""
    child = find_child(session, child_id)
    return child if child is None or child.optional else nearest_optional(session, child.parent_id)


def end_child(
    session: Session, job: JobRow, child: ChildRow, *, result_id: str | None = None, error: str | None = None
) -> None:
    """Drop its working data and its remaining steps, and without a result, all that it made."""
    family = _with_descendants(session, child)
    ids = [one.id for one in family]
    left = update(StepRow).where(
        StepRow.job_id == job.id, StepRow.child_id.in_(ids), StepRow.status.in_(UNFINISHED)
    )
    cancelled = session.connection().execute(left.values(status="cancelled", lease_until=None))
    job.total -= cancelled.rowcount + sum(one.later for one in family)
    for one in family:
        one.ended, one.later = True, 0
        blobs.discard(session, job.id, blobs.folder(one.id))
    child.result_id, child.error = result_id, error
    if result_id is None:
        resources.discard_hidden(session, job.id, ids)


def _with_descendants(session: Session, child: ChildRow) -> list[ChildRow]:
    own = select(ChildRow).where(ChildRow.job_id == child.job_id, ChildRow.parent_id == child.id)
    return [child, *(row for one in session.scalars(own).all() for row in _with_descendants(session, one))]
