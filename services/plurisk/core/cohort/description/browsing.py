"""How many of a table's rows meet some conditions, and the first of them."""

import numpy as np
from pydantic import Field

from plurisk.core.cohort.results import Chosen, NumberedRow
from plurisk.core.screening.corrections import without_clear_doubts
from plurisk.core.tables.conditions import Where, columns_in
from plurisk.core.tables.filtering import check_spelling, holds
from plurisk.core.tables.table import Table
from plurisk.core.values import Spec

_MOST_CELLS = 50_000


class Choice(Spec):
    where: Where = Field(default_factory=list, description="As in a question.")
    from_row: int = Field(1, ge=1, le=10**15, description="Show none before this row of the file.")
    limit: int = Field(0, ge=0, le=100, description="How many to show. A very wide table gives fewer.")


def choose_rows(table: Table, choice: Choice) -> Chosen:
    check_spelling(table, choice.where, "/where")
    read = without_clear_doubts(table, [table.find(name).name for name in columns_in(choice.where)])
    met, left = np.ones(table.row_count, dtype=bool), [table.row_count]
    for k, condition in enumerate(choice.where):
        met &= holds(read, condition, f"/where/{k}")
        left.append(int(met.sum()))
    count = min(choice.limit, _MOST_CELLS // len(table.columns) + 1)
    positions = np.flatnonzero(met)
    positions = positions[table.row_numbers(positions) >= choice.from_row][: count + 1]
    numbers = table.row_numbers(positions).tolist()
    rows = [
        NumberedRow(number=number, cells=cells)
        for number, cells in zip(numbers, table.rows_at(positions[:count]), strict=False)
    ]
    return Chosen(left=left, rows=rows, next_row=numbers[count] if len(numbers) > count else None)
