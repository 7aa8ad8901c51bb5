"""Giving each column its type and its values, or saying what stands in the way."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.errors import quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.cells import Cells
from plurisk.core.tables.levels import as_yes_no, is_category, merged_levels
from plurisk.core.tables.options import DateOrder, Mark
from plurisk.core.tables.raw import Context
from plurisk.core.tables.survey import CODE, Survey
from plurisk.core.tables.table import Column, ColumnType, Typed
from plurisk.core.values import Bools, Floats


@dataclass(frozen=True)
class Strays:
    """The entries of a column of numbers or dates that are neither."""

    found: Survey
    mask: Bools


@dataclass(frozen=True)
class Typist:
    """`mark` and `order` are those of the whole file, where it shows them or the user stated them."""

    context: Context
    mark: Mark | None
    order: DateOrder | None

    def typed(self, found: Survey) -> Typed | Strays:
        if found.look == "numbers":
            return self._numbers(found)
        return self._dates(found) if found.look == "dates" else self.words(found)

    def _declared(self, values: Floats) -> Bools:
        return np.isin(values, spelling.declared_numbers(self.context.options.missing, self.mark or "."))

    def _numbers(self, found: Survey) -> Typed | Strays:
        cells, numerals, options = found.cells, found.numerals, self.context.options
        semicolons = self.context.facts.get("delimiter") == ";"
        values = numerals.values(cells, self.mark, options.decimal is not None, semicolons)
        absent = found.absent | (self._declared(values) & ~numerals.bounds)
        strays = ~absent & (np.isnan(values) | (numerals.bounds & (options.detection_limits is None)))
        if strays.any() and found.asked is None:
            return Strays(found, strays)
        self._note(
            cells,
            strays,
            "text_as_missing",
            "{count} cell(s) are no numbers and count as missing, first {where}.",
        )
        if (bounds := numerals.bounds & ~strays).any():
            rule = options.detection_limits
            below = bounds & cells.matching("^[<≤＜]")
            values = np.where(bounds & (rule == "missing"), np.nan, values / (1 + (below & (rule == "half"))))
            message = f"{{count}} result(s) such as {{where}} follow detection_limits={rule}."
            self._note(cells, bounds, "detection_limits", message, warn=False)
        if len(numerals.clues | {self.mark} - {None}) > 1:
            message = "Its decimal mark is not the same throughout, or not the one of the other columns."
            self.context.decide(cells.name, "mixed_decimal_marks", message, warn=True)
        if numerals.unit:
            self.context.decide(
                cells.name, "unit", f"Each number carries '{numerals.unit}', which is dropped."
            )
        if any(text.lower() in ("none", "nil") for text in cells.texts(found.absent)):
            message = "'None' or 'nil' counts as missing, not 0. If it is a level, list it in categorical."
            self.context.decide(cells.name, "none_as_missing", message, warn=True)
        self._met(cells, absent)
        # Adding 0 makes -0 and 0 one value.
        return self._finish(cells, "numeric", values + 0.0, absent | strays | np.isnan(values))

    def _dates(self, found: Survey) -> Typed | Strays:
        cells, dates = found.cells, found.dates
        assert dates is not None
        if (strays := ~found.absent & ~dates.valid).any():
            return Strays(found, strays)
        values = dates.values(cells, self.order, self.context.options.date_order is not None)
        if len(dates.clues) == 1 and self.order is None:
            message = f"It is read {next(iter(dates.clues))}, while another column has the other order."
            self.context.decide(cells.name, "mixed_date_orders", message, warn=True)
        if dates.short_years:
            message = "Its two-digit years are read as 1969 to 2068."
            self.context.decide(cells.name, "two_digit_years", message, warn=True)
        self._met(cells, found.absent)
        return self._finish(cells, "date", values, found.absent)

    def words(self, found: Survey) -> Typed:
        cells, context = found.cells, self.context
        absent = found.absent | (
            self._declared(found.numerals.under[self.mark or "."]) & ~found.numerals.bounds
        )
        present = ~absent & (cells.counts > 0)
        values, kind = cells.values, found.asked
        if kind is None and (yes_no := as_yes_no(cells, present, context)):
            (values, absent), kind = yes_no, "categorical"
        elif kind is None:
            kind = "categorical" if not present.any() or is_category(cells, present) else "text"
            if found.look == "codes":
                message = "It holds codes such as {where}, kept as written. For amounts, list it in numeric."
                self._note(
                    cells, present & cells.matching(CODE), "codes", message, warn=kind == "categorical"
                )
            elif (numbers := present & found.numerals.valid).any():
                self._note(
                    cells,
                    present & ~numbers,
                    "numbers_and_text",
                    f"It has numbers beside text such as {{where}}, and is read as {kind}. "
                    "To keep only the numbers, list it in numeric.",
                )
            if kind == "categorical":
                values = merged_levels(cells, present, context)
        self._met(cells, absent)
        return self._finish(cells, kind, values, absent)

    def _note(self, cells: Cells, mask: Bools, code: str, message: str, warn: bool = True) -> None:
        if mask.any():
            text = message.format(count=f"{cells.count(mask):,}", where=cells.where(mask))
            self.context.decide(cells.name, code, text, warn)

    def _met(self, cells: Cells, absent: Bools) -> None:
        self.context.missing.update(cells.texts(absent))

    def _finish(self, cells: Cells, kind: ColumnType, values: np.ndarray | pa.Array, absent: Bools) -> Typed:
        distinct = pc.if_else(absent, None, values)
        data = distinct.take(cells.codes)
        count = pc.count_distinct(distinct).as_py()
        return Column(name=cells.name, type=kind, missing=data.null_count, distinct=count), data


def stray_message(refused: list[Strays]) -> str:
    """Names every column at once, so that one more upload can settle them all."""
    parts = []
    for strays in refused[:5]:
        cells, mask = strays.found.cells, strays.mask
        others = (
            [text[:40] for text in cells.texts(mask) if text[:80] != cells.first(mask)[0]]
            if mask.sum() < 50
            else []
        )
        parts.append(
            f"Column '{cells.name}' holds {strays.found.look}, but {cells.count(mask):,} cell(s) don't: "
            f"{cells.where(mask)}{f', and also {quoted(others, 4)}' if others else ''}."
        )
    if refused[5:]:
        parts.append(f"The same goes for {quoted((strays.found.cells.name for strays in refused[5:]), 30)}.")
    if any((strays.found.numerals.bounds & strays.mask).any() for strays in refused):
        parts.append("For results like <0.01, give detection_limits=limit, half or missing.")
    rows = {strays.found.cells.first(strays.mask)[1] for strays in refused}
    if len(rows) == 1 and (len(refused) > 1 or min(rows) in refused[0].found.cells.rows[[0, -1]]):
        parts.append(f"If row {min(rows)} holds units, totals or notes, give skip_rows={min(rows)}.")
    parts.append(
        "List entries that mean no result in missing, or the column in numeric to count all its text as "
        "missing, or in categorical or text to keep it as written."
    )
    return " ".join(parts)
