"""Choosing among a file's sheets or members: which hold tables, and which is the likeliest."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.header import DATUM
from plurisk.core.tables.raw import Context
from plurisk.core.tables.table import folded, match
from plurisk.core.values import Remedy
from plurisk.core.wording import by_count

_UNWANTED = re.compile(
    r"\b(do not|don t|not? use|unused|ignore|old|obsolete|deprecated|superseded|back ?up|bak|copy|draft|te?mp"
    r"|scratch|exclu\w+|archived?|raw|orig(inal)?|alt|nicht|roh\w*|kopie|ancien\w*|brut\w*|copi[ea]|usar)\b"
)
_WANTED = re.compile(r"\b(final\w*|clean\w*|analys[ie]s|analyse|cohorte?|kohorte|patient\w*|use|adsl)\b")
_PAGE_ROWS = 30
_PROSE_WORDS = 5


@dataclass(frozen=True)
class Sheet:
    """`size` only serves to compare sheets. `head` holds the first rows, unless it is known to be a table."""

    name: str
    size: int
    head: Sequence[Sequence[str]] | None = None

    @cached_property
    def _rows(self) -> list[list[str]]:
        """From the first that is about as full as the fullest, which leaves out titles."""
        rows = [[spelling.tidy(cell) for cell in row] for row in self.head or ()]
        filled = [sum(map(bool, row)) for row in rows]
        start = next((j for j, count in enumerate(filled) if 2 * count > max(filled)), 0)
        return [row for row in rows[start:] if any(row)]

    @cached_property
    def names(self) -> set[str]:
        return {folded(cell) for row in self._rows[:1] for cell in row if cell and not DATUM.fullmatch(cell)}

    @cached_property
    def columns(self) -> list[list[str]]:
        """The filled cells below the first row."""
        columns = (
            [cell for cell in cells if cell.lower() not in spelling.MISSING_NUMBER]
            for cells in zip_longest(*self._rows[1:], fillvalue="")
        )
        return list(filter(None, columns))

    @cached_property
    def has_data(self) -> bool:
        """Whether a column holds numbers or dates. A cover page mixes them with words."""
        return any(
            5 * sum(bool(DATUM.fullmatch(c)) for c in cells) > 4 * len(cells) for cells in self.columns
        )

    def is_table(self, others: list["Sheet"]) -> bool:
        height, width = len(self._rows) - 1, len(self.columns)
        if self.head is None:
            return True
        if any(self._describes(other) for other in others):
            return False
        shared = max((len(self.names & other.names) for other in others if other.has_data), default=0)
        if height > 0 and 2 * shared > len(self.names):
            return True
        prose = any(len(" ".join(cells).split()) >= _PROSE_WORDS * len(cells) for cells in self.columns)
        if prose and not shared and width <= (4 if height <= _PAGE_ROWS else 2):
            return False
        return (self.has_data and height > 1 and height * width >= 6) or (height > _PAGE_ROWS and width > 1)

    def _describes(self, other: "Sheet") -> bool:
        """A codebook lists another sheet's columns. So may a long table, but that shares its id."""
        listed = max((len(set(map(folded, cells)) & other.names) for cells in self.columns), default=0)
        return listed > 1 and 2 * listed >= min(len(other.names), _PAGE_ROWS) and not self.names & other.names


def chosen_table(names: list[str], sheets: Callable[[], list[Sheet]], what: str, context: Context) -> str:
    """The one that `sheet` names, or else the only one of the `sheets` that holds a table."""
    if (asked := context.options.sheet) is not None:
        found = match(asked, names) or [name for n, name in enumerate(names, 1) if str(n) == asked.strip()]
        if not found:
            message = f"The file has no {what} '{asked}'. Its {what}s are {quoted(names)}."
            raise InputError(message, "/sheet", _choices(_tables(sheets())))
        name = found[0]
    elif len(names) == 1:
        name = names[0]
    else:
        first, *others = tables = _tables(every := sheets())
        if others:
            message = (
                f"The file holds several tables: {quoted(one.name for one in tables)}. Give one as sheet."
            )
            raise InputError(message, "/sheet", _choices(tables))
        name = first.name
        if rest := [one for one in every if one is not first and len(one.columns) > 1]:
            looks = by_count(len(rest), "looks", "look")
            message = f"Only '{name}' is read, since {quoted(one.name for one in rest)} {looks} like notes."
            context.warn("other_sheets", message, _choices(rest))
    context.facts["sheet"] = name
    return name


def _tables(sheets: list[Sheet]) -> list[Sheet]:
    """At least one, with the likeliest first."""
    tables = [one for one in sheets if one.is_table([other for other in sheets if other is not one])]
    tables = tables or [one for one in sheets if one.has_data] or [max(sheets, key=lambda one: one.size)]

    def rank(sheet: Sheet) -> tuple[bool, bool, int]:
        words = " ".join(re.findall(r"[^\W\d_]+", sheet.name.casefold()))
        return bool(_UNWANTED.search(words)), not _WANTED.search(words), -sheet.size

    return sorted(tables, key=rank)


def _choices(sheets: Iterable[Sheet]) -> list[Remedy]:
    return [Remedy.upload(f"Read '{sheet.name}'", sheet=sheet.name) for sheet in sheets][:20]
