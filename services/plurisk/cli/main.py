"""The `plurisk` command. A subcommand is one file in `commands/`, and one line here."""

import typer

from plurisk.cli.commands import (
    api,
    compare,
    fit,
    keys,
    migrate,
    predict,
    sample_size,
    serve,
    simulate,
    study,
    validate,
    version,
    worker,
)
from plurisk.cli.errors import run
from plurisk.cli.options import Analysis, ReadsFile

app = typer.Typer(
    help="Train every good clinical risk model, and see where they agree and where they don't.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(cls=Analysis)(study.study)
app.command(cls=Analysis)(fit.fit)
app.command(cls=Analysis)(compare.compare)
app.command(cls=Analysis)(validate.validate)
app.command(cls=ReadsFile)(predict.predict)
app.command()(sample_size.sample_size)
app.command()(serve.serve)
app.command()(api.api)
app.command()(worker.worker)
app.command()(migrate.migrate)
app.command()(simulate.simulate)
app.command()(version.version)
app.add_typer(keys.app, name="keys")


def main() -> None:
    run(app)
