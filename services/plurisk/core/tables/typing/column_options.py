"""What the upload's options say about single columns, checked against the file."""

import csv

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.options import COLUMN_OPTIONS, ReadOptions
from plurisk.core.tables.raw import Context, RawTable
from plurisk.core.tables.table import ColumnType, folded, match
from plurisk.core.tables.typing.compounds import PAIR, split_column
from plurisk.core.tables.typing.survey import Survey
from plurisk.core.values import Remedy


def apply_options(raw: RawTable, context: Context) -> dict[str, ColumnType]:
    """Split columns, and give them their order, unit and codes for missing. Returns the types asked for."""
    options = context.options.separated([column.name for column in raw.columns], ["split"])
    for name in _named(raw, "split", options):
        position = [column.name for column in raw.columns].index(name)
        raw.columns[position : position + 1] = split_column(raw.columns[position], raw, context)
    kinds: tuple[ColumnType, ...] = ("numeric", "categorical", "text", "date")
    names = [column.name for column in raw.columns]
    options = context.options = options.separated(names, [*kinds, *COLUMN_OPTIONS, "as_written"])
    asked: dict[str, ColumnType] = {}
    for kind in kinds:
        for name, position in _named(raw, kind, options).items():
            if asked.setdefault(name, kind) != kind:
                raise InputError(f"Column '{name}' is given two types.", f"/{kind}/{position}")
    for option in COLUMN_OPTIONS:
        for position, entry in enumerate(getattr(options, option)):
            if not any(match(entry[:end], names) for end, sign in enumerate(entry) if sign == ":"):
                raise InputError(
                    f"{option} has '{entry}', which doesn't start with a column's name and a colon. The "
                    f"columns are {quoted(names, 20)}.",
                    f"/{option}/{position}",
                )
    for column in raw.columns:
        column.missing_codes = column.missing_codes + missing_ranges(column.name, options)
        column.unit = ([None, *options.given("unit", column.name)])[-1] or None
        for line in options.given("levels", column.name)[-1:]:
            if asked.get(column.name, "categorical") != "categorical" or not line:
                raise InputError(f"levels must list the levels of '{column.name}', as a category.", "/levels")
            column.order = next(csv.reader([" ".join(line.splitlines())], skipinitialspace=True))
    return asked


def _named(raw: RawTable, option: str, options: ReadOptions) -> dict[str, int]:
    """The columns that an option lists, each with its position in the list."""
    names, named = [column.name for column in raw.columns], {}
    for position, name in enumerate(getattr(options, option)):
        if len(found := match(name, names)) != 1:
            raise InputError(
                f"{option} lists '{name}', which is not the name of one column. The columns are "
                f"{quoted(found or names, 20)}.",
                f"/{option}/{position}",
            )
        named[found[0]] = position
    return named


def missing_ranges(column: str, options: ReadOptions) -> list[tuple[float, float]]:
    ranges = []
    for entry in options.given("missing_in", column):
        ends = entry.split("..")
        numbers = spelling.declared_numbers(ends, ".")
        if len(numbers) != len(ends) or len(ends) > 2:
            raise InputError(
                f"missing_in takes a number or a range such as 97..99, and has '{entry}' for '{column}'.",
                "/missing_in",
            )
        ranges.append((min(numbers), max(numbers)))
    return ranges


def check_emptied(found: Survey, context: Context) -> None:
    """For a column that is left without a value: refuse the option that took its values away."""
    cells, options = found.cells, context.options
    texts = [text for text in cells.texts(cells.counts > 0) if text.lower() not in spelling.MISSING_NUMBER]
    if not texts:
        return
    codes = {folded(code): code for code in options.missing}
    numbers = {spelling.number(key, options.decimal or "."): code for key, code in codes.items()}
    numbers.pop(None, None)
    hits = [codes.get(folded(text)) or numbers.get(spelling.number(text, ".")) for text in texts]
    if all(hits) and len(set(hits)) == 1:
        # Nothing is lost: the column was never filled in.
        message = f"Every value is '{texts[0]}', which counts as missing, so the column is empty."
        context.decide(cells.name, "empty_column", message, warn=True)
        return
    remedies: list[Remedy] = []
    if all(hits):
        option = "missing"
        remedies = [Remedy.upload("Keep these values", not_missing=list(dict.fromkeys(hits)))]
    elif found.numerals.bounds.any() and found.asked != "date":
        option = "detection_limits" if options.detection_limits else "numeric"
        remedies = [Remedy.upload("Read each bound as its limit", detection_limits="limit")]
    elif found.asked == "date" or (found.asked == "numeric" and not found.numerals.valid.any()):
        option = found.asked
        if cells.mostly_match(PAIR, ~found.absent):
            remedies = [Remedy.upload("Split the pairs into two columns", split=[cells.name])]
        rest = [name for name in getattr(options, option) if not match(name, [cells.name])]
        remedies.append(
            Remedy.upload(f"Leave it out of {option}", **{option: None})
            if not rest
            else Remedy.upload("Keep it as text", text=[cells.name])
        )
    else:
        option = "missing_in"
    raise InputError(
        f"{option} would leave column '{cells.name}' empty: every value, such as {quoted(texts[:2])}, would "
        "count as missing.",
        f"/{option}",
        remedies,
    )
