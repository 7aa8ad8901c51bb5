"""Giving each column its type and its values, or saying what stands in the way."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables import spelling
from plurisk.core.tables.options import DateOrder, Mark
from plurisk.core.tables.raw import Context
from plurisk.core.tables.table import Column, ColumnType, Typed
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.column_options import check_emptied
from plurisk.core.tables.typing.date_doubts import in_century, stand_ins
from plurisk.core.tables.typing.levels import MOST_LEVELS, as_yes_no, in_order, is_category, merged_levels
from plurisk.core.tables.typing.odd_cells import OddCells
from plurisk.core.tables.typing.other_readings import (
    codes_among_levels,
    note,
    nothings,
    other_readings_of_numbers,
    other_readings_of_words,
    spelled_as,
    unlikely_thousands,
)
from plurisk.core.tables.typing.survey import FEW_CODES, Survey
from plurisk.core.values import Bools, Floats, Remedy


@dataclass(frozen=True)
class Typist:
    """`mark` and `order` are those of the whole file, where it shows them or the user stated them.

    `nulls` are the spellings such as `None` that the file shows to mean missing.
    """

    context: Context
    mark: Mark | None
    order: DateOrder | None
    nulls: set[str]
    two_marks: bool

    def typed(self, found: Survey) -> Typed | OddCells:
        if found.look in ("numbers", "durations"):
            return self._numbers(found)
        return self._dates(found) if found.look == "dates" else self.words(found)

    def _declared(self, cells: Cells, values: Floats) -> Bools:
        declared = np.isin(values, spelling.declared_numbers(self.context.options.missing, self.mark or "."))
        for low, high in cells.source.missing_codes:
            declared |= (low <= values) & (values <= high)
        return declared

    def _numbers(self, found: Survey) -> Typed | OddCells:
        cells, numerals, options = found.cells, found.numerals, self.context.options
        points_suspect = self.context.facts.get("delimiter") == ";" or self.two_marks
        values = numerals.values(cells, self.mark, options.decimal is not None, points_suspect)
        if not numerals.valid.all():
            values = np.where(nothings(found, self.nulls, self.context), 0, values)
        if options.decimal is None:
            unlikely_thousands(found, values, self.context)
        absent = found.absent | (self._declared(cells, values) & ~numerals.bounds)
        strays = ~absent & (np.isnan(values) | (numerals.bounds & (options.detection_limits is None)))
        if strays.any() and found.asked is None:
            return OddCells(found, strays)
        limits = [Remedy.upload("Read each bound as its limit", detection_limits="limit")]
        what = f"number in {numerals.unit}" if numerals.unit else "number"
        message = f"What is no {what} counts as missing: {{}}."
        note(
            self.context,
            cells,
            strays,
            "text_as_missing",
            message,
            *limits * bool((strays & numerals.bounds).any()),
        )
        if (bounds := numerals.bounds & ~strays).any():
            rule = options.detection_limits
            below = bounds & cells.matching(spelling.BELOW)
            values = np.where(bounds & (rule == "missing"), np.nan, values / (1 + (below & (rule == "half"))))
            note(
                self.context,
                cells,
                bounds,
                "detection_limits",
                f"Bounds follow detection_limits={rule}: {{}}.",
                warn=False,
            )
        if len(numerals.clues | {self.mark} - {None}) > 1:
            message = "Its decimal mark is not the same throughout, or not the one of the other columns."
            self.context.decide(cells.name, "mixed_decimal_marks", message, warn=True)
        if found.look == "durations":
            self.context.decide(cells.name, "duration", f"It holds durations, read in {numerals.unit}.")
        elif numerals.unit:
            self.context.decide(cells.name, "unit", f"Its numbers are in '{numerals.unit}'.")
        if numerals.converted is not None:
            message = f"What is in another unit is converted to {numerals.unit}: {{}}."
            note(self.context, cells, numerals.converted, "converted", message, warn=False)
        if found.asked is None:
            other_readings_of_numbers(found, self.context)
        self._met(cells, absent)
        # Adding 0 makes -0 and 0 one value.
        return self._finish(
            found, "numeric", values + 0.0, absent | strays | np.isnan(values), unit=numerals.unit
        )

    def _dates(self, found: Survey) -> Typed | OddCells:
        cells, dates = found.cells, found.dates
        assert dates is not None
        values = dates.values(cells, self.order, self.context.options.date_order is not None)
        values = in_century(cells, values, dates.short_years, self.context)
        absent = found.absent | stand_ins(cells, values, dates.blank, self.context)
        if (strays := ~absent & np.isnat(values)).any() and found.asked is None:
            return OddCells(found, strays)
        note(self.context, cells, strays, "text_as_missing", "What is no whole date counts as missing: {}.")
        if len(dates.clues) == 1 and self.order is None:
            message = f"It is read {next(iter(dates.clues))}, while another column has the other order."
            self.context.decide(cells.name, "mixed_date_orders", message, warn=True)
        if dates.year_first:
            message = "Its last number runs through the days of a month, so the year is read first: {}."
            note(self.context, cells, dates.short_years, "year_first", message)
        if dates.period:
            message = f"It holds {dates.period}s without a day, and each is stored as its first day: {{}}."
            levels = Remedy.upload("Keep the cells as levels", categorical=[cells.name])
            note(self.context, cells, dates.valid, "periods", message, levels, warn=found.asked is None)
        self._met(cells, absent)
        return self._finish(found, "date", values, absent | strays)

    def words(self, found: Survey) -> Typed:
        cells, context = found.cells, self.context
        declared = self._declared(cells, found.numerals.under[self.mark or "."])
        absent = found.absent | (declared & ~found.numerals.bounds)
        if found.asked is None:
            absent = absent | codes_among_levels(found, ~absent & (cells.counts > 0), context)
        present = ~absent & (cells.counts > 0)
        values, kind, written_as = cells.values, found.asked, spelled_as(found, present)
        if kind is None and (yes_no := as_yes_no(cells, present, context)):
            (values, absent), kind = yes_no, "categorical"
        elif kind is None:
            listed = cells.source.order or found.look == "lists"
            if not present.any() or (listed and present.sum() <= MOST_LEVELS):
                kind = "categorical"
            else:
                many_contacts = found.look == "contacts" and present.sum() > FEW_CODES
                kind = "categorical" if is_category(cells, present) and not many_contacts else "text"
            if not cells.source.order:
                other_readings_of_words(found, present, kind, written_as, context)
            if kind == "categorical":
                values = merged_levels(cells, present, context)
        ordered = kind == "categorical" and cells.source.order
        levels = in_order(cells, values, present & ~absent) if ordered else None
        self._met(cells, absent)
        return self._finish(found, kind, values, absent, levels=levels or None, written_as=written_as)

    def _met(self, cells: Cells, absent: Bools) -> None:
        self.context.missing.update(cells.texts(absent))

    def _finish(
        self, found: Survey, kind: ColumnType, values: np.ndarray | pa.Array, absent: Bools, **about: Any
    ) -> Typed:
        cells = found.cells
        distinct = pc.if_else(absent, None, values)
        data = distinct.take(cells.codes)
        if not (count := pc.count_distinct(distinct).as_py()):
            check_emptied(found, self.context)
        return Column(name=cells.name, type=kind, missing=data.null_count, distinct=count, **about), data
