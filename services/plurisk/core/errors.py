"""Errors whose message is written for the user.

A message may quote a cell, so it goes to the workspace that owns the data and never to a log.
"""

from collections.abc import Iterable

from plurisk.core.values import Notice, Remedy
from plurisk.core.wording import listed


class PluriskError(Exception):
    """`detail` says what is wrong and what to do. `pointer` is a JSON pointer into the request."""

    kind = "invalid-input"

    def __init__(self, detail: str, pointer: str = "", remedies: Iterable[Remedy] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.pointer = pointer
        self.remedies = list(remedies)
        self.doubts: list[Notice] = []


class InputError(PluriskError):
    """The request or the data can't be used as given."""


class LimitError(InputError):
    """The input is past one of the service's limits, which the message names."""

    kind = "limit-exceeded"


class FitError(PluriskError):
    """A fit failed in a way that running it again would not mend."""

    kind = "fit-failed"


def quoted(names: Iterable[object], most: int = 10) -> str:
    """List names for a message: `'a', 'b' and 'c'`, or `'a', 'b' and 12 more`."""
    return listed((f"'{name}'" for name in names), most)


def pointer_to(parent: str, key: str) -> str:
    """The JSON pointer to a key of the object at `parent` (RFC 6901)."""
    return f"{parent}/{key.replace('~', '~0').replace('/', '~1')}"


class NotFoundError(PluriskError):
    """There is no such thing in this workspace. Another workspace's things look the same."""

    kind = "not-found"


class ConflictError(PluriskError):
    """The request is sound, but not in the present state of things."""

    kind = "conflict"
