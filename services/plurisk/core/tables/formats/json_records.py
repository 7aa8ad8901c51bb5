"""JSON and JSON Lines. A row's number is its record's position."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from plurisk.core.errors import InputError, LimitError
from plurisk.core.limits import Limit
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.header import HEAD_ROWS, find_header
from plurisk.core.tables.formats.sheets import Sheet, chosen_table
from plurisk.core.tables.raw import Context, RawTable, as_text, gather
from plurisk.core.wording import counted

_SPACE = re.compile(r"\s*")
_SHAPES = "Give a list of objects, one for each row, or one such object on each line."


def read_json(data: bytes, context: Context) -> RawTable:
    values = list(_values(data.decode(), context))
    lines = len(values) > 1 or context.options.format == "jsonl"
    context.facts["format"] = "jsonl" if lines else "json"
    if not values:
        raise InputError("The file is empty.")
    return _table(values if lines else values[0], context)


def _values(text: str, context: Context) -> Iterator[Any]:
    cells = 0

    def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal cells
        cells += len(pairs)
        context.limits.enforce(Limit.CELLS, cells, "cells in a dataset")
        if len(found := dict(pairs)) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"An object has the key '{twice}' twice. Rename or remove one.")
        return found

    decoder = json.JSONDecoder(object_pairs_hook=record, strict=False)
    position = count = 0
    try:
        while (position := _skip_space(text, position)) < len(text):
            value, position = decoder.raw_decode(text, position)
            count += 1
            context.check_size(count, 1)
            yield value
    except json.JSONDecodeError as error:
        raise InputError(
            f"The file is not valid JSON, or is cut short. {error.msg.removesuffix(' at')} at line "
            f"{error.lineno}, column {error.colno}: '{text[error.pos : error.pos + 20].strip()}'."
        ) from None
    except RecursionError:
        most = context.limits.max_json_depth
        raise LimitError(
            f"The JSON is nested past the limit of {most} levels (PLURISK_MAX_JSON_DEPTH)."
        ) from None


def _skip_space(text: str, position: int) -> int:
    return found.end() if (found := _SPACE.match(text, position)) else position


def _table(value: Any, context: Context) -> RawTable:
    if isinstance(value, dict):
        return _from_object(value, context)
    if not isinstance(value, list) or not value:
        raise InputError(f"The JSON holds no rows. {_SHAPES}")
    if all(isinstance(row, list) for row in value):
        head = value[: (context.options.header_row or 0) + HEAD_ROWS]
        header = find_header([[as_text(cell) for cell in row] for row in head], context)
        return _from_lists(
            value[header - 1] if header else [""] * len(value[0]), value[header:], header + 1, context
        )
    context.check_size(len(value), 1)
    keys: dict[str, None] = {}
    for position, row in enumerate(value):
        if not isinstance(row, dict):
            raise InputError(f"Row {position + 1} is not an object. {_SHAPES}")
        if dict in map(type, row.values()):
            row = value[position] = _flat(row, position + 1, context)
        if not row.keys() <= keys.keys():
            keys |= dict.fromkeys(row)
            context.check_size(len(value), len(keys))
    _merge_spellings(keys, value, context)
    return gather(list(keys), (list(map(row.get, keys)) for row in value), 1, context)


def _merge_spellings(keys: dict[str, None], rows: list[dict[str, Any]], context: Context) -> None:
    """`Age` in some rows and `age` in the others would be two half-empty columns."""
    first: dict[str, str] = {}
    for key in list(keys):
        other = first.setdefault(spelling.tidy(key).casefold(), key)
        if other != key and not any(key in row and other in row for row in rows):
            for row in rows:
                if key in row:
                    row[other] = row.pop(key)
            context.decide(other, "merged_keys", f"Some rows spell its name '{key}'.")
            del keys[key]


def _flat(row: dict[str, Any], number: int, context: Context, depth: int = 1) -> dict[str, Any]:
    """{"labs": {"na": 140}} as {"labs.na": 140}."""
    context.limits.enforce(Limit.JSON_DEPTH, depth, "levels of nesting in JSON")
    pairs = []
    for key, cell in row.items():
        inner = _flat(cell, number, context, depth + 1) if isinstance(cell, dict) else None
        pairs += [(key, cell)] if inner is None else [(f"{key}.{name}", part) for name, part in inner.items()]
    if len(flat := dict(pairs)) < len(pairs):
        raise InputError(
            f"In row {number}, a nested key and a key with a dot have the same name. Rename one."
        )
    return flat


def _from_object(value: dict[str, Any], context: Context) -> RawTable:
    """A list of records under some key, or one of the ways in which pandas and R write a table."""
    parts = list(value.values())
    if isinstance(value.get("columns"), list):
        for rows in (value.get("data"), value.get("rows")):
            if isinstance(rows, list) and all(isinstance(row, list) for row in rows):
                return _from_lists(value["columns"], rows, 1, context)
    tables = [
        key for key, part in value.items() if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(tables) > 1:
        sheets = [Sheet(key, len(value[key])) for key in tables]
        tables = [chosen_table(tables, lambda: sheets, "table", context)]
    if tables:
        return _table(value[tables[0]], context)
    if parts and all(isinstance(part, list) for part in parts):
        if uneven := [key for key, part in value.items() if len(part) != len(parts[0])]:
            raise InputError(f"Column '{uneven[0]}' is not as long as column '{next(iter(value))}'.")
        return gather(list(value), zip(*parts, strict=True), 1, context)
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key.isdigit() for part in parts for key in part):
            index = list(dict.fromkeys(key for part in parts for key in part))
            return gather(list(value), ([part.get(key) for part in parts] for key in index), 1, context)
        if all(key.isdigit() for key in value):
            return _table([{"": key} | row for key, row in value.items()], context)
        raise InputError(f"The JSON is an object of objects, which could be rows or columns. {_SHAPES}")
    return _table([value], context)


def _from_lists(names: list[Any], rows: list[list[Any]], first_row: int, context: Context) -> RawTable:
    for number, row in enumerate(rows, first_row):
        if len(row) != len(names):
            raise InputError(
                f"Row {number} has {counted(len(row), 'cell')}, but the header has {len(names)}."
            )
    return gather([as_text(name) for name in names], rows, first_row, context)
