from pathlib import Path
from typing import Annotated

import typer

from plurisk.cli import flags
from plurisk.cli.extracting import files_of, predict_tables, replay_fields
from plurisk.cli.options import ReadingOptions, ReadsFile
from plurisk.cli.predicting import predict_file, predict_one
from plurisk.core.errors import InputError

app = typer.Typer(add_completion=False)


@app.command(cls=ReadsFile)
def predict(
    context: typer.Context,
    target: Annotated[str, typer.Argument(help="The id of a study, a model or a set, or an alias.")],
    patients: Annotated[
        list[str], typer.Argument(help="A file of patients, or one patient's values: age=52 sex=F ldl=")
    ],
    *,
    tables: Annotated[
        bool,
        typer.Option(
            "--tables", help="They are raw tables, for the model's recipe: stays=stays.csv labs=labs.csv"
        ),
    ] = False,
    as_of: flags.AsOf = None,
    readings: flags.Readings = None,
    threshold: Annotated[
        float | None, typer.Option(help="The risk at which you would act. By default, the study's.")
    ] = None,
    patient_id: Annotated[str | None, typer.Option(help="A column to copy into the predictions.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Where to save a file's predictions. By default here, named after it.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="For research: answer even where a risk would be withheld.")
    ] = False,
) -> None:
    (reading,) = context.obj
    if tables and not patient_id:
        return predict_tables(
            target, files_of(patients), reading, threshold, out, force, **replay_fields(as_of, readings)
        )
    if tables or as_of or readings:
        raise InputError("--as-of and --readings go with --tables, and --patient-id doesn't.")
    if len(patients) == 1 and ("=" not in patients[0] or Path(patients[0]).is_file()):
        return predict_file(target, Path(patients[0]), reading, threshold, patient_id, out, force)
    if out or patient_id or reading != ReadingOptions():
        raise InputError("--out, --patient-id and the flags for reading go with a file of patients.")
    return predict_one(target, patients, threshold, force)
