"""How one column's values are spread, in enough detail to draw it and to choose an outcome's codes."""

import numpy as np
from pydantic import Field

from plurisk.core.cohort.description.table_one import MAX_LISTED_LEVELS
from plurisk.core.cohort.results import LevelCount
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Floats, Result

_MOST_CODES = 12
_BINS = 20


class Histogram(Result):
    """Bins of equal width from the 1st to the 99th percentile, so that a stray value can't squash them."""

    start: float
    end: float
    counts: list[int]
    below: int = Field(description="The values below `start`.")
    above: int


class NumberSpread(Result):
    lowest: float | None = Field(description="Null for a key that may not see rows.")
    median: float
    highest: float | None
    histogram: Histogram | None = Field(description="Null where the values are listed as `levels`.")


class ColumnDistribution(Result):
    """Identifiers and text have only their name."""

    name: str
    identifier: bool = Field(description="It looks like an id or a code, so is no feature unless named.")
    numbers: NumberSpread | None = None
    levels: list[LevelCount] | None = Field(
        None,
        description=f"In their order: a category's {MAX_LISTED_LEVELS} commonest, or a number's values if "
        f"there are at most {_MOST_CODES}.",
    )
    dates: tuple[str, str] | None = Field(None, description="The first and the last day.")


def distribution_of(table: Table, column: Column) -> ColumnDistribution:
    name, identifier = column.name, column.is_label
    bare = ColumnDistribution(name=name, identifier=identifier)
    if identifier or column.type == "text" or not column.distinct:
        return bare
    if column.type == "date":
        days = np.floor(_known(table.days(name))).astype("datetime64[D]")
        return bare.model_copy(update={"dates": (str(days.min()), str(days.max()))})
    listed = column.type == "categorical" or column.distinct <= _MOST_CODES
    numbers = None
    if column.type == "numeric":
        values = _known(table.numbers(name))
        numbers = NumberSpread(
            lowest=values.min(),
            median=float(np.median(values)),
            highest=values.max(),
            histogram=None if listed else _histogram(values),
        )
    return bare.model_copy(update={"numbers": numbers, "levels": _levels(table, name) if listed else None})


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _histogram(values: Floats) -> Histogram:
    start, end = np.quantile(values, [0.01, 0.99], method="nearest")
    if start == end:
        start, end = values.min(), values.max()
    counts, _ = np.histogram(values, np.linspace(start, end, _BINS + 1))
    below, above = int((values < start).sum()), int((values > end).sum())
    return Histogram(start=start, end=end, counts=counts.tolist(), below=below, above=above)


def _levels(table: Table, name: str) -> list[LevelCount]:
    codes, levels = table.codes(name)
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_LISTED_LEVELS])
    return [LevelCount(level=levels[k], count=counts[k], share=counts[k] / counts.sum()) for k in commonest]
