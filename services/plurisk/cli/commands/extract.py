from pathlib import Path
from typing import Annotated

import typer

from plurisk.cli import flags
from plurisk.cli.extracting import extract_files, files_of, replay_fields
from plurisk.cli.options import ReadsFile
from plurisk.core.errors import InputError

app = typer.Typer(add_completion=False)


@app.command(cls=ReadsFile)
def extract(
    context: typer.Context,
    tables: Annotated[
        list[str],
        typer.Argument(help="Each as name=file or name=dataset: stays=stays.csv labs=a.csv labs=b.csv"),
    ],
    *,
    recipe: Annotated[Path | None, typer.Option(help="A JSON file that holds the recipe.")] = None,
    like: Annotated[str | None, typer.Option(help="An extracted dataset, whose recipe to replay.")] = None,
    as_of: flags.AsOf = None,
    readings: flags.Readings = None,
    out: Annotated[Path | None, typer.Option(help="Also save the rows, as CSV.")] = None,
) -> None:
    (reading,) = context.obj
    if (recipe is None) == (like is None):
        raise InputError("Give either --recipe or --like.")
    extract_files(files_of(tables), reading, out, recipe, like=like, **replay_fields(as_of, readings))
