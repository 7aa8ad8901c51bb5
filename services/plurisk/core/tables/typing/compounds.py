"""Cells that hold several values: pairs such as `141/83`, and lists of ticked boxes such as `1,3`."""

import re

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context, RawColumn, RawTable, free_name
from plurisk.core.tables.table import Conventions
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.values import Bools, Remedy

_PART = r"([1-9][0-9]{0,2}(?:[.,][0-9]+)?|0(?:[.,][0-9]+)?)"
PAIR = rf"^{_PART} ?/ ?{_PART}(?: ?mm ?Hg)?$"

_SEPARATOR = r" *[,;|] *"
_BOX = "(?:[1-9]|[12][0-9])"
_MOST_BOXES = 100
_FEWEST_ROWS = 10


def ticked_lists(cells: Cells, present: Bools) -> Bools | None:
    """The cells with several boxes, if the column looks like lists of them and not like decimal commas."""
    if present.sum() > 2**12:
        return None
    several = present & cells.matching(f"^{_BOX}(?:{_SEPARATOR}{_BOX})+$")
    single = present & cells.matching("^[0-9]{1,2}$")
    if not several.any() or cells.count(present & ~several & ~single) > cells.count(present) // 50:
        return None
    lists = [[int(box) for box in re.split(_SEPARATOR, text)] for text in cells.texts(several)]
    if any(len(set(boxes)) < len(boxes) for boxes in lists) or cells.count(several) < 2:
        return None
    alone, later = set(map(int, cells.texts(single))), {box for boxes in lists for box in boxes[1:]}
    if cells.count(several & ~cells.matching("^[0-9]+,[0-9]+$")) > 1:
        return several
    rising = all(boxes == sorted(boxes) for boxes in lists)
    # Scores in halves, such as 1,5 and 2,5, also rise.
    alike = later != {5} and (later <= alone or (rising and later & alone))
    return several if alike and cells.count(present) >= _FEWEST_ROWS else None


def split_column(column: RawColumn, table: RawTable, context: Context) -> list[RawColumn]:
    """Pairs as two columns, or lists as a column of 1 and 0 for each box."""
    cells = Cells.of(column, table.kept, table.rows[table.kept])
    texts = cells.values.to_pylist()
    options = context.options
    absent = spelling.missing_spellings(
        Conventions(missing=options.missing, not_missing=[*options.not_missing, "none", "nil"]), True
    )
    present = np.array([text.lower() not in absent for text in texts])
    parts: dict[str, list[str | None]]
    if cells.most(pairs := cells.matching(PAIR), present):
        found = [re.match(PAIR, text) for text in texts]
        parts = {str(part): [pair and pair[part] for pair in found] for part in (1, 2)}
        if (odd := present & ~pairs).any():
            message = f"What is no pair counts as missing: {cells.sample(odd)}."
            context.decide(column.name, "text_as_missing", message, warn=True)
    else:
        lists = [
            set(re.split(_SEPARATOR, text)) - {""} if on else set()
            for text, on in zip(texts, present, strict=True)
        ]
        boxes = sorted(set().union(*lists), key=lambda box: (len(box) if box.isdigit() else 99, box))
        if all(len(ticked) < 2 for ticked in lists) or len(boxes) > _MOST_BOXES:
            raise InputError(
                f"Column '{column.name}' holds neither pairs such as 141/83, nor lists such as 1,3 of at "
                f"most {_MOST_BOXES} boxes. Leave it out of split.",
                "/split",
                [Remedy.upload("Don't split it", split=None)] if len(options.split) == 1 else [],
            )
        parts = {box: [str(int(box in ticked)) if ticked else None for ticked in lists] for box in boxes}
    context.check_size(len(cells.rows), len(table.columns) + len(parts) - 1)
    codes = np.zeros(len(table.rows), dtype=np.int32)
    codes[table.kept] = cells.codes
    taken = {other.name for other in table.columns}
    columns = [
        RawColumn(
            free_name(f"{column.name}_{suffix}", taken), pa.chunked_array([part], pa.string()).take(codes)
        )
        for suffix, part in parts.items()
    ]
    for new in columns:
        context.decide(new.name, "split", f"It is split from '{column.name}'.")
    return columns
