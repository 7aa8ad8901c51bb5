"""What a request may say about doubtful values, and the table as it then reads."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from plurisk.core.errors import InputError, pointer_to
from plurisk.core.tables import spelling
from plurisk.core.tables.table import Conventions, Conversion, Inapplicable, Table, label, match
from plurisk.core.values import Bools, Code, Floats, Spec

Ranges = list[tuple[float, float]]


class Corrections(Spec):
    as_sent: list[str] = Field(
        default_factory=list, description="Columns to take as they are, whatever doubt there is about them."
    )
    missing_in: list[str] = Field(
        default_factory=list, description="Numbers that mean missing in one column: `age:300`, `age:97..99`."
    )
    convert: dict[str, Conversion] = Field(
        default_factory=dict, description="By column, the numbers that are in another unit."
    )
    blank_means: dict[str, Code] = Field(
        default_factory=dict, description="By column of the outcome, what an empty cell means."
    )
    inapplicable: dict[str, Inapplicable] = Field(
        default_factory=dict, description="By column, the rows in which an empty cell means a certain number."
    )

    def missing_ranges(self, table: Table) -> dict[str, Ranges]:
        found: dict[str, Ranges] = {}
        for position, entry in enumerate(self.missing_in):
            (name, _, ends), pointer = entry.rpartition(":"), f"/missing_in/{position}"
            numbers = spelling.declared_numbers(ends.split(".."), ".")
            if not name or not 1 <= len(numbers) == len(ends.split("..")) <= 2:
                raise InputError(
                    f"missing_in takes entries such as age:300 or age:97..99, and has '{entry}'.", pointer
                )
            found.setdefault(_numeric(table, name, pointer), []).append((min(numbers), max(numbers)))
        return found

    def about(self, table: Table) -> Self:
        """Only what is said of columns that the table has, with numbers where that matters."""
        names = [column.name for column in table.columns]
        numbers = [column.name for column in table.columns if column.type == "numeric"]
        own = {
            "missing_in": [one for one in self.missing_in if match(one.rpartition(":")[0], numbers)],
            "convert": {name: one for name, one in self.convert.items() if match(name, numbers)},
            "blank_means": {name: one for name, one in self.blank_means.items() if match(name, names)},
            "inapplicable": {
                name: one
                for name, one in self.inapplicable.items()
                if match(name, numbers) and match(one.column, names)
            },
        }
        return self.model_copy(update=own)

    def correcting(self, table: Table) -> Table:
        """A table that need not have every column that is spoken of."""
        return self.about(table).applied_to(table)

    def applied_to(self, table: Table) -> Table:
        """With conventions by which a model reads new patients likewise. A second time changes nothing."""
        if not (self.missing_in or self.convert or self.blank_means or self.inapplicable):
            return table
        for name, some in self.missing_ranges(table).items():
            values = table.numbers(name)
            table = _with_numbers(table, name, np.where(within(values, some), np.nan, values))
        for key, conversion in self.convert.items():
            name = _numeric(table, key, pointer_to("/convert", key))
            if table.conventions.conversions.get(name) != conversion:
                table = _with_numbers(table, name, conversion.applied_to(table.numbers(name)))
        for key, code in self.blank_means.items():
            column = table.find(key, pointer := pointer_to("/blank_means", key))
            cell = spelling.number(label(code), ".") if column.type == "numeric" else label(code)
            if cell is None or column.type == "date" or (column.levels and cell not in column.levels):
                raise InputError(f"Column '{column.name}' can't hold '{label(code)}'.", pointer)
            table = table.with_cells(column.name, table.cells(column.name).fill_null(cell).combine_chunks())
        for key, rule in self.inapplicable.items():
            name = _numeric(table, key, pointer := pointer_to("/inapplicable", key))
            codes, levels = table.codes(table.find(rule.column, f"{pointer}/column").name)
            rows = np.isin(codes, [levels.index(one) for one in match(label(rule.level), levels)])
            values = table.numbers(name)
            table = _with_numbers(table, name, np.where(rows & np.isnan(values), rule.value, values))
        return replace(table, conventions=Corrections.replayed_in(self, table.conventions, table))

    def replayed_in(self, own: Conventions, table: Table) -> Conventions:
        """A model's conventions, with these corrections under the table's names."""
        codes = {
            name: list(dict.fromkeys([*own.missing_codes.get(name, []), *some]))
            for name, some in self.missing_ranges(table).items()
        }
        rules = {
            table.find(name).name: rule.model_copy(update={"column": table.find(rule.column).name})
            for name, rule in self.inapplicable.items()
        }
        replayed = {
            "missing_codes": own.missing_codes | codes,
            "conversions": own.conversions
            | {table.find(name).name: one for name, one in self.convert.items()},
            "inapplicable": own.inapplicable | rules,
        }
        return own.model_copy(update=replayed)


def without_clear_doubts(table: Table, names: Collection[str]) -> Table:
    """With what clearly is no measurement counted as missing, in these columns."""
    doubts = ((one.name, doubt) for one in table.columns if one.name in names for doubt in one.doubts)
    entries = [entry for name, doubt in doubts if doubt.clear for entry in as_entries(name, doubt.values)]
    return Corrections(missing_in=entries).applied_to(table)


def as_entries(name: str, ranges: Ranges) -> list[str]:
    """For `missing_in`."""
    return [f"{name}:{'..'.join(dict.fromkeys(map(label, ends)))}" for ends in ranges]


def within(values: Floats, ranges: Sequence[tuple[float, float]]) -> Bools:
    found = np.zeros(len(values), dtype=bool)
    for low, high in ranges:
        found |= (low <= values) & (values <= high)
    return found


def _numeric(table: Table, name: str, pointer: str) -> str:
    if (column := table.find(name, pointer)).type != "numeric":
        raise InputError(f"Column '{column.name}' must hold numbers, and was read as {column.type}.", pointer)
    return column.name


def _with_numbers(table: Table, name: str, values: Floats) -> Table:
    return table.with_cells(name, pa.array(values, mask=np.isnan(values)))
