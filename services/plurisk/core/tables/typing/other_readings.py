"""Warning of cells that could have been read another way, with the option that reads them so."""

import re

from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context
from plurisk.core.tables.spelling import is_code
from plurisk.core.tables.table import ColumnType, label
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.compounds import PAIR, ticked_lists
from plurisk.core.tables.typing.levels import is_category
from plurisk.core.tables.typing.survey import FEW_CODES, Survey, padded
from plurisk.core.values import Bools, Remedy

_TIME = rf"(?i){spelling.CLOCK}|^[0-9]{{1,2}}(:[0-9]{{2}}){{1,2}} ?[ap]\.?m\.?$"


def other_readings_of_numbers(found: Survey, context: Context) -> None:
    cells = found.cells
    as_levels = Remedy.upload("Keep the cells as levels", categorical=[cells.name])
    nothing = found.absent & cells.matching("(?i)^(none|nil)$")
    message = "'None' or 'nil' counts as missing, not 0: {}. If it is a level, list it in categorical."
    note(context, cells, nothing, "none_as_missing", message, as_levels)
    message = "It is read as numbers, despite a leading zero: {}. If they are codes, list it in categorical."
    note(context, cells, padded(cells, found.numerals.valid), "leading_zero", message, as_levels)
    if "," in found.numerals.clues and (lists := ticked_lists(cells, ~found.absent)) is not None:
        message = "It is read as numbers, but may hold lists of ticked boxes: {}. If so, list it in split."
        note(context, cells, lists, "lists", message, _by_box(cells), as_levels)


def other_readings_of_words(
    found: Survey, present: Bools, kind: ColumnType, written_as: str | None, context: Context
) -> None:
    cells, numbers = found.cells, present & found.numerals.valid
    as_numbers = Remedy.upload("Read the numbers, and count the rest as missing", numeric=[cells.name])
    as_levels = Remedy.upload("Keep the cells as levels", categorical=[cells.name])
    if found.look == "lists":
        message = (
            "It may hold lists of ticked boxes: {}. Each list is read as a level, which categorical "
            "confirms. For a column for each box, list it in split."
        )
        remedies = [_by_box(cells), as_levels]
        if (numbers == present).all():
            message += " If they are numbers, give decimal=, and list it in numeric."
            remedies.append(Remedy.upload("They are numbers", decimal=",", numeric=[cells.name]))
        note(context, cells, present & cells.matching("[,;|]"), "lists", message, *remedies)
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
    elif 0 < numbers.sum() <= 2 and all(map(is_code, found.numerals.under["."][numbers].tolist())):
        entries = [f"{cells.name}:{label(code)}" for code in found.numerals.under["."][numbers].tolist()]
        message = "A level looks like a code for missing: {}. If so, give it in missing_in."
        remedy = Remedy.upload("Count the codes among levels as missing", missing_in=entries)
        note(context, cells, numbers, "coded_level", message, remedy)
    elif numbers.any():
        mostly = cells.most(numbers, present)
        mixture = "text beside numbers" if mostly else "numbers beside text"
        message = f"It is read as {kind}, since it has {mixture}: {{}}."
        message += " To keep only the numbers, list it in numeric." * mostly
        odd = present & ~numbers if mostly else numbers
        note(context, cells, odd, "numbers_and_text", message, *[as_numbers] * mostly)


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
