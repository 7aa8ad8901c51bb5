from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from plurisk.cli.terminal import show, show_table
from plurisk.client import Client, ProblemError
from plurisk.core.errors import InputError
from plurisk.schemas.aliases import Alias, AliasMove

app = typer.Typer(no_args_is_help=True, add_completion=False)

Target = Annotated[str, typer.Argument(help="The id of a study, a model or a set.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the alias's history.")]
Force = Annotated[bool, typer.Option("--force", help="Do it despite the objections.")]
IfMatch = Annotated[str | None, typer.Option(help="Only if this is still the ETag that `show` printed.")]
_WHEN = "%Y-%m-%d %H:%M UTC"


@contextmanager
def _client() -> Iterator[Client]:
    with Client() as client:
        try:
            yield client
        except ProblemError as error:
            if error.status != 409 or not error.problem.doubts:
                raise
            refusal = InputError("Nothing was changed. --force overrules these objections:")
            for doubt in error.problem.doubts:
                refusal.add_note(doubt.message)
            raise refusal from error


def _announce(alias: Alias) -> None:
    show(f"'{alias.name}' serves", [alias.target_id])
    show("Tell those who call it", [one.message for one in alias.warnings], "- ")


@app.command("list")
def list_aliases() -> None:
    """Print each alias's name, target and last move."""
    with _client() as client:
        for alias in client.aliases.list():
            print(alias.name, alias.target_id, f"{alias.moved_at:{_WHEN}}", sep="\t")


@app.command("show")
def show_alias(name: str) -> None:
    """Print an alias's target, its ETag and its history."""
    with _client() as client:
        alias = client.aliases.get(name)
    show(f"'{name}' serves", [alias.target_id, f"ETag {alias.etag}"])
    show_table("History", [["When", "Target", "Key", "Reason", ""], *map(_row, alias.history)])


def _row(move: AliasMove) -> list[str]:
    notes = ["undo"] * move.undo + [f"forced past {', '.join(move.forced_past)}"] * bool(move.forced_past)
    target = move.target_id or "deleted"
    return [f"{move.moved_at:{_WHEN}}", target, move.key_id, move.reason or "", "; ".join(notes)]


@app.command()
def create(name: str, target: Target, reason: Reason = None, force: Force = False) -> None:
    """Make an alias. One that exists is left alone."""
    with _client() as client:
        _announce(client.aliases.put(name, target, reason=reason, force=force, new=True))


@app.command()
def move(
    name: str, target: Target, reason: Reason = None, force: Force = False, if_match: IfMatch = None
) -> None:
    """Point an alias that exists at another target. Its callers get that one's answers at once."""
    with _client() as client:
        etag = if_match or client.aliases.get(name).etag
        _announce(client.aliases.put(name, target, reason=reason, force=force, if_match=etag))


@app.command()
def undo(name: str, reason: Reason = None, force: Force = False, if_match: IfMatch = None) -> None:
    """Take back the last move, or a deletion. A second undo takes back the move before."""
    with _client() as client:
        _announce(client.aliases.undo(name, reason=reason, force=force, if_match=if_match))


@app.command()
def delete(name: str, if_match: IfMatch = None) -> None:
    """Delete an alias. Its target and its history stay."""
    with _client() as client:
        client.aliases.delete(name, if_match=if_match)
