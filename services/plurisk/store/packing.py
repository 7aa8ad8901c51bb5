"""An upload as it waits for its worker: in parts, each compressed alone so that threads can share the work.

Text shrinks to about a third, and so does the time that the database takes to commit it and to overwrite it.
"""

import io
import struct

import numpy as np
import pyarrow as pa

from plurisk.core.parallel import map_blocks

# Before each part: its length when unpacked, and as it is.
_LENGTHS = struct.Struct("<II")


def packed(part: bytes) -> bytes:
    body: bytes = pa.Codec("zstd", 1).compress(part, asbytes=True)
    return _LENGTHS.pack(len(part), len(body)) + body


def unpacked(parts: bytes) -> io.BytesIO:
    """The file, from what `packed` gave for each of its parts in turn."""
    found, offset, size = [], 0, 0
    while offset < len(parts):
        length, stored = _LENGTHS.unpack_from(parts, offset)
        offset += _LENGTHS.size + stored
        found.append((memoryview(parts)[offset - stored : offset], size, length))
        size += length
    file = io.BytesIO(bytes(size))
    with file.getbuffer() as whole:

        def unpack(block: slice) -> None:
            body, start, length = found[block.start]
            # Unlike a memoryview, numpy copies without the interpreter's lock.
            part = np.frombuffer(pa.Codec("zstd").decompress(body, length), np.uint8)
            np.frombuffer(whole, np.uint8, length, start)[:] = part

        list(map_blocks(unpack, len(found), 1))
    return file
