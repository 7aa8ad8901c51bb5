"""The `plurisk` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable

import typer

from plurisk import __version__
from plurisk.cli import compare, keys, servers, simulate, study
from plurisk.cli.options import as_flags, with_option_groups
from plurisk.cli.terminal import plain

app = typer.Typer(
    help="Train every good clinical risk model, and see where they agree and where they don't.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for analysis in (study.study, compare.compare):
    app.command()(with_option_groups(analysis))
for command in (servers.serve, servers.api, servers.worker, servers.migrate, simulate.simulate):
    app.command()(command)
app.add_typer(keys.app, name="keys")


@app.command()
def version() -> None:
    """Print the version."""
    print(__version__)


def main() -> None:
    run(app)


def run(command: Callable[[], object]) -> None:
    """Run a command, and turn the errors that a user can mend into one line."""
    try:
        command()
    except Exception as error:
        if (message := _explained(error)) is None:
            raise
        sys.exit(f"Error: {plain(message)}")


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
    from plurisk.client import ClientError

    if isinstance(error, ClientError):
        return as_flags(str(error))
    return str(error) if isinstance(error, OSError) else None
