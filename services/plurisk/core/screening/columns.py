"""Giving each column of a new dataset its role and its doubts, which are stored with it.

A large column is judged by a sample.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.limits import Limits
from plurisk.core.screening.corrections import as_entries, within
from plurisk.core.screening.names import NAMES_AN_AGE, name_words
from plurisk.core.screening.odd_values import (
    far_pile,
    is_top_coded,
    missing_codes,
    odd_zero,
    strays,
    two_units,
)
from plurisk.core.screening.repeats import repeated_identifiers
from plurisk.core.screening.roles import role_of
from plurisk.core.tables.conversions import USUAL_PAIRS, Change, usual_pairs
from plurisk.core.tables.options import Reading, ReadOptions
from plurisk.core.tables.raw import Context
from plurisk.core.tables.table import Column, Conversion, Doubt, Table, label
from plurisk.core.tables.typing.dates import SERIALS
from plurisk.core.values import Floats, Ints, Remedy
from plurisk.core.wording import counted, joined

_SLICES, _SLICE_ROWS = 16, 512
_FEWEST_ROWS = 10
MOST_ZEROS = 0.15


def screen_table(table: Table) -> Table:
    stated, repeated = set(table.conventions.lenient), repeated_identifiers(table)
    columns = [
        one.model_copy(update={"role": "identifier", "doubts": []})
        if one.name in repeated
        else _screened(table, one, one.name in stated)
        for one in table.columns
    ]
    return replace(table, columns=columns)


def screened(reading: Reading, options: ReadOptions) -> Reading:
    """With a warning for each kind of doubt, whose remedies are for an upload with these `options`."""
    table, context = screen_table(reading.table), Context(options, Limits())
    for column in table.columns:
        for doubt in column.doubts:
            then = " Models and summaries count it as missing." if doubt.clear else ""
            then = then or " A model that would use it asks first." * bool(doubt.values)
            context.decide(column.name, doubt.code, doubt.message + then, True, _remedies(column.name, doubt))
    return Reading(table, reading.read_as, [*reading.warnings, *context.warnings()])


def _remedies(name: str, doubt: Doubt) -> list[Remedy]:
    if doubt.code == "date_serials":
        return [Remedy.upload("Read them as dates", date=[name])]
    if doubt.code == "numbers_as_codes":
        return [Remedy.upload("Keep them as text", text=[name])]
    return [Remedy.upload("Empty those cells", missing_in=as_entries(name, doubt.values))] * bool(
        doubt.values
    )


def _screened(table: Table, column: Column, stated: bool) -> Column:
    if column.type != "numeric":
        return column.model_copy(update={"role": role_of(table, column, np.empty(0))})
    cells = table.cells(column.name)
    values, counts = np.unique(_sample(cells), return_counts=True)
    role, doubts = role_of(table, column, values, stated), []
    if role == "date":
        what = "dates such as 20240131" if values[0] > SERIALS[1] else "Excel's day numbers"
        message = f"It is read as numbers, which look like {what}. If so, list it in date."
        doubts = [Doubt(code="date_serials", message=message)]
    elif role == "code":
        message = (
            f"It is read as amounts, but numbers such as {label(float(values[0]))} look like codes, ids or "
            "phone numbers. If so, list it in text."
        )
        doubts = [Doubt(code="numbers_as_codes", message=message)]
    elif role == "measurement" and len(values) > 1 and counts.sum() >= _FEWEST_ROWS:
        doubts = list(_odd_values(column.name, cells, values, counts))
    return column.model_copy(update={"role": role, "doubts": doubts})


def _sample(cells: pa.ChunkedArray) -> Floats:
    if len(cells) > _SLICES * _SLICE_ROWS:
        starts = np.linspace(0, len(cells) - _SLICE_ROWS, _SLICES).astype(int).tolist()
        values = np.concatenate([np.asarray(cells[start : start + _SLICE_ROWS]) for start in starts])
    else:
        values = np.asarray(cells)
    return values[~np.isnan(values)]


def _odd_values(name: str, cells: pa.ChunkedArray, values: Floats, counts: Ints) -> Iterator[Doubt]:
    """Each rule sees the values that the ones before it left."""

    def ends(odd: Floats) -> tuple[float, float]:
        """The sample may lack the outermost values."""
        if len(odd) == 1 or len(cells) <= _SLICES * _SLICE_ROWS:
            return float(odd[0]), float(odd[-1])
        least, most = (one.as_py() for one in pc.min_max(cells).values())
        return (least, float(odd[-1])) if odd[0] == values[0] else (float(odd[0]), most)

    def doubt(code: str, ranges: list[tuple[float, float]], what: str, **more: Any) -> Doubt:
        nonlocal values, counts
        kept = ~within(values, ranges)
        values, counts = values[kept], counts[kept]
        shown = joined([" to ".join(dict.fromkeys(map(label, one))) for one in ranges])
        usual = f"{label(float(values[0]))} to {label(float(values[-1]))}"
        message = (
            f"It holds {shown} in {_rows(cells, ranges)}, where its other values run from {usual}. {what}"
        )
        return Doubt(code=code, message=message, values=ranges, **more)

    if codes := missing_codes(values, counts):
        yield doubt("missing_code", [(one, one) for one in codes], "That is a code for missing.", clear=True)
    if codes := missing_codes(values, counts, doubtful=True):
        yield doubt("possible_missing_code", [(one, one) for one in codes], "That may be a code for missing.")
    if odd_zero(values, counts):
        # Many zeros may be patients who had no dose at all.
        few = bool(counts[0] <= MOST_ZEROS * counts.sum())
        what = f"That {'is' if few else 'may be'} a code for missing."
        yield doubt("missing_code" if few else "possible_missing_code", [(0.0, 0.0)], what, clear=few)
    if any(sizes := strays(values, counts)):
        odd = [one for one in (values[: sizes[0]], values[len(values) - sizes[1] :]) if len(one)]
        yield doubt(
            "impossible_values", list(map(ends, odd)), "That is no measurement of its kind.", clear=True
        )
    if heaps := two_units(values, counts):
        low, high = ends(np.unique(heaps[0]))
        changes = [Conversion(low=low, high=high, **one._asdict()) for one in likely_changes(name, *heaps)]
        yield doubt("mixed_units", [(low, high)], "That looks like another unit.", conversions=changes)
    elif len(pile := far_pile(values, counts)):
        yield doubt("far_off_values", [ends(pile)], "That may be a code for missing.")
    elif NAMES_AN_AGE.fullmatch(name_words(name)) and is_top_coded(values, counts):
        message = (
            f"Its highest value, {label(float(values[-1]))}, is in {_rows(cells, [ends(values[-1:])])}, far "
            "more than the ages below it. If the ages are top-coded, models understate the oldest."
        )
        yield Doubt(code="top_coded", message=message)


def likely_changes(name: str, few: Floats, most: Floats) -> list[Change]:
    """The usual changes of unit that would put the `few` values among the others, and last the best fit.

    Those of the quantity that the name hints at go first.
    """
    usual, hinted = np.median(most), [pair.change for pair in usual_pairs(name)]
    known = [*hinted, *(pair.change for pair in USUAL_PAIRS), *map(Change, (7, 12, 24, 60, 365.25))]
    misfit = {
        change: abs(np.log(max((np.median(few) + change.offset) * change.factor / usual, 1e-9)))
        for one in known
        for change in (one, one.inverse())
    }
    # The two groups of patients may differ, so a hinted change has more room.
    error = 0.1 + 3 * np.log(most).std() / np.sqrt(len(few))
    named = [change for one in hinted for change in (one, one.inverse()) if misfit[change] < 2 * error]
    others = sorted((change for change in misfit if misfit[change] < error), key=misfit.__getitem__)
    return [*dict.fromkeys([*named, *others[: 2 * (not named)]])] or [
        Change(float(f"{usual / np.median(few):.3g}"))
    ]


def _rows(cells: pa.ChunkedArray, ranges: Sequence[tuple[float, float]]) -> str:
    return counted(int(within(np.asarray(cells), ranges).sum()), "row")
