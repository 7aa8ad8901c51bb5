"""Large values, kept in chunks so that none has to be in memory whole, and the quota on them."""

import io
from functools import lru_cache
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update
from sqlalchemy.orm import Session

from plurisk.core.errors import LimitError, NotFoundError
from plurisk.core.parallel import map_blocks
from plurisk.store.database import Database, require_room
from plurisk.store.ids import new_id
from plurisk.store.tables import OWN, ChunkRow, JobRow, ResourceRow

# Part of the stored format: a file finds a byte's chunk by dividing by it.
CHUNK_BYTES = 2**19

Blob = bytes | BinaryIO


def _owner_column(owner_id: str) -> str:
    return "job_id" if owner_id.startswith("job_") else "resource_id"


def _owned_by(owner_id: str) -> ColumnElement[bool]:
    return getattr(ChunkRow, _owner_column(owner_id)) == owner_id


def _gone(owner_id: str) -> NotFoundError:
    return NotFoundError(f"'{owner_id}' has been deleted.")


def folder(child_id: str) -> str:
    """What the names of a child's blobs start with, which keeps them apart from the rest of the job's."""
    return "" if child_id == OWN else f"{child_id}/"


def _under(prefix: str) -> ColumnElement[bool]:
    return ChunkRow.name.startswith(prefix, autoescape=True)


def put(session: Session, owner_id: str, name: str, blob: Blob) -> None:
    file = io.BytesIO(blob) if isinstance(blob, bytes) else blob
    require_room(session, file.seek(0, io.SEEK_END))
    file.seek(0)
    for position, data in enumerate(iter(lambda: file.read(CHUNK_BYTES), b"")):
        chunk = {"id": new_id("chunk"), _owner_column(owner_id): owner_id, "name": name, "position": position}
        session.execute(insert(ChunkRow), chunk | {"data": data})


def get(session: Session, owner_id: str, name: str) -> bytes:
    query = (
        select(ChunkRow.data).where(_owned_by(owner_id), ChunkRow.name == name).order_by(ChunkRow.position)
    )
    chunks = session.scalars(query).all()
    if not chunks:
        raise _gone(owner_id)
    return b"".join(chunks)


def get_all(session: Session, owner_id: str, prefix: str) -> dict[str, bytes]:
    """The blobs whose names start with `prefix`, by the rest of their names."""
    query = select(ChunkRow.name, ChunkRow.data).where(_owned_by(owner_id), _under(prefix))
    found: dict[str, list[bytes]] = {}
    for name, data in session.execute(query.order_by(ChunkRow.position)):
        found.setdefault(name.removeprefix(prefix), []).append(data)
    return {name: b"".join(chunks) for name, chunks in found.items()}


def hand_over(session: Session, job_id: str, prefix: str, resource_id: str) -> None:
    """Give a resource the job's blobs whose names start with `prefix`, which they lose."""
    moved = update(ChunkRow).where(ChunkRow.job_id == job_id, _under(prefix))
    name = func.substr(ChunkRow.name, len(prefix) + 1)
    session.execute(
        moved.values(job_id=None, resource_id=resource_id, name=name).execution_options(
            synchronize_session=False
        )
    )


def discard(session: Session, job_id: str, prefix: str = "") -> None:
    session.connection().execute(delete(ChunkRow).where(ChunkRow.job_id == job_id, _under(prefix)))


class _BlobFile(io.RawIOBase):
    def __init__(self, database: Database, owner_id: str, name: str) -> None:
        mine = (_owned_by(owner_id), ChunkRow.name == name)
        query = select(ChunkRow.data).where(*mine, ChunkRow.position == bindparam("position"))

        @lru_cache(maxsize=8)
        def chunk(position: int) -> bytes:
            with database.reader.connect() as connection:
                data = connection.scalar(query, {"position": position})
            if data is None:
                raise _gone(owner_id)
            return data

        with database.read() as session:
            last = session.scalar(select(func.max(ChunkRow.position)).where(*mine)) or 0
        self._chunk, self._size, self._offset = chunk, last * CHUNK_BYTES + len(chunk(last)), 0

    def readall(self) -> bytes:
        """Fetched on all of this process's threads into one buffer."""
        whole = io.BytesIO(bytes(self._size))
        with whole.getbuffer() as view:

            def fetch(part: slice) -> None:
                view[part] = self._chunk(part.start // CHUNK_BYTES)

            list(map_blocks(fetch, self._size, CHUNK_BYTES))
        start, self._offset = self._offset, self._size
        return whole.getvalue()[start:]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        if self._offset >= self._size:
            return 0
        position, start = divmod(self._offset, CHUNK_BYTES)
        data = memoryview(self._chunk(position))[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


def open_file(database: Database, owner_id: str, name: str) -> BinaryIO:
    """A blob as a seekable file, which fetches chunks as they are read."""
    return io.BufferedReader(_BlobFile(database, owner_id, name))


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
