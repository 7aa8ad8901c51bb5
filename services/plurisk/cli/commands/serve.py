import typer

from plurisk.cli.processes.startup import Concurrency, Host, Port
from plurisk.cli.processes.supervisor import supervise
from plurisk.settings import Settings

app = typer.Typer(add_completion=False)


@app.command()
def serve(host: Host = "127.0.0.1", port: Port = 8000, concurrency: Concurrency = None) -> None:
    raise typer.Exit(supervise(Settings(), host, port, concurrency))
