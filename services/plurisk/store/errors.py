from plurisk.core.errors import PluriskError


class NotFoundError(PluriskError):
    """There is no such thing in this workspace. Another workspace's things look the same."""

    kind = "not-found"


class ConflictError(PluriskError):
    """The request is sound, but not in the present state of things."""

    kind = "conflict"
