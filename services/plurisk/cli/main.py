"""The `plurisk` command. A subcommand is one file in `commands/`, and one line here."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from plurisk import __version__
from plurisk.processes import for_good

COMMANDS = {
    "study": "Find the models that are as good as any, average them, and say what the data support.",
    "review": "Say whether a study's or a set's models do what an expert expects, and what to use or to run.",
    "revise": "Make a study keep expectations or do without features, and say what that costs.",
    "necessity": "Say whether a good model could do without each feature of a study or a set.",
    "search": "Search for the models that predict about equally well, and show where they differ.",
    "fit": "Fit one model, by default a regression, and report what a paper would need of it.",
    "compare": "Fit a classical model and a network, and say which predicts better and what each relies on.",
    "validate": "Check a score or a model that you already use on your own patients, and over time.",
    "extract": "Make a cohort from raw tables of stays, results and codes, by a recipe.",
    "predict": "Predict for one patient, a file or raw tables, on the service at PLURISK_URL. It keeps none.",
    "aliases": "Make, move, list and delete the names that systems call, on the service at PLURISK_URL.",
    "sample-size": "Say how many patients a model will need, by Riley's criteria, before any data exist.",
    "serve": "Migrate, then run the API and one worker. It needs no other server.",
    "api": "Run the API.",
    "worker": "Run a worker.",
    "migrate": "Create the schema, or bring it up to this release's.",
    "simulate": "Write a simulated cohort, in which x1, x2 and x3 drive `disease` and z1, z2, ... don't.",
    "keys": "Make, list and revoke API keys.",
}


def command_named(name: str) -> Any:
    """Only the command that runs is imported, so that the others' libraries cost it no time."""
    with for_good():
        module = import_module(f"plurisk.cli.commands.{name.replace('-', '_')}")
    command = typer.main.get_command(module.app)
    command.name, command.help = name, COMMANDS[name]
    return command


class _Commands(TyperGroup):
    """It lists the commands by their lines above, and loads the one that is called."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        lines = {name: TyperCommand(name, help=text) for name, text in COMMANDS.items()}
        self.commands = {**lines, **self.commands}

    def resolve_command(self, context: Any, arguments: list[str]) -> Any:
        name, command, rest = super().resolve_command(context, arguments)
        return name, command_named(name) if name in COMMANDS else command, rest


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def plurisk() -> None:
    """Train every good clinical risk model, and see where they agree and where they don't."""


@app.command()
def version() -> None:
    """Print the version."""
    print(__version__)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, "plurisk")
    except Exception as error:
        # Only now, since it loads the client and the database's driver to know their errors.
        from plurisk.cli.errors import exit_with

        exit_with(error)
