"""Room on the embedded database's disk. Even a deletion must write, so some is kept back for that."""

import errno
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import exc

DISK_FULL = (
    "The service's disk is full, so nothing new can be stored. Delete datasets or results, or ask an "
    "operator to make room."
)
# For so long after something didn't fit, the disk counts as full, unless room is made.
FULL_SECONDS = 60

_RESERVE_BYTES, _AMPLE_BYTES = 2**23, 2**26
_OF_SQLITE = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
_OF_POSTGRESQL = "53100"


def is_disk_full(error: BaseException) -> bool:
    own = getattr(error, "orig", error)
    return (
        getattr(own, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or getattr(own, "sqlite_errorname", None) in _OF_SQLITE
        or getattr(own, "sqlstate", None) == _OF_POSTGRESQL
    )


class Room:
    """The reserve is a file of zeros. Once emptied, it tells every process that something didn't fit."""

    def __init__(self, database: Path) -> None:
        self._database, self._reserve = database, database.with_name(f"{database.name}-reserve")

    def _measured(self) -> tuple[int, int, int]:
        """The bytes that are free or in the reserve, the reserve's proper size, and what is ample."""
        disk = shutil.disk_usage(self._database.parent)
        size, ample = min(_RESERVE_BYTES, disk.total // 8), min(_AMPLE_BYTES, disk.total // 2)
        return disk.free + _size(self._reserve), size, ample

    @property
    def is_short(self) -> bool:
        spare, _, ample = self._measured()
        return spare < ample

    @property
    def is_full(self) -> bool:
        spare, size, ample = self._measured()
        with suppress(FileNotFoundError):
            reserve = self._reserve.stat()
            if not reserve.st_size and time.time() - reserve.st_mtime < FULL_SECONDS:
                return spare < ample
        return spare < 1.5 * size

    def tend(self) -> None:
        """Give the reserve up while the disk is full, and take it again afterwards."""
        if self.is_full:
            if _size(self._reserve):
                self.give_up_reserve()
        elif _size(self._reserve) < (size := self._measured()[1]):
            with suppress(OSError), self._opened() as file:
                file.write(bytes(size))

    def give_up_reserve(self) -> None:
        with suppress(OSError), self._opened() as file:
            file.truncate(0)
            os.utime(self._reserve)

    def room_was_made(self) -> None:
        if not _size(self._reserve):
            self._reserve.unlink(missing_ok=True)
        self.tend()

    def require(self, adding: int, holding: int, unused: int) -> None:
        """Of a database `holding` so many bytes, some `unused`. All goes to its log, and then to its file."""
        spare, size, _ = self._measured()
        growth = max(holding - _size(self._database), 0) + max(adding - unused, 0)
        if spare - adding - growth < 1.5 * size:
            raise exc.OperationalError(None, None, OSError(errno.ENOSPC, DISK_FULL))

    def _opened(self) -> BinaryIO:
        return os.fdopen(os.open(self._reserve, os.O_WRONLY | os.O_CREAT, 0o600), "wb")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
