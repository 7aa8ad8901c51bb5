"""Warning of numbers that aren't quantities: codes for missing, piles far from the rest, ids and dates.

The numbers stay as they are, since only the user knows. A large column is judged by a sample.
"""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables.dates import SERIALS
from plurisk.core.tables.raw import Context
from plurisk.core.tables.table import Typed, label
from plurisk.core.values import Floats, Ints, Remedy
from plurisk.core.wording import by_count, counted, joined, listed

_SLICES, _SLICE_ROWS = 16, 512
_FEWEST_ROWS = 10
_MOST_CODES = 4
_NINES = re.compile(r"9*[789]|9+0|7+|8+|9{2,}\.9+")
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
        if codes := _missing_codes(values, counts):
            coded[codes].append(name)
        elif _names_rows(name, values):
            continue
        elif len(pile := _pile(values, counts)):
            _warn_of_pile(name, cells, pile, values, context)
        elif _AGE_NAME.search(name) and _is_top_coded(values, counts):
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
    whole = low >= 1 and not (values % 1).any()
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


def _missing_codes(values: Floats, counts: Ints) -> tuple[float, ...]:
    """The values at either end that are spelled as codes are, and stand apart from the rest."""
    low = _negative_codes(values, counts) or _nines(-values[::-1], counts[::-1])
    high = _nines(values[low:], counts[low:])
    return (*values[:low].tolist(), *values[len(values) - high :].tolist())


def _negative_codes(values: Floats, counts: Ints) -> int:
    """How many of the lowest values are codes such as -1 and -9, where no other is negative."""
    size = int(np.searchsorted(values, 0))
    codes, rest = values[:size], values[size:]
    if not 0 < size <= _MOST_CODES or len(rest) < 2 or (codes % 1).any() or -codes[0] == rest[-1]:
        return 0
    usual = np.array([code == -1 or bool(_NINES.fullmatch(label(-code))) for code in codes.tolist()])
    if not usual.any() or (codes[~usual] < -9).any():
        return 0
    # On a scale of whole numbers, -1 may just be the step below 0.
    apart = rest[0] - codes[-1] > 1 or (size == 1 and (rest % 1).any() and 100 * counts[0] >= counts.sum())
    return size if apart and (counts[:size].sum() > 1 or codes[0] <= -9) else 0


def _nines(values: Floats, counts: Ints) -> int:
    """How many of the highest values are codes such as 9, 98 and 999."""
    found = 0
    for size in range(1, min(_MOST_CODES, len(values) - 2) + 1):
        code, rest, rows = float(values[-size]), values[:-size], counts[-size:].sum()
        if not _NINES.fullmatch(label(code)):
            break
        gap, width = code - rest[-1], rest[-1] - rest[0]
        if code < 10:
            apart = values[-1] == 9 and rows > 1 and gap >= max(width, 3) and not (rest % 1).any()
        else:
            far = gap > width and (rows > 1 or "999" in label(code))
            piled = (
                rows >= max(5, 4 * counts[-size - 5 : -size].mean()) and len(rest) >= 10 and gap > width / 10
            )
            apart = far or piled
        found = size if apart else found
    return found


def _pile(values: Floats, counts: Ints) -> Floats:
    """The values beyond the widest gap, if a fair number of rows have them and the gap dwarfs the rest."""
    cut = int(np.diff(values).argmax()) + 1
    low = 2 * counts[:cut].sum() < counts.sum()
    few, rest = (slice(cut), slice(cut, None)) if low else (slice(cut, None), slice(cut))
    rows, usual = counts[few].sum(), values[rest]
    if len(usual) < 10 or not max(4, counts.sum() / 50) <= rows <= counts.sum() / 3:
        return values[:0]
    below, above = values[cut - 1 : cut + 1]
    # One value below the rest, such as a 0, is more telling than a ceiling above it.
    reach = np.ptp(usual) * (0.6 if low and cut == 1 else 1.5)
    return values[few] if above - below > reach and above > 2 * below else values[:0]


def _is_top_coded(values: Floats, counts: Ints) -> bool:
    usual = counts[-6:-1].max(initial=0)
    return len(values) > 10 and values[-1] in (80, 85, 89, 90, 91) and counts[-1] >= max(8, 3 * usual)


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
