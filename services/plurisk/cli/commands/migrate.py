import typer

from plurisk.cli.processes.startup import migrated
from plurisk.settings import Settings

app = typer.Typer(add_completion=False)


@app.command()
def migrate() -> None:
    typer.echo(f"The schema is at {migrated(Settings()).schema_version()}.", err=True)
