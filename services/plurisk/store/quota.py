"""A workspace's optional limit on storage."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plurisk.core.errors import LimitError
from plurisk.store.tables import ChunkRow, JobRow, ResourceRow


def stored_bytes(session: Session, workspace: str) -> int:
    """Its results, and its unfinished jobs' uploads and working data."""
    size = select(func.coalesce(func.sum(func.length(ChunkRow.data)), 0))
    results = size.join(ResourceRow).where(ResourceRow.workspace == workspace)
    jobs = size.join(JobRow).where(JobRow.workspace == workspace, JobRow.status.in_(["queued", "running"]))
    return session.execute(results).scalar_one() + session.execute(jobs).scalar_one()


def check_quota(session: Session, workspace: str, quota: int | None, adding: int) -> None:
    if quota is not None and (stored := stored_bytes(session, workspace)) + adding >= quota:
        more = f", and this adds {adding:,}" if adding else ""
        raise LimitError(
            f"The storage quota is {quota:,} bytes for a workspace. This one holds {stored:,}{more}. Delete "
            "datasets or results. An operator can raise it with PLURISK_MAX_WORKSPACE_BYTES."
        )
