"""Warning of numbers that aren't quantities: codes for missing, piles far from the rest, ids and dates.

The numbers stay as they are, since only the user knows. A large column is judged by a sample.
"""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables.dates import SERIALS
from plurisk.core.tables.outliers import far_pile, is_top_coded, missing_codes
from plurisk.core.tables.raw import Context
from plurisk.core.tables.table import Typed, label
from plurisk.core.values import Floats, Ints, Remedy
from plurisk.core.wording import by_count, counted, joined, listed

_SLICES, _SLICE_ROWS = 16, 512
_FEWEST_ROWS = 10
_DATE_NAME = re.compile(r"(?i)dat(e|um)(?![a-z])|(?<![a-z])(dob|dt|admitted|discharged|born|fecha)(?![a-z])")
_AGE_NAME = re.compile(r"(?i)(?<![a-z])(age|âge|alter|edad)(?![a-z])")
_CODE_NAME = re.compile(r"(?i)(?<![a-z])(icd|cpt|snomed|drg|loinc|fips)(?![a-z])")
_ID_NAME = re.compile(r"(?i)(id|key|mrn|number|num|no|nr|subject|patient)$|^id")


def check_numbers(typed: list[Typed], stated: set[str], context: Context) -> None:
    """`stated` names the columns that the user called numeric."""
    numeric = {column.name: cells for column, cells in typed if column.type == "numeric"}
    coded: defaultdict[tuple[float, ...], list[str]] = defaultdict(list)
    for name, cells in numeric.items():
        values, counts = np.unique(_sample(cells), return_counts=True)
        if not len(values) or (name not in stated and _is_no_amount(name, values, counts, context)):
            continue
        if len(values) < 2 or counts.sum() < _FEWEST_ROWS:
            continue
        if codes := missing_codes(values, counts):
            coded[codes].append(name)
        elif _names_rows(name, values):
            continue
        elif len(pile := far_pile(values, counts)):
            _warn_of_pile(name, cells, pile, values, context)
        elif _AGE_NAME.search(name) and is_top_coded(values, counts):
            message = (
                f"Its highest value, {label(float(values[-1]))}, is in {_rows(cells, *values[[-1, -1]])}, "
                "far more than the ages below it. If the ages are top-coded, models understate the oldest."
            )
            context.decide(name, "top_coded", message, warn=True)
    for codes, names in coded.items():
        suspected = {name for group, columns in coded.items() if set(codes) <= set(group) for name in columns}
        others = [cells for column, cells in typed if column.name not in suspected]
        _warn_of_codes(codes, {name: numeric[name] for name in names}, others, context)


def _sample(cells: pa.Array | pa.ChunkedArray) -> Floats:
    if len(cells) > _SLICES * _SLICE_ROWS:
        starts = np.linspace(0, len(cells) - _SLICE_ROWS, _SLICES).astype(int).tolist()
        values = np.concatenate([np.asarray(cells[start : start + _SLICE_ROWS]) for start in starts])
    else:
        values = np.asarray(cells)
    return values[~np.isnan(values)]


def _rows(cells: pa.Array | pa.ChunkedArray, low: float, high: float) -> str:
    return counted(pc.sum(pc.and_(pc.greater_equal(cells, low), pc.less_equal(cells, high))).as_py(), "row")


def _names_rows(name: str, values: Floats) -> bool:
    """Ids come in runs and have any length. Models find them by themselves."""
    return bool(_ID_NAME.search(name)) and not (values % 1).any()


def _is_no_amount(name: str, values: Floats, counts: Ints, context: Context) -> bool:
    low, high = float(values[0]), float(values[-1])
    serials = SERIALS[0] <= low <= high <= SERIALS[1] and _DATE_NAME.search(name)
    whole = low >= 1e7 and not (values % 1).any()
    compact = (
        whole and 19e6 < low <= high < 21e6 and ((values // 100 % 100 <= 12) & (values % 100 <= 31)).all()
    )
    if serials or (compact and (len(values) > 3 or _DATE_NAME.search(name))):
        what = "Excel's day numbers" if serials else "dates such as 20240131"
        message = f"It is read as numbers, which look like {what}. If so, list it in date."
        context.decide(
            name, "date_serials", message, True, [Remedy.upload("Read them as dates", date=[name])]
        )
        return True
    one_length = whole and low >= 1e8 and len(label(low)) == len(label(high)) and counts.sum() >= _FEWEST_ROWS
    listed_codes = _CODE_NAME.search(name) and low >= 1 and high >= 100 and len(values) > _FEWEST_ROWS
    if listed_codes or (one_length and not _names_rows(name, values)):
        message = (
            f"It is read as amounts, but numbers such as {label(low)} look like codes, ids or phone numbers. "
            "If so, list it in text."
        )
        context.decide(
            name, "numbers_as_codes", message, True, [Remedy.upload("Keep them as text", text=[name])]
        )
        return True
    return False


def _warn_of_pile(name: str, cells: pa.ChunkedArray, pile: Floats, values: Floats, context: Context) -> None:
    rest = np.setdiff1d(values, pile)
    # The sample may lack the pile's outermost values.
    extremes = [one.as_py() for one in pc.min_max(cells).values()]
    ends = (
        (pile[0], pile[0])
        if len(pile) == 1
        else (extremes[0], pile[-1])
        if pile[0] < rest[0]
        else (pile[0], extremes[1])
    )
    shown = list(dict.fromkeys(label(float(end)) for end in ends))
    entry = f"{name}:{'..'.join(shown)}"
    message = (
        f"It holds {' to '.join(shown)} in {_rows(cells, *ends)}, far from its other values, "
        f"{label(float(rest[0]))} to {label(float(rest[-1]))}. If that is another unit, mend the file. If it "
        f"means missing, give missing_in={entry}."
    )
    remedy = Remedy.upload("Count the far-off values as missing", missing_in=[entry])
    context.decide(name, "far_off_values", message, warn=True, remedies=[remedy])


def _warn_of_codes(
    codes: tuple[float, ...],
    columns: dict[str, pa.ChunkedArray],
    others: list[pa.ChunkedArray],
    context: Context,
) -> None:
    """`missing` holds for the whole file, so it is only advised if no other column has such a value."""
    shown = [label(code) for code in codes]
    sought = {pa.float64(): pa.array(codes), pa.string(): pa.array(shown)}
    if any(cells.type in sought and pc.any(pc.is_in(cells, sought[cells.type])).as_py() for cells in others):
        option, entries = "missing_in", [f"{name}:{code}" for name in columns for code in shown]
    else:
        option, entries = "missing", shown
    places = (
        f"{counted(pc.sum(pc.is_in(cells, sought[cells.type])).as_py(), 'row')} of '{name}'"
        for name, cells in columns.items()
    )
    looks = by_count(
        len(codes), "looks like a code for missing, but is", "look like codes for missing, but are"
    )
    advice = listed((f"{option}={entry}" for entry in entries), 4)
    context.warn(
        "possible_missing_code",
        f"{joined(shown)}, in {listed(places)}, {looks} read as measured. If so, give {advice}.",
        [Remedy.upload(f"Count {joined(shown)} as missing", **{option: entries})],
        list(columns),
    )
