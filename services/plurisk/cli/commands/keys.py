import time
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from plurisk.cli.processes.startup import open_database
from plurisk.settings import Settings
from plurisk.store import keys
from plurisk.store.database import Database

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


def _database() -> Database:
    return open_database(Settings())


@app.command()
def create(
    workspace: Annotated[str, typer.Option(help="Keys of one workspace share its data. It needs no set-up.")],
    role: Annotated[
        Literal["read", "write"], typer.Option(help="A read key may fetch and predict.")
    ] = "write",
    label: Annotated[str | None, typer.Option(help="Whose key it is.")] = None,
) -> None:
    """Print a new key. Only its hash is kept, so it can't be shown again."""
    with _database().write() as session:
        key_id, key = keys.create(session, workspace, role, label)
    print(key)
    typer.echo(f"Its id is {key_id}.", err=True)


@app.command("list")
def list_keys(workspace: Annotated[str | None, typer.Option(help="By default, all.")] = None) -> None:
    """Print each key's id, workspace, role, date, state and label."""
    with _database().read() as session:
        for key in keys.listed(session, workspace):
            made = datetime.fromtimestamp(key.created_at, UTC).date()
            print(
                key.id,
                key.workspace,
                key.role,
                made,
                "revoked" if key.revoked_at else "active",
                key.label or "",
                sep="\t",
            )


@app.command()
def revoke(key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")]) -> None:
    """Revoke a key. No API process accepts it once this returns."""
    with _database().write() as session:
        key_id = keys.revoke(session, key)
    time.sleep(keys.TRUST_SECONDS)
    typer.echo(f"Revoked {key_id}.", err=True)
