"""Reading a file into a typed table, without guessing in silence."""

from typing import BinaryIO

from plurisk.core.errors import PluriskError
from plurisk.core.limits import Limits
from plurisk.core.tables.options import ReadAs, Reading, ReadOptions

__all__ = ["ReadAs", "ReadOptions", "Reading", "read_table"]


def read_table(source: BinaryIO, name: str, options: ReadOptions, limits: Limits) -> Reading:
    """Read a seekable file. `name` is the user's name for it, which may be wrong about the format."""
    # The API imports this package for its options, and needs none of the readers.
    from plurisk.core.tables.assembly import assemble
    from plurisk.core.tables.formats.detection import read_raw
    from plurisk.core.tables.raw import Context

    context = Context(options, limits)
    try:
        raw = read_raw(source, name or "", context)
        del source  # so that a large file in memory is freed before its columns are typed
        table = assemble(raw, context)
    except PluriskError as error:
        error.remedies = list(map(context.options.completed, error.remedies))
        raise
    return Reading(table, context.read_as(), context.warnings())
