import typer

from plurisk.cli.flags import Concurrency, Host, Port


def serve(host: Host = "127.0.0.1", port: Port = 8000, concurrency: Concurrency = None) -> None:
    """Migrate, then run the API and one worker. It needs no other server."""
    from plurisk.cli.processes.supervisor import supervise
    from plurisk.settings import Settings

    raise typer.Exit(supervise(Settings(), host, port, concurrency))
