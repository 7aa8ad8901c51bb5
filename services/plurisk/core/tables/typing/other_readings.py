"""Warning of cells that could have been read another way, with the option that reads them so."""

import re

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.spelling import is_code
from plurisk.core.tables.table import ColumnType, folded, label
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.compounds import PAIR, ticked_lists
from plurisk.core.tables.typing.levels import is_category
from plurisk.core.tables.typing.numerals import may_be_zero
from plurisk.core.tables.typing.survey import FEW_CODES, Survey, padded
from plurisk.core.values import Bools, Floats, Remedy

_TIME = rf"(?i){spelling.CLOCK}|^[0-9]{{1,2}}(:[0-9]{{2}}){{1,2}} ?[ap]\.?m\.?$"


def other_readings_of_numbers(found: Survey, context: Context) -> None:
    cells = found.cells
    as_levels = Remedy.upload("Keep the cells as levels", categorical=[cells.name])
    message = "It is read as numbers, despite a leading zero: {}. If they are codes, list it in categorical."
    note(context, cells, padded(cells, found.numerals.valid), "leading_zero", message, as_levels)
    if "," in found.numerals.clues and (lists := ticked_lists(cells, ~found.absent)) is not None:
        _ask_lists_or_numbers(cells, lists, context)


def _ask_lists_or_numbers(cells: Cells, lists: Bools, context: Context) -> None:
    detail = (
        f"Column '{cells.name}' may hold lists of ticked boxes, or numbers with a decimal comma: "
        f"{cells.sample(lists)}. List it in split for a column for each box, in categorical for a level for "
        "each list, or in numeric, with decimal=comma, for numbers."
    )
    remedies = [
        _by_box(cells),
        Remedy.upload(as_sent("keep each list as a level"), categorical=[cells.name]),
        Remedy.upload("They are numbers", decimal=",", numeric=[cells.name]),
    ]
    context.refuse(InputError(detail, "/split", remedies))


def other_readings_of_words(
    found: Survey, present: Bools, kind: ColumnType, written_as: str | None, context: Context
) -> None:
    cells, numbers = found.cells, present & found.numerals.valid
    as_numbers = Remedy.upload("Read the numbers, and count the rest as missing", numeric=[cells.name])
    as_levels = Remedy.upload("Keep the cells as levels", categorical=[cells.name])
    if found.look == "lists" and (numbers == present).all():
        _ask_lists_or_numbers(cells, present & cells.matching(","), context)
    elif found.look == "lists":
        message = "It holds lists of ticked boxes, read as levels: {}. For a column each, list it in split."
        note(context, cells, present & cells.matching("[,;|]"), "lists", message, _by_box(cells))
    elif found.look == "contacts":
        message = (
            f"It looks like phone numbers or postcodes, which are no amounts, and is read as {kind}: {{}}."
        )
        grouped = kind == "text" and is_category(cells, present)
        message += " To compare its groups, list it in categorical." * grouped
        note(context, cells, present, "contact_details", message, *[as_levels] * grouped)
    elif found.look == "codes":
        message = "It holds codes, kept as written: {}. For amounts, list it in numeric."
        note(context, cells, padded(cells, numbers), "codes", message, as_numbers, warn=kind == "categorical")
    elif written_as == "pairs":
        message = "It holds pairs of numbers: {}. To read them as two columns, list it in split."
        remedy = Remedy.upload("Split the pairs into two columns", split=[cells.name])
        note(context, cells, present & cells.matching(PAIR), "pairs", message, remedy)
    elif written_as == "clock":
        message = "It holds times, kept as text. To read HH:MM as hours, list it in numeric."
        context.decide(cells.name, "clock_times", message)
    elif numbers.any():
        mostly = cells.most(numbers, present)
        mixture = "text beside numbers" if mostly else "numbers beside text"
        message = f"It is read as {kind}, since it has {mixture}: {{}}."
        message += " To keep only the numbers, list it in numeric." * mostly
        odd = present & ~numbers if mostly else numbers
        note(context, cells, odd, "numbers_and_text", message, *[as_numbers] * mostly)


def codes_among_levels(found: Survey, present: Bools, context: Context) -> Bools:
    """A -9 or a 999 among words is missing. A 9 may be a level, and a model of it is right either way."""
    cells, numbers = found.cells, present & found.numerals.valid
    codes = found.numerals.under["."][numbers].tolist()
    if found.look != "words" or not 0 < len(codes) <= 2 or len(codes) == present.sum():
        return np.zeros_like(present)
    if not all(is_code(code) and (code < 0 or label(code).startswith("99")) for code in codes):
        return np.zeros_like(present)
    cells.source.missing_codes += [(code, code) for code in codes]
    remedy = Remedy.upload("Keep the cells as levels", categorical=[cells.name])
    note(context, cells, numbers, "coded_level", "A code among its words counts as missing: {}.", remedy)
    return numbers


def unlikely_thousands(found: Survey, values: Floats, context: Context) -> None:
    """Among 0,9 and 1,2, a 1.125 would be read as 1125, yet was likely typed with the other mark."""
    cells, (point, comma) = found.cells, found.numerals.under.values()
    fractions, unsure = np.fmin(np.abs(point), np.abs(comma)), np.abs(point - comma) > 0
    sure = np.abs(values[found.numerals.valid & ~unsure])
    if not unsure.any() or len(sure) < FEW_CODES or not (sure % 1).any():
        return
    if (odd := unsure & (np.abs(values) > 50 * sure.max()) & (fractions >= sure.min() / 2)).any():
        message = (
            f"Its other decimal mark would be for thousands, which is far above its other numbers: "
            f"{cells.sample(odd)}. Mend it, or give it in missing."
        )
        remedy = Remedy.upload(
            "Count the numbers with the other mark as missing", missing=cells.texts(odd)[:100]
        )
        context.ask(cells.name, "thousands", message, "read the other mark as one for thousands", remedy)


def null_spellings(found: Survey) -> list[str]:
    """The cells such as `None` that can only mean missing here."""
    if found.look not in ("numbers", "dates") or not found.absent.any():
        return []
    words = [text for text in found.cells.texts(found.absent) if re.match(spelling.NOTHING, text)]
    return [] if words and found.look == "numbers" and may_be_zero(found.numerals.numbers, words) else words


def nothings(found: Survey, nulls: set[str], context: Context) -> Bools:
    """The cells such as `none` that the upload makes 0. Unless it does, they are missing, or in doubt.

    `nulls` are the spellings that the file also has where 0 makes no sense.
    """
    cells, words = found.cells, found.cells.matching(spelling.NOTHING)
    if not cells.count(words) or not may_be_zero(found.numerals.numbers, cells.texts(words)):
        note(
            context,
            cells,
            words & found.absent,
            "none_as_missing",
            "It counts as missing, not 0: {}.",
            warn=False,
        )
        return np.zeros_like(words)
    note(context, cells, words & ~found.absent, "none_as_zero", "It is read as 0: {}.", warn=False)
    stated = {folded(text) for text in context.options.missing}
    spelled = [text for text in cells.texts(words & found.absent) if folded(text) not in stated]
    if nulls.issuperset(spelled):
        message = "It counts as missing, as in the file's other columns, and not 0: {}."
        note(context, cells, words & found.absent, "none_as_missing", message, warn=bool(spelled))
    elif found.asked is None:
        message = (
            f"It has {cells.sample(words)}, which may mean 0 or no value. For 0, give it in not_missing."
        )
        zero = Remedy.upload("Read none and nil as 0", not_missing=spelled)
        context.ask(cells.name, "none_as_missing", message, "count none and nil as missing", zero)
    return words & ~found.absent


def note(
    context: Context, cells: Cells, mask: Bools, code: str, message: str, *remedies: Remedy, warn: bool = True
) -> None:
    """The last `{}` in the message stands for the cells."""
    if cells.count(mask):
        context.decide(cells.name, code, cells.sample(mask).join(message.rsplit("{}", 1)), warn, remedies)


def _by_box(cells: Cells) -> Remedy:
    return Remedy.upload("Make a column for each box", split=[cells.name])


def spelled_as(found: Survey, present: Bools) -> str | None:
    cells = found.cells
    if found.look in ("codes", "contacts"):
        return "codes"
    if cells.mostly_match(_TIME, present):
        return "clock"
    # A few fractions, such as 20/20 and 20/40, are levels.
    many = present.sum() > FEW_CODES or present.sum() == cells.count(present)
    if re.search("(?i)date|month", cells.name):
        return None
    return "pairs" if many and cells.mostly_match(PAIR, present) else None
