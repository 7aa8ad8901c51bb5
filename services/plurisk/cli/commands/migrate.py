import typer


def migrate() -> None:
    """Create the schema, or bring it up to this release's."""
    from plurisk.cli.schema import migrated
    from plurisk.settings import Settings

    typer.echo(f"The schema is at {migrated(Settings()).schema_version()}.", err=True)
