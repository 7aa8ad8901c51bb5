import csv
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from plurisk.core import sample_cohorts

app = typer.Typer(add_completion=False)


@app.command()
def simulate(
    file: Annotated[
        Path | None, typer.Argument(help="The CSV file to write. By default, standard output.")
    ] = None,
    rows: Annotated[int, typer.Option(min=1, help="How many patients.")] = 1000,
    irrelevant: Annotated[
        int, typer.Option(min=0, help="How many factors have no bearing on the outcome.")
    ] = 3,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    columns = sample_cohorts.simulate(rows, irrelevant, seed)
    with file.open("w", newline="") if file else nullcontext(sys.stdout) as output:
        writer = csv.writer(output, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(values.tolist() for values in columns.values()), strict=True))
