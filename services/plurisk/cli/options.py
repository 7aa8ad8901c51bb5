"""The options that `study` and `compare` share. Each group is a dataclass, whose fields become flags."""

import functools
import inspect
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_ASKING, _READING = "The question", "Reading the file (by default, worked out from it)"

File = Annotated[Path, typer.Argument(help="The cohort: CSV, Excel, Parquet, JSON, SPSS, Stata or SAS.")]
ReportFile = Annotated[
    Path | None, typer.Option(help="Where to save the report. By default here, named after the file.")
]
OutcomeType = Literal["binary", "multiclass", "continuous", "time_to_event"]


def _asking(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=_ASKING)


def _reading(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel=_READING)


def json_option(text: str) -> Any:
    return typer.Option(help=text, parser=_json_object, metavar="JSON")


def _json_object(text: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise typer.BadParameter("Give a JSON object, with double quotes around its names.")


@dataclass(frozen=True)
class QuestionOptions:
    outcome: Annotated[
        str, _asking("The column to predict. With --time, the column of event codes.", "--outcome", "--event")
    ]
    type: Annotated[OutcomeType | None, _asking("The kind of outcome, where the column leaves doubt.")] = None
    positive: Annotated[str | None, _asking("The event's code, unless it is 1, true or yes.")] = None
    time: Annotated[str | None, _asking("The column of follow-up times, for a time to event.")] = None
    horizon: Annotated[float | None, _asking("Predict the risk by this time.")] = None
    censored: Annotated[list[str] | None, _asking("A code for censoring, by default 0. Repeatable.")] = None
    competing: Annotated[list[str] | None, _asking("The code of a competing event. Repeatable.")] = None
    features: Annotated[
        list[str] | None, _asking("A column to use, by default all. Repeatable.", "--features", "--feature")
    ] = None
    exclude: Annotated[list[str] | None, _asking("A column to leave out. Repeatable.")] = None
    patient_id: Annotated[str | None, _asking("The column that identifies patients.")] = None
    drop_rows: Annotated[bool, _asking("Leave out incomplete rows, rather than impute.", "--drop-rows")] = (
        False
    )
    folds: Annotated[int, _asking("Of cross-validation.")] = 5
    seed: Annotated[int, _asking("The same seed gives the same result.")] = 0
    device: Annotated[Literal["auto", "cpu", "gpu"], _asking("Where to fit.")] = "auto"


@dataclass(frozen=True)
class ReadingOptions:
    format: Annotated[str | None, _reading("Such as csv, xlsx, parquet or spss.")] = None
    encoding: Annotated[str | None, _reading("Such as cp1250.")] = None
    delimiter: Annotated[str | None, _reading("The character between cells, or tab.")] = None
    decimal: Annotated[str | None, _reading("The decimal mark: point or comma.")] = None
    header_row: Annotated[int | None, _reading("The row of column names from 1, or 0 for none.")] = None
    sheet: Annotated[str | None, _reading("A worksheet's name, or its position from 1.")] = None
    missing: Annotated[list[str] | None, _reading("A cell that means missing. Repeatable.")] = None
    not_missing: Annotated[list[str] | None, _reading("A cell such as NA that is a value. Repeatable.")] = (
        None
    )
    date_order: Annotated[str | None, _reading("day_first or month_first.")] = None
    numeric: Annotated[list[str] | None, _reading("A column whose text counts as missing. Repeatable.")] = (
        None
    )
    categorical: Annotated[list[str] | None, _reading("A column of levels or codes. Repeatable.")] = None
    text: Annotated[list[str] | None, _reading("A column to keep as text. Repeatable.")] = None
    detection_limits: Annotated[str | None, _reading("For cells like <0.01: limit, half or missing.")] = None
    duplicate_headers: Annotated[str | None, _reading("number, to name a second age as age_2.")] = None
    ragged_rows: Annotated[str | None, _reading("For rows of the wrong length: pad or skip.")] = None
    skip_rows: Annotated[list[int] | None, _reading("A row to leave out, from 1. Repeatable.")] = None
    value_labels: Annotated[bool, _reading("Show the labels of SPSS and Stata, not their codes.")] = True

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lay out each parameter that is a dataclass as that class's own parameters, for Typer to see."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)
    }
    flat = [one for name, one in own.items() if name not in groups]
    flat += [one for group in groups.values() for one in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    keywords = [one.replace(kind=inspect.Parameter.KEYWORD_ONLY) for one in flat]
    gathered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathered.__annotations__ = {one.name: one.annotation for one in flat}
    return gathered


def as_flags(message: str) -> str:
    """A message of the service, with the fields that it names spelled as flags. What it quotes is kept."""
    reading = [field.name for field in fields(ReadingOptions)]
    compound = [name for name in reading if "_" in name] + ["patient_id", "search_space"]
    pattern = (
        r"(?<!\w)'.*?'(?!\w)|“.*?”"
        r"|\boutcome\.(type|positive|time|event|horizon|censored|competing)\b"
        rf"|(?<![\w/-])({'|'.join(compound)}|(?:{'|'.join(reading)})(?==))\b"
        r"|(?<=\bin )(not_missing|missing|numeric|categorical|text|exclude|features)\b(?=[.,]| to | or )"
        r"|^/(?:outcome/)?(\w+)(?=[\w/]*:)"
    )

    def flag(found: re.Match[str]) -> str:
        return f"--{found[found.lastindex].replace('_', '-')}" if found.lastindex else found[0]

    return re.sub(pattern, flag, message)
