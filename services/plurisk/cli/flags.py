"""The flags that several commands take: the type, spelling and help of each."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from plurisk.cli.terminal import say
from plurisk.core.values import OutcomeKind

_ASKING, _READING = "The question", "Reading the file (by default, worked out from it)"


def _asking(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=_ASKING)


def _reading(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=_READING, **more)


def several(kind: Callable[[str], object]) -> dict[str, Any]:
    """For a repeatable flag whose values hold no comma, so that commas may stand between them."""

    def each(entries: list[str] | None) -> list[object]:
        parts = [part.strip() for entry in entries or [] for part in entry.split(",")]
        try:
            return [kind(part) for part in parts if part]
        except ValueError:
            raise typer.BadParameter(
                f"Give {'whole ' * (kind is int)}numbers, with commas between."
            ) from None

    return {"parser": str, "callback": each, "metavar": "A,B"}


def _cells(entries: list[str] | None) -> list[str]:
    """A cell may hold a comma, so an entry stands whole too. One like 99,9 or `no, refused` is only that."""
    cells: list[str] = []
    for entry in entries or []:
        if re.fullmatch(r"-?\d+,\d+", entry):
            say(f"'{entry}' is taken as one number with a decimal comma. For two, repeat the flag.")
        elif "," in entry and ", " not in entry:
            cells += filter(None, entry.split(","))
        cells.append(entry)
    return cells


def json_option(text: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, parser=_json_object, metavar="JSON", rich_help_panel=panel)


def _json_object(text: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise typer.BadParameter("Give a JSON object, with double quotes around its names.")


File = Annotated[
    Path, typer.Argument(help="The cohort: CSV, Excel, Parquet, JSON, SPSS, Stata or SAS, or a dataset's id.")
]
AsOf = Annotated[
    str | None, typer.Option(help="The moment, for everyone who is in hospital then: 2025-03-01T06:00.")
]
Readings = Annotated[
    str | None, typer.Option(help="As JSON, how to read units and codes that the recipe has not met.")
]
ReportFile = Annotated[
    Path | None, typer.Option(help="Where to save the report. By default here, named after the file.")
]

Outcome = Annotated[
    str, _asking("The column to predict. With --time, the column of event codes.", "--outcome", "--event")
]
Kind = Annotated[OutcomeKind | None, _asking("The kind of outcome, where the column leaves doubt.")]
Scale = Annotated[Literal["linear", "log"] | None, _asking("For a number. By default log, if it is skewed.")]
Positive = Annotated[list[str] | None, _asking("The event's code, unless it is 1, true or yes. Repeatable.")]
Time = Annotated[str | None, _asking("The column of follow-up times, for a time to event.")]
Horizon = Annotated[float | None, _asking("Predict the risk by this time.")]
Horizons = Annotated[
    list[float] | None,
    typer.Option(
        help="More times to predict by: 30,365. Repeatable.", rich_help_panel=_ASKING, **several(float)
    ),
]
Censored = Annotated[list[str] | None, _asking("A code for censoring, by default 0. Repeatable.")]
Competing = Annotated[list[str] | None, _asking("The code of a competing event. Repeatable.")]
Features = Annotated[
    list[str] | None,
    _asking("Columns to use, by default all: age,sex. Repeatable.", "--features", "--feature"),
]
Exclude = Annotated[list[str] | None, _asking("Columns to leave out: id,name. Repeatable.")]
Expect = Annotated[
    list[str] | None,
    _asking(
        "A shape for every patient: age:increasing, bmi:u_shaped or sbp:increasing:120..200. Repeatable."
    ),
]
PatientId = Annotated[str | None, _asking("The column that identifies patients.")]
Where = Annotated[
    list[str] | None,
    _asking("Use only such rows: 'age>=50', 'ward in A,B' or 'age<18 or bmi missing'. Repeatable."),
]
ValidationWhere = Annotated[list[str] | None, _asking("Hold out such rows: 'admitted>=2024'. Repeatable.")]
KnownAtPrediction = Annotated[
    list[str] | None, _asking("Columns that look like leaks, but are known in time. Repeatable.")
]
AsSent = Annotated[list[str] | None, _asking("Columns to take as they are, despite a doubt. Repeatable.")]
FirstVisit = Annotated[str | None, _asking("Use only each patient's first row, by this column.")]
Landmark = Annotated[str | None, _asking("The time of each row's visit, from which its follow-up runs.")]
Entry = Annotated[str | None, _asking("The time at which each row comes under observation.")]
ChangesAt = Annotated[
    list[str] | None, _asking("A feature, and the column of the time when it came about: transplant:wait.")
]
Copies = Annotated[bool, _asking("Count rows that are copies or near copies as one patient.")]
BlankMeans = Annotated[list[str] | None, _asking("What an empty outcome means: died:0.")]
Convert = Annotated[dict[str, Any] | None, json_option("By column, numbers in another unit.", _ASKING)]
Inapplicable = Annotated[dict[str, Any] | None, json_option("By column, gaps that mean a number.", _ASKING)]
DropRows = Annotated[bool, _asking("Leave out incomplete rows, rather than impute.", "--drop-rows")]
Folds = Annotated[int, _asking("Of cross-validation.")]
Seed = Annotated[int, _asking("The same seed gives the same result.")]
Device = Annotated[Literal["auto", "cpu", "gpu"], _asking("Where to fit.")]
Start = Annotated[str | None, _asking("The date on which follow-up began. --time is then its last date.")]
TimeUnit = Annotated[str | None, _asking("The unit of --horizon, such as days or years.")]
Weights = Annotated[
    str | None, _asking("A column of sampling weights, as in a survey or a case-cohort sample.")
]
Prevalence = Annotated[
    float | None, _asking("For a case-control sample: the population's share with the outcome, such as 0.02.")
]
FoldBy = Annotated[str | None, _asking("A column of sites, each of which is left out in turn.")]
Sample = Annotated[
    int | None, _asking("Cross-validate on this many random rows. A study samples a large cohort by itself.")
]
MultipleImputation = Annotated[
    bool, _asking("For a regression: impute many times, and pool by Rubin's rules.", "--multiple-imputation")
]
Titles = Annotated[
    list[str] | None,
    _asking("Words for a column or a code: sbp:pressure, status=2:death. Repeatable.", "--title"),
]

Format = Annotated[str | None, _reading("Such as csv, xlsx, parquet or spss.")]
Encoding = Annotated[str | None, _reading("Such as cp1250.")]
Delimiter = Annotated[str | None, _reading("The character between cells, or tab.")]
Decimal = Annotated[str | None, _reading("The decimal mark: point or comma.")]
HeaderRow = Annotated[int | None, _reading("The row of column names from 1, or 0 for none.")]
Sheet = Annotated[str | None, _reading("One of the file's tables: its name, or its position from 1.")]
Missing = Annotated[list[str] | None, _reading("A cell that means missing. Repeatable.", callback=_cells)]
NotMissing = Annotated[
    list[str] | None, _reading("A cell such as NA that is a value. Repeatable.", callback=_cells)
]
DateOrder = Annotated[str | None, _reading("day_first or month_first.")]
Numeric = Annotated[list[str] | None, _reading("A column whose text counts as missing. Repeatable.")]
Categorical = Annotated[list[str] | None, _reading("A column of levels or codes. Repeatable.")]
TextColumns = Annotated[list[str] | None, _reading("A column to keep as text. Repeatable.")]
DetectionLimits = Annotated[str | None, _reading("For cells like <0.01: limit, half or missing.")]
DuplicateHeaders = Annotated[str | None, _reading("number, to name a second age as age_2.")]
RaggedRows = Annotated[str | None, _reading("For rows of the wrong length: pad or skip.")]
SkipRows = Annotated[list[int] | None, _reading("A row to leave out, from 1. Repeatable.", **several(int))]
ValueLabels = Annotated[bool, _reading("Show the labels of SPSS and Stata, not their codes.")]
BadBytes = Annotated[str | None, _reading("replace, to read on past bytes that the encoding lacks.")]
LastRow = Annotated[int | None, _reading("The last row of data. Rows below it are left out.")]
MissingIn = Annotated[list[str] | None, _reading("Missing in one column: age:99 or age:97..99. Repeatable.")]
Date = Annotated[list[str] | None, _reading("A column of dates, whose other cells are missing. Repeatable.")]
Split = Annotated[list[str] | None, _reading("A column of pairs like 141/83, or lists like 1,3. Repeatable.")]
Levels = Annotated[list[str] | None, _reading("Levels in order: pain:none,mild,severe. Repeatable.")]
Unit = Annotated[list[str] | None, _reading("A column's unit: sbp:mmHg, stay:days. Repeatable.")]
LatestYear = Annotated[int | None, _reading("The last year that a year of two digits may mean.")]
AsWritten = Annotated[list[str] | None, _reading("A column whose doubtful cells are right. Repeatable.")]


Margin = Annotated[
    float | None,
    typer.Option(help="The share of the gain over the average that may be lost, by default 0.1."),
]
Threshold = Annotated[
    float | None, typer.Option(help="The risk at which you would act, such as 0.2. By default, the mean.")
]
