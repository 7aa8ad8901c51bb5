"""What a user may say about a file, and what we say about how it was read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from plurisk.core.errors import quoted
from plurisk.core.tables.table import Table, folded
from plurisk.core.values import Notice, Remedy, Result, Spec

EXTENSIONS = {
    "xlsm": "xlsx",
    "ndjson": "jsonl",
    "sav": "spss",
    "zsav": "spss",
    "por": "spss",
    "dta": "stata",
    "sas7bdat": "sas",
    "xpt": "sas",
}
# The options that give a column its type, and those whose entries are `column:value`.
TYPE_OPTIONS = ("numeric", "categorical", "text", "date", "split")
COLUMN_OPTIONS = ("levels", "unit", "missing_in")
_CHARACTERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "point": "."}


def separate_names(entries: Iterable[str], names: Sequence[str]) -> list[str]:
    """`age,sex` becomes two. The longest run that is one of the `names` stays whole."""
    known, found = set(map(folded, names)), []
    longest = 1 + max((name.count(",") for name in names), default=0)
    for entry in entries:
        parts, start = entry.split(","), 0
        while start < len(parts):
            runs = enumerate(accumulate(parts[start : start + longest], "{},{}".format), 1)
            size, run = max((one for one in runs if folded(one[1]) in known), default=(1, parts[start]))
            found += [run] if size == len(parts) else [run.strip()] * bool(run.strip())
            start += size
    return found


def separate_settings(entries: Iterable[str], names: Sequence[str], *, alone: bool = False) -> list[str]:
    """`sbp:mmHg,pain:none,mild` becomes two: a comma ends an entry only before a name and its colon.

    The key may also be `name=code`. With `alone`, a name needs no value.
    """
    either = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    ending = r"(?::|=[^,:]*:" + "|(?=,)|$" * alone + ")"
    key, found = re.compile(rf"(?:^|,)\s*(?:{either})\s*{ending}", re.IGNORECASE), []
    for entry in entries:
        commas = [one.start() for one in key.finditer(entry) if one.start()] if "," in entry else []
        found += [entry[a + 1 : b].lstrip() for a, b in zip([-1, *commas], [*commas, None], strict=True)]
    return found


Format = Literal["csv", "tsv", "xlsx", "xls", "parquet", "json", "jsonl", "spss", "stata", "sas"]
DateOrder = Literal["day_first", "month_first"]
Mark = Literal[".", ","]


class ReadOptions(Spec):
    """Whatever is left out is worked out from the file. Rows are numbered from 1, as in a spreadsheet."""

    format: Format | None = Field(None, description="By default, known from the content.")
    encoding: str | None = Field(None, description="Needed unless it is UTF-8, UTF-16 or Windows-1252.")
    bad_bytes: Literal["replace"] | None = Field(None, description="Read what `encoding` can't as `�`.")
    delimiter: str | None = Field(None, description="The character between cells, or `tab`.")
    decimal: Mark | None = Field(None, description="The decimal mark.")
    header_row: int | None = Field(None, ge=0, description="The row of column names, or 0 if there is none.")
    last_row: PositiveInt | None = Field(None, description="The last row of data. Rows below are left out.")
    sheet: str | None = Field(
        None, description="One of the tables in a workbook, SAS transport file or JSON: its name or position."
    )
    missing: list[str] = Field(default_factory=list, description="More cells that mean missing, such as -1.")
    missing_in: list[str] = Field(
        default_factory=list, description="Numbers that mean missing in one column: `age:99`, `age:97..99`."
    )
    not_missing: list[str] = Field(
        default_factory=list, description="Usual spellings of missing, such as NA, that are values here."
    )
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    latest_year: int | None = Field(
        None, ge=1100, le=9000, description="Years of two digits lie in the century that ends with this one."
    )
    numeric: list[str] = Field(
        default_factory=list, description="Columns of numbers, in which anything else counts as missing."
    )
    categorical: list[str] = Field(default_factory=list, description="Columns whose cells are levels.")
    text: list[str] = Field(default_factory=list, description="Columns to keep as text.")
    date: list[str] = Field(
        default_factory=list, description="Columns of dates, in which anything else counts as missing."
    )
    split: list[str] = Field(
        default_factory=list, description="Columns of pairs like `141/83`, or of lists like `1,3`, to split."
    )
    levels: list[str] = Field(
        default_factory=list, description="A column's levels in order: `pain:none,mild,severe`."
    )
    unit: list[str] = Field(
        default_factory=list,
        description="The unit of a column's bare numbers, or the one to read its durations in: `stay:days`.",
    )
    detection_limits: Literal["limit", "half", "missing"] | None = Field(
        None, description="Read `<0.01` as 0.01, as 0.005 or as missing. `half` reads `>90` as 90."
    )
    duplicate_headers: Literal["number"] | None = Field(
        None, description="Name a second column `age` as `age_2`."
    )
    ragged_rows: Literal["pad", "skip"] | None = Field(
        None, description="End short rows with missing cells, or leave out rows of the wrong length."
    )
    skip_rows: list[PositiveInt] = Field(default_factory=list, description="Rows to leave out.")
    as_written: list[str] = Field(
        default_factory=list, description="Columns whose doubtful cells are right as they stand."
    )
    value_labels: bool = Field(True, description="Replace the codes of SPSS and Stata with their labels.")

    @field_validator("format", mode="before")
    @classmethod
    def _by_extension(cls, name: object) -> object:
        return EXTENSIONS.get(folded(name), folded(name)) if isinstance(name, str) else name

    @field_validator("delimiter", "decimal", mode="before")
    @classmethod
    def _by_name(cls, name: object) -> object:
        return _CHARACTERS.get(name.lower(), name) if isinstance(name, str) else name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, mark: str | None) -> str | None:
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError("Give one ASCII character other than a quote or a line end, or 'tab'.")
        return mark

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        try:
            if name is not None:
                "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError("Give a known text encoding, such as utf-8, cp1250 or shift_jis.") from None
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [name for option in TYPE_OPTIONS for name in set(getattr(self, option))]
        if len(set(names)) < len(names):
            raise ValueError("Give each column in only one of numeric, categorical, text, date and split.")
        if both := set(self.missing) & set(self.not_missing):
            raise ValueError(f"{quoted(sorted(both))} is in both missing and not_missing.")
        return self

    def separated(self, names: Sequence[str], options: Sequence[str]) -> Self:
        """With an entry for each column, where one entry of these `options` listed several."""
        own = {
            option: (separate_settings if option in COLUMN_OPTIONS else separate_names)(entries, names)
            for option in options
            if any("," in entry for entry in getattr(self, option)) and (entries := getattr(self, option))
        }
        return self.model_copy(update=own)

    def given(self, option: str, column: str) -> list[str]:
        """The values that one of `COLUMN_OPTIONS` gives for a column, whose name may itself hold colons."""
        parts = [entry.split(":", column.count(":") + 1) for entry in getattr(self, option)]
        return [value.strip() for *name, value in parts if folded(":".join(name)) == folded(column)]

    def completed(self, remedy: Remedy) -> Remedy:
        """A remedy whose lists also hold what was sent before, less whatever would contradict them."""
        patch: dict[str, Any] = dict(remedy.options)
        for rivals in (TYPE_OPTIONS, ("missing", "not_missing")):
            moved = {folded(entry) for option in rivals for entry in patch.get(option) or ()}
            for option in rivals:
                kept = [entry for entry in getattr(self, option) if folded(entry) not in moved]
                if patch.get(option, kept != getattr(self, option)):
                    patch[option] = kept + patch.get(option, []) or None
        for option in (*COLUMN_OPTIONS, "skip_rows", "as_written"):
            if patch.get(option):
                patch[option] = getattr(self, option) + patch[option]
        return Remedy.upload(remedy.label, **patch)


class Decision(Result):
    """Something that was done to one column."""

    column: str
    code: str
    message: str


class ReadAs(Result):
    """Each decision taken in reading a file. What doesn't apply to the file is null or empty."""

    format: Format | Literal["aggregation", "extraction", "log"]
    compression: Literal["gzip"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Mark | None = None
    date_order: DateOrder | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: list[str] = Field(default_factory=list, description="The spellings of missing that were met.")
    empty_rows: int = Field(0, description="How many empty rows below the header were left out.")
    empty_columns: int = Field(0, description="How many columns with no name and no cells were left out.")
    skipped_rows: list[int] = Field(
        default_factory=list, description="The first 100 other rows below the header that were left out."
    )
    columns: list[Decision] = Field(default_factory=list)


@dataclass(frozen=True)
class Reading:
    table: Table
    read_as: ReadAs
    warnings: list[Notice]
