import os
import re
import time
from datetime import UTC, datetime
from typing import Annotated

import typer

from plurisk.cli.processes.startup import open_database
from plurisk.cli.processes.supervisor import KEY_FILE
from plurisk.core.errors import InputError
from plurisk.schemas.access import Role
from plurisk.settings import Settings
from plurisk.store import keys, sessions
from plurisk.store.database import Database

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)

Named = Annotated[str, typer.Argument(help="The key's id, or the key itself.")]
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


def _database() -> Database:
    return open_database(Settings())


@app.command()
def create(
    workspace: Annotated[
        str, typer.Option(help="Keys of one workspace share its data. It needs no set-up.")
    ] = keys.DEFAULT_WORKSPACE,
    role: Annotated[
        Role, typer.Option(help="A predict key calls its alias. A read key also sees results.")
    ] = "write",
    alias: Annotated[
        list[str] | None, typer.Option(help="What a predict key may call. Repeat it for more.")
    ] = None,
    rows: Annotated[bool, typer.Option("--rows", help="Let a read key see single patients.")] = False,
    outcomes: Annotated[bool, typer.Option("--outcomes", help="Let a predict key report outcomes.")] = False,
    expires: Annotated[str | None, typer.Option(help="After 90d or 12h, or at 2030-06-30 (UTC).")] = None,
    label: Annotated[str | None, typer.Option(help="Whose key it is.")] = None,
) -> None:
    """Print a new key. Only its hash is kept, so it can't be shown again."""
    expires_at = None if expires is None else _expiry(expires)
    with _database().write() as session:
        key_id, key = keys.create(
            session,
            workspace,
            role,
            label,
            rows=rows,
            aliases=alias or (),
            outcomes=outcomes,
            expires_at=expires_at,
        )
    print(key)
    typer.echo(f"Its id is {key_id}.", err=True)


def _expiry(text: str) -> float:
    if span := re.fullmatch(r"(\d{1,3}(?=y)|\d{1,5})([smhdwy])", text):
        end = time.time() + int(span[1]) * _SECONDS[span[2]]
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise InputError(
                "--expires takes a span such as 90d or 12h, or a date such as 2030-06-30."
            ) from None
        end = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not time.time() < end < datetime(9999, 1, 1, tzinfo=UTC).timestamp():
        raise InputError("--expires must lie in the future, and before the year 9999.")
    return end


@app.command("list")
def list_keys(workspace: Annotated[str | None, typer.Option(help="By default, all.")] = None) -> None:
    """Print each key's id, workspace, role, date, state, label, last use, expiry and reach."""
    with _database().read() as session:
        for key in keys.listed(session, workspace):
            caller = keys.caller_of(key, time.time())
            print(
                key.id,
                key.workspace,
                key.role,
                _when(key.created_at)[:10],
                caller.lapsed.split()[-1] if caller.lapsed else "active",
                key.label or "",
                f"last used {_when(key.used_at)}" if key.used_at else "no use recorded",
                f"expires {_when(key.expires_at)}" if key.expires_at else "no expiry",
                f"aliases {key.aliases}" + ", with outcomes" * key.outcomes
                if key.aliases
                else "rows"
                if caller.rows
                else "no rows",
                sep="\t",
            )


def _when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


@app.command()
def grant(key: Named, rows: Annotated[bool, typer.Option("--rows/--no-rows", help="Give or take.")]) -> None:
    """Let a read key see single patients, or stop it."""
    with _database().write() as session:
        key_id = keys.grant_rows(session, key, rows)
    time.sleep(keys.TRUST_SECONDS)
    typer.echo(f"{key_id} may {'now' if rows else 'no longer'} see rows.", err=True)


@app.command()
def revoke(key: Named) -> None:
    """Revoke a key. No API process accepts it once this returns."""
    with _database().write() as session:
        key_id = keys.revoke(session, key)
    time.sleep(keys.TRUST_SECONDS)
    typer.echo(f"Revoked {key_id}.", err=True)


@app.command()
def link() -> None:
    """Print a link that signs in to the workbench at PLURISK_URL, once and within five minutes.

    It stands for PLURISK_API_KEY, or else for the key that `plurisk serve` made.
    """
    settings = Settings()
    if not (settings.api_key or (file := settings.data_dir / KEY_FILE).exists()):
        raise InputError("There is no key to sign in with. Set PLURISK_API_KEY, or run `plurisk serve` here.")
    key = settings.api_key.get_secret_value() if settings.api_key else file.read_text().strip()
    url = os.environ.get("PLURISK_URL", "").strip().rstrip("/") or "http://127.0.0.1:8000"
    with _database().write() as session:
        print(f"{url}/#link={sessions.make_link(session, key)}")
