"""Cancelling jobs, deleting resources with all that was made from them, and forgetting what is old."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from plurisk.core.errors import ConflictError, quoted
from plurisk.jobs.schedule import end_job, lock_job
from plurisk.jobs.workers import RECENT_SECONDS
from plurisk.schemas.kinds import DATASET, Kind
from plurisk.schemas.problems import problem
from plurisk.schemas.resources import Dependent, Dependents
from plurisk.settings import Settings
from plurisk.store import aliases, readings, resources
from plurisk.store.database import OUTAGE, Database, Now
from plurisk.store.room import is_disk_full
from plurisk.store.tables import AuditRow, ChunkRow, JobInputRow, JobRow, ResourceRow, StepTimeRow

T = TypeVar("T")

_ERASED = problem("step-failed", "The reason was erased with the data that the job used.").model_dump_json()
_EXPIRED = problem("step-failed", "The reason may have quoted a cell, so it has expired.").model_dump_json()
_UNNAMED = {"asked": None, "name": None, "label_terms": ""}
# Few enough that the transaction holds nobody up.
_EVENTS_AT_ONCE = 5000


def erase(
    database: Database, work: Callable[[Session], T], chunks: Callable[[Session], ColumnElement[bool]]
) -> T:
    """Do `work`, which deletes these `chunks`, and leave no trace of them.

    SQLite logs each page that it erases, so on a full disk they must go one at a time first.
    """
    try:
        with database.write() as session:
            done = work(session)
    except OUTAGE as error:
        if not is_disk_full(error):
            raise
        while True:
            with database.write() as session:
                one = select(ChunkRow.id).where(chunks(session)).limit(1)
                if not session.connection().execute(delete(ChunkRow).where(ChunkRow.id.in_(one))).rowcount:
                    done = work(session)
                    break
    database.reclaim()
    return done


def cancel(session: Session, job_id: str) -> None:
    """End the job now, if it hasn't ended. Its running steps stop at their next heartbeat."""
    if job := lock_job(session, job_id):
        end_job(session, job, "cancelled")


def _doomed(
    session: Session, workspace: str, kind: Kind, resource_id: str, cascade: bool
) -> tuple[list[str], list[str], list[str]]:
    """All that would go, those of the others that can be seen, and the jobs that would be cancelled."""
    resources.lock_workspace(session, workspace)
    resources.require(session.connection(), workspace, kind, resource_id)
    doomed = [resource_id, *resources.dependents(session, resource_id)]
    aliases.protect(session, doomed)
    others, unfinished = [one.id for one in _visible(session, doomed[1:])], _unfinished(session, doomed)
    if (others or unfinished) and not cascade:
        raise ConflictError(
            f"This {kind.noun} is used by {quoted([*others, *unfinished], 5)}. Delete or cancel those first, "
            "or add ?cascade=true."
        )
    return doomed, others, unfinished


def doomed_chunks(
    session: Session, workspace: str, kind: Kind, resource_id: str, cascade: bool
) -> ColumnElement[bool]:
    doomed, _, unfinished = _doomed(session, workspace, kind, resource_id, cascade)
    return ChunkRow.resource_id.in_(doomed) | ChunkRow.job_id.in_(unfinished)


def delete_resource(
    session: Session, workspace: str, kind: Kind, resource_id: str, cascade: bool
) -> list[str]:
    """Returns the ids of the other resources that went with it."""
    doomed, others, unfinished = _doomed(session, workspace, kind, resource_id, cascade)
    readers = _readers(doomed)
    for job_id in unfinished:
        cancel(session, job_id)
    if kind is DATASET:
        readers |= JobRow.id.in_(readings.refused_uploads(session, workspace, resource_id))
    # A failed job's error may quote the data.
    session.execute(update(JobRow).where(readers, JobRow.status == "failed").values(error=_ERASED))
    # So may its request and its name.
    makers = select(ResourceRow.job_id).where(ResourceRow.id.in_(doomed))
    orphaned = JobRow.id.in_(makers) & JobRow.result_id.in_(doomed)
    erased = update(JobRow).where(orphaned | (readers & JobRow.result_id.is_(None)))
    session.connection().execute(erased.values(**_UNNAMED, result_deleted=JobRow.result_id.is_not(None)))
    session.execute(delete(ResourceRow).where(ResourceRow.id.in_(doomed)))
    return others


def preview_deletion(session: Session, workspace: str, kind: Kind, resource_id: str) -> Dependents:
    resources.require(session.connection(), workspace, kind, resource_id)
    doomed = [resource_id, *resources.dependents(session, resource_id)]
    return Dependents(
        results=_visible(session, doomed[1:]),
        job_ids=_unfinished(session, doomed),
        aliases=aliases.serving(session, doomed),
        other_readings=readings.other_readings(session, workspace, resource_id) if kind is DATASET else [],
    )


def _visible(session: Session, ids: list[str]) -> list[Dependent]:
    query = select(ResourceRow.id, ResourceRow.kind, ResourceRow.name).order_by(ResourceRow.id)
    rows = session.execute(query.where(ResourceRow.id.in_(ids), resources.VISIBLE))
    return [Dependent(id=row.id, kind=row.kind, name=row.name) for row in rows]


def _readers(doomed: list[str]) -> ColumnElement[bool]:
    return JobRow.id.in_(select(JobInputRow.job_id).where(JobInputRow.resource_id.in_(doomed)))


def _unfinished(session: Session, doomed: list[str]) -> list[str]:
    """The jobs that read any of these, or have made one that they don't yet show."""
    makers = JobRow.id.in_(select(ResourceRow.job_id).where(ResourceRow.id.in_(doomed), ~resources.VISIBLE))
    query = select(JobRow.id).where(_readers(doomed) | makers, JobRow.finished_at.is_(None))
    return list(session.scalars(query))


def forget_old(settings: Settings, database: Database) -> None:
    with database.read() as session:
        now = session.execute(select(Now())).scalar_one()
        oldest_step = session.scalar(select(func.min(StepTimeRow.finished_at))) or now
        oldest_event = session.scalar(select(AuditRow.created_at).order_by(AuditRow.id).limit(1)) or now
    _forget_quotes(database, now - settings.error_retention_days * 86400)
    if oldest_step < now - RECENT_SECONDS:
        with database.write() as session:
            session.connection().execute(
                delete(StepTimeRow).where(StepTimeRow.finished_at < now - RECENT_SECONDS)
            )
    if settings.audit_retention_days and oldest_event < (
        cutoff := now - settings.audit_retention_days * 86400
    ):
        first = select(AuditRow.id).order_by(AuditRow.id).limit(_EVENTS_AT_ONCE)
        with database.write() as session:
            session.connection().execute(
                delete(AuditRow).where(AuditRow.id.in_(first), AuditRow.created_at < cutoff)
            )


def _forget_quotes(database: Database, cutoff: float) -> None:
    """An error may quote a cell, and a failed upload's file name has no dataset to be deleted with."""
    errors = (JobRow.status == "failed") & JobRow.error.not_in([_ERASED, _EXPIRED])
    uploads = JobRow.status.in_(["failed", "cancelled"]) & (JobRow.kind == DATASET.name)
    for which, values in ((errors, {"error": _EXPIRED}), (uploads & JobRow.name.is_not(None), _UNNAMED)):
        old = which & (JobRow.finished_at < cutoff)
        with database.read() as session:
            due = session.scalar(select(JobRow.id).where(old).limit(1))
        if due:
            with database.write() as session:
                session.connection().execute(update(JobRow).where(old).values(values))
            database.erase_traces()
