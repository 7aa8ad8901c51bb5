"""Reading new patients into a model's feature matrix."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice

import numpy as np

from plurisk.core.cohort.new_patients.entries import NEW_LEVEL, Unreadable, entry, level_of_gaps
from plurisk.core.cohort.new_patients.population import outsiders
from plurisk.core.cohort.outcome.times import converted, time_unit
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Feature
from plurisk.core.tables.spelling import LARGEST, MISSING, NULLS, declared_numbers, unit_key
from plurisk.core.tables.table import Column, Conventions, Table, folded, match
from plurisk.core.values import Bools, Cell, Floats, Ints, Remedy, Row
from plurisk.core.wording import by_count, joined

_MOST_NEAR_MATCHES = 10
_LONGEST_COMPARED, _MOST_COMPARED = 100, 20_000


@dataclass(frozen=True)
class Patients:
    """A feature matrix. `new_level` marks cells whose level the model never saw, which count as missing.

    So do cells that are `unreadable`. That has, by feature, what may be wrong with one, in words that follow
    "which", and the position among those of each row's, or -1. `outside` has, by row and by condition of the
    model's population, who clearly fails it.
    """

    matrix: Floats
    new_level: Bools
    unreadable: dict[int, tuple[list[str], Ints]] = field(default_factory=dict)
    outside: Bools | None = None


def read_dataset(
    table: Table,
    features: Sequence[Feature],
    conventions: Conventions,
    rows: Ints | None = None,
    *,
    strict: bool = True,
) -> Patients:
    """`conventions` are the training data's, whose codes for missing and value labels hold here too.

    Every row is checked, but only these `rows` are kept, which are in order. If `strict`, a cell that
    can't be read is an error.
    """
    require_columns(table, features)
    kept = slice(None) if rows is None or len(rows) == table.row_count else rows
    matrix = np.empty((table.row_count if rows is None else len(rows), len(features)))
    new_level, unreadable = np.zeros(matrix.shape, dtype=bool), {}
    for j, feature in enumerate(features):
        column = table.find(feature.name, "/dataset_id")
        unit, expected = table.conventions.units.get(column.name), conventions.units.get(feature.name)
        if (given := time_unit(unit)) and (wanted := time_unit(expected)) and feature.levels is None:
            matrix[:, j] = _without_codes(
                converted(table.numbers(column.name)[kept], given, wanted), feature, conventions
            )
            continue
        if unit and expected and unit_key(unit) != unit_key(expected):
            raise InputError(
                f"Column '{column.name}' is in {unit}, but was in {expected} in training.", "/dataset_id"
            )
        if feature.levels is None and column.type == "numeric":
            matrix[:, j] = _without_codes(table.numbers(column.name)[kept], feature, conventions)
            continue
        codes, levels = table.codes(column.name)
        # The table spells its own numbers with a point, whatever the file did.
        mark = "." if column.type == "numeric" else table.conventions.of_column(column.name).decimal
        own = conventions.model_copy(update={"decimal": mark, "decimals": {}})
        entries, faults = np.full(len(levels) + 1, np.nan), np.full(len(levels) + 1, -1)
        entries[-1] = _entry_of_gaps(column, feature, levels, table.conventions)
        problems: dict[str, int] = {}
        for code, level in enumerate(levels):
            try:
                entries[code] = entry(level, feature, own)
            except Unreadable as problem:
                faults[code] = problems.setdefault(str(problem), len(problems))
                if not strict:
                    continue
                raise InputError(
                    f"Column '{column.name}' held numbers in training, but row "
                    f"{np.argmax(codes == code) + 1} holds '{level[:80]}', which {problem}.",
                    "/dataset_id",
                ) from None
        if problems:
            unreadable[j] = list(problems), faults[codes[kept]]
        unknown = (entries == NEW_LEVEL) & (feature.levels is not None)
        matrix[:, j], new_level[:, j] = np.where(unknown, np.nan, entries)[codes[kept]], unknown[codes[kept]]

    def cells(name: str) -> list[Cell] | None:
        if not table.has(name):
            return None
        codes, levels = table.codes(table.find(name).name)
        return np.array([*levels, None], dtype=object)[codes[kept]].tolist()

    done = table.conventions.conversions
    left = {name: one for name, one in conventions.conversions.items() if one not in done.values()}
    return Patients(
        _corrected(matrix, features, conventions.model_copy(update={"conversions": left})),
        new_level,
        unreadable,
        None if strict or not conventions.population else outsiders(conventions, len(matrix), cells),
    )


def _entry_of_gaps(column: Column, feature: Feature, held: Sequence[str], read_by: Conventions) -> float:
    """A model may have a level such as 'missing', which the upload has made into gaps."""
    said = {text.strip().lower() for text in (*read_by.missing, *read_by.not_missing, *held, "")}
    levels = [level for level in feature.levels or () if level.lower() not in said]
    if (level := level_of_gaps(column, levels)) is not None:
        return (feature.levels or ()).index(level)
    spelt = MISSING if column.missing_as is None else column.missing_as
    blank = not column.missing_as or "" in column.missing_as
    hidden = [level for level in levels if level.lower() in spelt or (blank and level in NULLS)]
    if hidden and column.missing:
        raise InputError(
            f"The model has the level {quoted(hidden)} of '{column.name}'. The upload read that as a gap, so "
            "it can't be told from the column's other gaps. Upload the file again, with it in not_missing.",
            "/dataset_id",
            [
                Remedy.upload("Keep it as a level", not_missing=[*read_by.not_missing, *hidden]),
                Remedy.upload("It is as I sent it: it means a gap", missing=[*read_by.missing, *hidden]),
            ],
        )
    return math.nan


def require_columns(table: Table, features: Sequence[Feature]) -> None:
    names = {folded(column.name) for column in table.columns}
    if absent := [feature.name for feature in features if folded(feature.name) not in names]:
        near = _near_matches(absent, [column.name for column in table.columns], features)
        raise InputError(
            f"The dataset has no column {quoted(absent)}, which the model needs. {_asking(near)}".strip(),
            "/dataset_id",
        )


def check_dataset(table: Table, features: Sequence[Feature], conventions: Conventions) -> None:
    """Raise what `read_dataset` would, reading only the columns that could give trouble."""
    numbers = {column.name for column in table.columns if column.type == "numeric"}
    names = {column.name for column in table.columns}
    doubtful = [
        feature
        for feature in features
        if feature.name not in (numbers if feature.levels is None else names)
        or feature.name in conventions.units
        or (feature.levels and any(level.lower() in MISSING for level in feature.levels))
    ]
    read_dataset(table, doubtful, conventions)


def _without_codes(values: Floats, feature: Feature, conventions: Conventions) -> Floats:
    declared = [(code, code) for code in declared_numbers(conventions.missing, conventions.decimal)]
    for low, high in declared + conventions.missing_codes.get(feature.name, []):
        values = np.where((low <= values) & (values <= high), np.nan, values)
    return values


def read_rows(
    rows: Sequence[Row], features: Sequence[Feature], conventions: Conventions, pointer: str = "/rows"
) -> Patients:
    matrix = np.empty((len(rows), len(features)))
    new_level, unreadable = np.zeros(matrix.shape, dtype=bool), dict[int, tuple[list[str], Ints]]()
    codes, coded = set(declared_numbers(conventions.missing, conventions.decimal)), conventions.missing_codes
    for i, row in enumerate(rows):
        try:
            cells = [row[feature.name] for feature in features]
        except KeyError:
            cells = _by_close_names(row, features, f"{pointer}/{i}")
        # One patient's prediction waits on this loop, so a plain number passes without a call.
        for j, (cell, feature) in enumerate(zip(cells, features, strict=True)):
            if cell is None:
                cells[j] = math.nan
            elif not (
                (type(cell) is float or type(cell) is int)
                and feature.levels is None
                and -LARGEST <= cell <= LARGEST
                and not (codes and cell in codes)
                and not (coded and feature.name in coded)
            ):
                try:
                    cells[j] = entry(cell, feature, conventions)
                except Unreadable as problem:
                    problems, which = unreadable.setdefault(j, ([], np.full(len(rows), -1)))
                    cells[j], which[i] = math.nan, len(problems)
                    problems.append(str(problem))
                if feature.levels is not None and cells[j] == NEW_LEVEL:
                    cells[j], new_level[i, j] = math.nan, True
        matrix[i] = cells
    outside = None
    if conventions.population:
        each = [_outside(row, conventions) for row in rows]
        outside = np.reshape(each, (len(rows), len(conventions.population)))
    return Patients(_corrected(matrix, features, conventions), new_level, unreadable, outside)


def _outside(row: Row, conventions: Conventions) -> Bools:
    def cell(name: str) -> list[Cell] | None:
        return [row[keys[0]]] if (keys := [name] if name in row else match(name, row)) else None

    return outsiders(conventions, 1, cell)


def _by_close_names(row: Row, features: Sequence[Feature], pointer: str) -> list[Cell]:
    """A key may differ in case and outer spaces, unless it is another feature's own name."""
    own = {feature.name for feature in features}
    close: dict[str, list[str]] = {folded(name): [] for name in own}
    for key in row:
        if key not in own and (alike := close.get(folded(key))) is not None:
            alike.append(key)
    keys = [[f.name] if f.name in row else match(f.name, close[folded(f.name)]) for f in features]
    if absent := [feature.name for feature, found in zip(features, keys, strict=True) if not found]:
        near = _near_matches(absent, row, features)
        advice = _asking(near) or "Send every feature, with null only for a value that isn't known."
        raise InputError(f"The row lacks {quoted(absent)}. {advice}", pointer)
    meant: dict[str, str] = {}
    for feature, found in zip(features, keys, strict=True):
        if len(found) > 1:
            raise InputError(f"{quoted(found)} could each be '{feature.name}'. Give the exact name.", pointer)
        if (other := meant.setdefault(found[0], feature.name)) != feature.name:
            raise InputError(
                f"'{found[0]}' could mean '{other}' or '{feature.name}'. Give exact names.", pointer
            )
    return [row[key] for key in meant]


def _near_matches(absent: Sequence[str], given: Iterable[str], features: Sequence[Feature]) -> dict[str, str]:
    """For features that are absent, the most similar of the `given` names that is no feature."""
    own = {folded(feature.name) for feature in features}
    spare = {
        folded(name)[:_LONGEST_COMPARED]: name
        for name in islice(given, _MOST_COMPARED)
        if folded(name) not in own
    }
    near = {}
    for name in absent[:_MOST_NEAR_MATCHES]:
        wanted = folded(name)[:_LONGEST_COMPARED]
        longer = [
            other for other in spare if other.startswith(wanted) and not other[len(wanted) :][:1].isalpha()
        ]
        if found := get_close_matches(wanted, spare, 1, 0.65) or longer:
            near[name] = spare.pop(found[0])
    return near


def _asking(near: dict[str, str]) -> str:
    pairs = joined([f"'{given[:_LONGEST_COMPARED]}' meant for '{name}'" for name, given in near.items()])
    return f"Is {pairs}? Then correct the {by_count(len(near), 'name', 'names')}." if near else ""


def _corrected(matrix: Floats, features: Sequence[Feature], conventions: Conventions) -> Floats:
    """In place, with the other units and the gaps that mean a value read as they were in training."""
    if not (conventions.conversions or conventions.inapplicable):
        return matrix
    position = {feature.name: j for j, feature in enumerate(features)}
    for name, conversion in conventions.conversions.items():
        if (j := position.get(name)) is not None:
            matrix[:, j] = conversion.applied_to(matrix[:, j])
    for name, rule in conventions.inapplicable.items():
        if (j := position.get(name)) is not None and (k := position.get(rule.column)) is not None:
            rows = matrix[:, k] == entry(rule.level, features[k], conventions)
            matrix[rows & np.isnan(matrix[:, j]), j] = rule.value
    return matrix
