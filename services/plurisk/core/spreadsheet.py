"""CSV downloads in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Excel reads a file as UTF-8 only if it starts with this mark.
BYTE_ORDER_MARK = "\ufeff"

# A spreadsheet set to split on semicolons or tabs would start a new cell after one, or after a line break.
_FORMULA = re.compile(r"""^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@＝＋－＠])""")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Numbers are written as they are. Text that a spreadsheet would run gets an apostrophe in front."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_inert(cell) for cell in row] for row in rows)
    return buffer.getvalue()


def _inert(cell: object) -> object:
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, str):
        return cell
    return _FORMULA.sub("'", cell)
