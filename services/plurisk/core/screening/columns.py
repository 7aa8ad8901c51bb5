"""Giving each column of a new dataset its role and its doubts, which are stored with it.

A large column is judged by a sample.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.limits import Limits
from plurisk.core.screening.names import NAMES_AN_AGE, name_words
from plurisk.core.screening.odd_values import far_pile, is_top_coded, missing_codes
from plurisk.core.screening.roles import role_of
from plurisk.core.tables.options import Reading, ReadOptions
from plurisk.core.tables.raw import Context
from plurisk.core.tables.table import Column, Doubt, Table, label
from plurisk.core.tables.typing.dates import SERIALS
from plurisk.core.values import Floats, Ints, Notice, Remedy
from plurisk.core.wording import by_count, counted, joined, listed

_SLICES, _SLICE_ROWS = 16, 512
_FEWEST_ROWS = 10


def screen_table(table: Table) -> Table:
    stated = set(table.conventions.lenient)
    return replace(table, columns=[_screened(table, one, one.name in stated) for one in table.columns])


def screened(reading: Reading, options: ReadOptions) -> Reading:
    """With a warning for each kind of doubt, whose remedies are for an upload with these `options`."""
    table = screen_table(reading.table)
    found = [*_code_warnings(table), *_other_warnings(table)]
    warnings = [
        one.model_copy(update={"remedies": list(map(options.completed, one.remedies))}) for one in found
    ]
    return Reading(table, reading.read_as, [*reading.warnings, *warnings])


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


def _rows(cells: pa.ChunkedArray, ranges: Sequence[tuple[float, float]]) -> str:
    within = (pc.and_(pc.greater_equal(cells, low), pc.less_equal(cells, high)) for low, high in ranges)
    return counted(sum(pc.sum(rows).as_py() for rows in within), "row")


def _odd_values(name: str, cells: pa.ChunkedArray, values: Floats, counts: Ints) -> Iterator[Doubt]:
    if codes := missing_codes(values, counts):
        ranges = [(code, code) for code in codes]
        yield Doubt(code="possible_missing_code", message=_rows(cells, ranges), values=ranges)
    elif len(pile := far_pile(values, counts)):
        rest = np.setdiff1d(values, pile)
        # The sample may lack the pile's outermost values.
        least, most = (one.as_py() for one in pc.min_max(cells).values())
        ends = (
            (pile[0], pile[0])
            if len(pile) == 1
            else (least, pile[-1])
            if pile[0] < rest[0]
            else (pile[0], most)
        )
        shown = list(dict.fromkeys(label(float(end)) for end in ends))
        message = (
            f"It holds {' to '.join(shown)} in {_rows(cells, [ends])}, far from its other values, "
            f"{label(float(rest[0]))} to {label(float(rest[-1]))}. If that is another unit, mend the file. "
            f"If it means missing, give missing_in={name}:{'..'.join(shown)}."
        )
        yield Doubt(code="far_off_values", message=message, values=[ends])
    elif NAMES_AN_AGE.fullmatch(name_words(name)) and is_top_coded(values, counts):
        top = [(values[-1], values[-1])]
        message = (
            f"Its highest value, {label(float(values[-1]))}, is in {_rows(cells, top)}, far more than the "
            "ages below it. If the ages are top-coded, models understate the oldest."
        )
        yield Doubt(code="top_coded", message=message, values=top)


def _other_warnings(table: Table) -> list[Notice]:
    context = Context(ReadOptions(), Limits())
    for column in table.columns:
        for doubt in column.doubts:
            ends = ["..".join(dict.fromkeys(map(label, one))) for one in doubt.values]
            remedies = {
                "date_serials": [Remedy.upload("Read them as dates", date=[column.name])],
                "numbers_as_codes": [Remedy.upload("Keep them as text", text=[column.name])],
                "far_off_values": [
                    Remedy.upload(
                        "Count the far-off values as missing",
                        missing_in=[f"{column.name}:{one}" for one in ends],
                    )
                ],
            }
            if doubt.code != "possible_missing_code":
                context.decide(column.name, doubt.code, doubt.message, True, remedies.get(doubt.code, []))
    return context.warnings()


def _code_warnings(table: Table) -> Iterator[Notice]:
    """`missing` holds for the whole file, so it is only advised if no other column has such a value."""
    coded: defaultdict[tuple[float, ...], dict[str, str]] = defaultdict(dict)
    for column in table.columns:
        for doubt in column.doubts:
            if doubt.code == "possible_missing_code":
                coded[tuple(low for low, _ in doubt.values)][column.name] = doubt.message
    for codes, places in coded.items():
        suspected = {name for group, columns in coded.items() if set(codes) <= set(group) for name in columns}
        others = (table.cells(one.name) for one in table.columns if one.name not in suspected)
        shown = [label(code) for code in codes]
        sought = {pa.float64(): pa.array(codes), pa.string(): pa.array(shown)}
        if any(
            cells.type in sought and pc.any(pc.is_in(cells, sought[cells.type])).as_py() for cells in others
        ):
            option, entries = "missing_in", [f"{name}:{code}" for name in places for code in shown]
        else:
            option, entries = "missing", shown
        looks = by_count(
            len(codes), "looks like a code for missing, but is", "look like codes for missing, but are"
        )
        where = listed(f"{rows} of '{name}'" for name, rows in places.items())
        advice = listed((f"{option}={entry}" for entry in entries), 4)
        yield Notice(
            code="possible_missing_code",
            message=f"{joined(shown)}, in {where}, {looks} read as measured. If so, give {advice}.",
            columns=list(places),
            remedies=[Remedy.upload(f"Count {joined(shown)} as missing", **{option: entries})],
        )
