"""How a command ends when it fails."""

import sys
from typing import NoReturn

from pydantic import ValidationError
from sqlalchemy.exc import ArgumentError, OperationalError

from plurisk.cli.messages import worded
from plurisk.cli.terminal import plain
from plurisk.client import ClientError, ProblemError
from plurisk.core.errors import PluriskError


def exit_with(error: Exception) -> NoReturn:
    """Turn an error that a user can mend into one line, and one for each note. Any other is raised."""
    if (message := _explained(error)) is None:
        raise error
    advice = [f"  - {line}" for line in getattr(error, "__notes__", [])]
    sys.exit("\n".join(map(plain, [f"Error: {message}", *advice])))


def _explained(error: Exception) -> str | None:
    if isinstance(error, PluriskError):
        return error.detail
    if isinstance(error, ValidationError) and error.title == "Settings":
        return " ".join(
            "".join(f"PLURISK_{str(name).upper()}: " for name in fault["loc"][:1]) + f"{fault['msg']}."
            for fault in error.errors()
        )
    if isinstance(error, OperationalError):
        return f"The database can't be used: {' '.join(str(error.orig).split())}"
    if isinstance(error, ArgumentError):
        return "PLURISK_DATABASE_URL must look like postgresql+psycopg://user:password@host/database."

    if isinstance(error, ProblemError):
        return worded(error.problem)
    return str(error) if isinstance(error, ClientError | OSError) else None
