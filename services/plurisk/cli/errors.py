"""How a command ends when it fails."""

import sys
from collections.abc import Callable

from plurisk.cli.messages import worded
from plurisk.cli.terminal import plain


def run(command: Callable[[], object]) -> None:
    """Run a command, and turn the errors that a user can mend into one line, and one for each note."""
    try:
        command()
    except Exception as error:
        if (message := _explained(error)) is None:
            raise
        advice = [f"  - {line}" for line in getattr(error, "__notes__", [])]
        sys.exit("\n".join(map(plain, [f"Error: {message}", *advice])))


def _explained(error: Exception) -> str | None:
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError, OperationalError

    from plurisk.core.errors import PluriskError

    if isinstance(error, PluriskError):
        return error.detail
    if isinstance(error, ValidationError) and error.title == "Settings":
        return " ".join(
            f"PLURISK_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()
        )
    if isinstance(error, OperationalError):
        return f"The database can't be used: {' '.join(str(error.orig).split())}"
    if isinstance(error, ArgumentError):
        return "PLURISK_DATABASE_URL must look like postgresql+psycopg://user:password@host/database."

    # Last, since the client is slow to import, and the commands that run the service never need it.
    from plurisk.client import ClientError, ProblemError

    if isinstance(error, ProblemError):
        return worded(error.problem)
    return str(error) if isinstance(error, ClientError | OSError) else None
