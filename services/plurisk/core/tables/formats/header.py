"""Finding the row of column names in a grid, and making the names usable."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context, free_name
from plurisk.core.values import Remedy

HEAD_ROWS = 100

DATUM = re.compile(r"[-+−]?[.,]?[0-9][-+0-9.,:/ TZeE]*")


def find_header(head: Sequence[Sequence[str]], context: Context) -> int:
    """The header's row number among a file's first rows, or 0 if the user says that there is none."""
    options = context.options
    cells = {
        number: [cell.strip(spelling.PADDING) for cell in row]
        for number, row in enumerate(head[: options.last_row], 1)
    }
    rows = {number: row for number, row in cells.items() if any(row) and number not in options.skip_rows}
    if not rows:
        raise InputError("The file is empty.")
    if options.header_row and options.header_row not in rows:
        raise InputError(
            f"header_row is {options.header_row}, but that row is empty, skipped or past the end.",
            "/header_row",
            [Remedy.upload("Find the header", header_row=None)] if not options.last_row else [],
        )
    number = _likeliest(rows, context) if options.header_row is None else options.header_row
    context.facts["header_row"] = number
    return number


def _likeliest(rows: dict[int, list[str]], context: Context) -> int:
    """The first row that is about as full as the data, unless a better row of names follows it."""
    filled = {number: sum(map(bool, row)) for number, row in rows.items()}
    usual = sorted(filled.values())[len(filled) * 3 // 4]
    first = header = next(number for number, count in filled.items() if 2 * count > usual)
    # One line that starts with # may be the header itself, as in `#id,age`.
    below = next(dropwhile(lambda number: rows[number][0].startswith("#"), rows), first)
    several = sum(number < below for number in rows) > 1 and not any(map(DATUM.fullmatch, rows[below]))
    if below > first and 2 * filled[below] > usual and (several or _names_columns(rows, below)):
        header = below
    fullest = filled[header]
    for number in [number for number in rows if header < number < header + 30]:
        above = [cell for cell in rows[header] if cell]
        fuller = filled[number] > fullest
        # A row of group names repeats itself. Export details are pairs, set off by an empty row.
        grouped = filled[number] == fullest and number == header + 1 and len(set(above)) < len(above)
        detailed = filled[number] == fullest == 2 and number - 1 not in rows and number - first <= 10
        if (fuller or grouped or detailed) and _names_columns(rows, number):
            header = number
        fullest = max(fullest, filled[number])

    data = _data_columns(rows, header)
    over_data = [cell for cell in _at(rows[header], data) if cell.lower() not in spelling.MISSING]
    if over_data and all(map(DATUM.fullmatch, over_data)):
        raise InputError(
            f"Row {header} looks like data, not column names: {quoted(rows[header], 5)}. Give the row of "
            "names as header_row, or header_row=0 if there is none.",
            "/header_row",
            [Remedy.upload("The file has no column names", header_row=0)],
        )
    lost = [
        number
        for number in rows
        if first < number < header
        and not rows[number][0].startswith("#")
        and 2 * sum(bool(DATUM.fullmatch(cell)) for cell in _at(rows[number], data)) > len(data)
        and 2 * filled[number] > filled[header] > 2
    ]
    if len(lost) > 1:
        raise InputError(
            f"Rows {first} and {header} could both be the column names, and the rows between them look like "
            "data. Give the row of names as header_row.",
            "/header_row",
            [
                Remedy.upload(f"Read the table below row {header}", header_row=header),
                Remedy.upload(f"Read the table below row {first}", header_row=first, last_row=lost[-1]),
            ],
        )
    if header != first:
        context.warn(
            "rows_above_header",
            f"Row {header} is taken for the column names, and the rows above it are left out. "
            "If that is wrong, give header_row.",
        )
    return header


def _at(row: list[str], positions: list[int]) -> list[str]:
    return [row[j] for j in positions if j < len(row)]


def _data_columns(rows: dict[int, list[str]], header: int) -> list[int]:
    """The columns that hold mostly numbers or dates just below a row."""
    balance: Counter[int] = Counter()
    for row in [row for number, row in rows.items() if number > header][:10]:
        for j, cell in enumerate(row):
            if cell.lower() not in spelling.MISSING:
                balance[j] += 1 if DATUM.fullmatch(cell) else -1
    return [j for j, count in balance.items() if count > 0]


def _names_columns(rows: dict[int, list[str]], number: int) -> bool:
    names = [cell for cell in rows[number] if cell]
    if len(set(names)) < len(names) or any(DATUM.fullmatch(name) for name in names):
        return False
    return any(
        name.lower() not in spelling.MISSING_NUMBER for name in _at(rows[number], _data_columns(rows, number))
    )


def unique_names(names: list[str], positions: list[int], context: Context) -> list[str]:
    """`positions` holds each column's number in the file."""
    taken, seen = set(names), set[str]()
    unique = []
    for name, position in zip(names, positions, strict=True):
        if name in seen:
            if context.options.duplicate_headers is None:
                row = f" in row {header}" if (header := context.facts.get("header_row")) else ""
                raise InputError(
                    f"Columns {positions[names.index(name)]} and {position} are both named '{name}'{row}. "
                    f"Rename one, or give duplicate_headers=number to read the second as '{name}_2'.",
                    "/duplicate_headers",
                    [Remedy.upload("Number the columns that share a name", duplicate_headers="number")],
                )
            original, name = name, free_name(name, taken)
            context.decide(name, "renamed", f"It is column {position}, a further one named '{original}'.")
        seen.add(name)
        unique.append(name)
    return unique
