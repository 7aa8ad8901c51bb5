"""Forgetting what is old. Every API process does it, and doing it twice does no harm."""

from sqlalchemy import delete, func, select

from plurisk.jobs.timings import RECENT_SECONDS
from plurisk.settings import Settings
from plurisk.store.database import Database, Now
from plurisk.store.tables import AuditRow, StepTimeRow

# Few enough that the transaction holds nobody up.
_EVENTS_AT_ONCE = 5000


def forget_old(settings: Settings, database: Database) -> None:
    with database.read() as session:
        now = session.execute(select(Now())).scalar_one()
        oldest_step = session.scalar(select(func.min(StepTimeRow.finished_at))) or now
        oldest_event = session.scalar(select(AuditRow.created_at).order_by(AuditRow.id).limit(1)) or now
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
