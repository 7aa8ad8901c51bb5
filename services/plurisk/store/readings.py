"""The other uploads of a dataset's file: with other options, or before and after it was mended."""

import orjson
from sqlalchemy import select
from sqlalchemy.orm import Session

from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.resources import OtherReading
from plurisk.store.resources import VISIBLE
from plurisk.store.tables import JobRow, ResourceRow

# What an upload is called if neither it nor its file has a name.
_UNNAMED = "cohort"


def other_readings(session: Session, workspace: str, dataset_id: str) -> list[OtherReading]:
    query = select(ResourceRow.id, ResourceRow.name, ResourceRow.summary).order_by(ResourceRow.id)
    rows = session.execute(
        query.where(ResourceRow.workspace == workspace, ResourceRow.kind == DATASET.name, VISIBLE)
    )
    every = {row.id: (row.name, DatasetSummary.model_validate_json(row.summary)) for row in rows}
    own = every.pop(dataset_id)[1]
    marks, found = _marks(own), []
    while linked := [one for one, (_, summary) in every.items() if marks & _marks(summary)]:
        for one in linked:
            name, summary = every.pop(one)
            marks |= _marks(summary)
            found.append(
                OtherReading(id=one, kind=DATASET.name, name=name, same_file=summary.sha256 == own.sha256)
            )
    return found


def _marks(summary: DatasetSummary) -> set[str]:
    replaced = summary.labels.get("replaces") if isinstance(summary.labels, dict) else None
    return {summary.id, summary.sha256, replaced or summary.id, summary.name} - {_UNNAMED}


def refused_uploads(session: Session, workspace: str, dataset_id: str) -> list[str]:
    """The jobs that failed or were cancelled on the same bytes, or on a file of the same name."""
    own = DatasetSummary.model_validate_json(session.get_one(ResourceRow, dataset_id).summary)
    ended = JobRow.status.in_(["failed", "cancelled"]), JobRow.asked.is_not(None)
    query = select(JobRow.id, JobRow.asked).where(
        JobRow.workspace == workspace, JobRow.kind == DATASET.name, *ended
    )
    asked = ((job_id, orjson.loads(text or "{}")) for job_id, text in session.execute(query))
    return [job_id for job_id, one in asked if one.get("sha256") == own.sha256 or one.get("name") == own.name]
