"""The commands that run the service."""

import logging
import os
import sys
import threading
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from plurisk.settings import Settings

log = logging.getLogger(__name__)

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
Concurrency = Annotated[
    int | None, typer.Option(min=1, help="Steps run at once. By default, one for each core.")
]
Supervised = Annotated[bool, typer.Option(hidden=True, help="End when standard input closes.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000, concurrency: Concurrency = None) -> None:
    """Migrate, then run the API and one worker. It needs no other server."""
    from plurisk.cli.supervisor import supervise
    from plurisk.settings import Settings

    raise typer.Exit(supervise(Settings(), host, port, concurrency))


def api(host: Host = "127.0.0.1", port: Port = 8000, supervised: Supervised = False) -> None:
    """Run the API."""
    # Requests already run side by side.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    settings = _start(supervised)

    import uvicorn

    from plurisk_api.app import create_app

    uvicorn.run(
        create_app(settings),
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=max(int(settings.shutdown_seconds), 1),
    )


def worker(
    queues: Annotated[str, typer.Option(help="cpu, gpu, or cpu,gpu.")] = "cpu",
    concurrency: Concurrency = None,
    supervised: Supervised = False,
) -> None:
    """Run a worker."""
    from plurisk.core.parallel import core_count

    names = list(dict.fromkeys(name.strip() for name in queues.split(",")))
    if not set(names) <= {"cpu", "gpu"}:
        raise typer.BadParameter("The queues are cpu and gpu.", param_hint="--queues")
    settings = _start(supervised)
    slots = concurrency or settings.concurrency or (1 if names == ["gpu"] else core_count())
    # The pool's processes inherit these. More threads than cores, spinning as they wait, slow fits manyfold.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(core_count() // slots, 1)))
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ["PLURISK_CONCURRENCY"] = str(slots)
    # A user's own random.py in the working folder must not stand in for Python's.
    os.environ["PYTHONSAFEPATH"] = "1"

    from plurisk_worker.main import run_worker

    raise typer.Exit(run_worker(names, slots))


def migrate() -> None:
    """Create the schema, or bring it up to this release's."""
    from plurisk.cli.schema import migrated
    from plurisk.settings import Settings

    typer.echo(f"The schema is at {migrated(Settings()).schema_version()}.", err=True)


def _start(supervised: bool) -> "Settings":
    if supervised:
        threading.Thread(target=_end_with_the_supervisor, daemon=True).start()

    from sqlalchemy.exc import OperationalError

    from plurisk.cli.schema import open_database
    from plurisk.logs import configure_logs
    from plurisk.settings import Settings

    settings = Settings()
    configure_logs(settings.log_level)
    try:
        open_database(settings).close()
    except OperationalError as error:
        # It is waited for, like one that goes down later. No data has passed yet, so the reason is safe.
        log.warning("waiting for the database", extra={"fields": {"reason": str(error.orig)}})
    if settings.database_url and not settings.broker_url and not supervised:
        log.warning("without PLURISK_BROKER_URL, steps reach only the workers that share PLURISK_DATA_DIR")
    return settings


def _end_with_the_supervisor() -> None:
    """The pipe closes however the supervisor dies, so even `kill -9` leaves nothing holding the port."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
