"""How a file counts its rows. A table keeps only its *skips*: where the file has rows that it hasn't."""

import base64
import zlib

import numpy as np

from plurisk.core.values import Ints


def skips_between(numbers: Ints) -> Ints:
    """For each row of a file that isn't among these, such as its header: the position of the next that is."""
    gaps = np.diff(numbers, prepend=0) - 1
    return np.repeat(after := np.flatnonzero(gaps > 0), gaps[after])


def numbers_at(positions: Ints, skips: Ints) -> Ints:
    return positions + 1 + np.searchsorted(skips, positions, side="right")


def skips_as_text(skips: Ints) -> str:
    """Compressed, since a file may leave every other row empty."""
    return base64.b64encode(zlib.compress(np.diff(skips, prepend=0).astype("<i4").tobytes())).decode()


def skips_from_text(text: str) -> Ints:
    steps = zlib.decompress(base64.b64decode(text)) if text else b""
    return np.frombuffer(steps, "<i4").cumsum(dtype=np.int64)
