"""Refusing the odd cells in columns of numbers or dates, with the options that settle all of them at once."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.conversions import conversion
from plurisk.core.tables.raw import combined
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.table import Typed
from plurisk.core.tables.typing.date_forms import PARTIAL
from plurisk.core.tables.typing.survey import Survey
from plurisk.core.tables.typing.units import split_unit
from plurisk.core.values import Bools, Remedy
from plurisk.core.wording import by_count, counted, joined

_FEW_LEVELS = 20
_MOST_SKIPPED = 20


@dataclass(frozen=True)
class OddCells:
    """The entries of a column of numbers or dates that are neither."""

    found: Survey
    mask: Bools

    @property
    def bounds(self) -> Bools:
        return self.mask & self.found.numerals.bounds

    @property
    def top_coded(self) -> bool:
        return bool(self.bounds.any()) and not (self.bounds & self.found.cells.matching(spelling.BELOW)).any()

    @property
    def other_order(self) -> Bools:
        """Dates that exist only with day and month swapped."""
        return self.mask & (self.found.dates.valid if self.found.dates else False)

    @property
    def droppable(self) -> bool:
        """Whether what is left without them can be trusted."""
        cells, present = self.found.cells, ~self.found.absent
        mixed = cells.count(self.other_order) > max(1, cells.count(present) // 50)
        return bool((present & (~self.mask | self.bounds)).any()) and not mixed

    @property
    def shared_unit(self) -> str | None:
        """The one unit that some cells carry and others lack, if all their numbers are of a size."""
        cells, numerals = self.found.cells, self.found.numerals
        if self.found.look != "numbers" or not numerals.valid.any():
            return None
        parts = [split_unit(text) for text in cells.texts(self.mask)]
        units = {unit for _, unit in parts} | {numerals.unit or ""}
        usual = np.abs(np.fmax(*numerals.under.values())[numerals.valid])
        odd = [spelling.number(number, ".") for number, _ in parts]
        alike = all(one is not None and usual.min() / 2 <= abs(one) <= 2 * usual.max() for one in odd)
        return (units - {""}).pop() if alike and len(units) == 2 and "" in units else None

    @property
    def convertible(self) -> bool:
        """Whether every odd cell is in a unit that converts to the column's."""
        cells, unit = self.found.cells, self.found.numerals.unit
        if not unit or cells.source.unit or self.found.look != "numbers":
            return False
        others = {split_unit(text)[1] for text in cells.texts(self.mask & ~self.bounds)}
        return bool(others) and all(other and conversion(cells.name, other, unit) for other in others)


def odd_cells_refusal(refused: list[OddCells], typed: list[Typed]) -> InputError:
    pointer = "/text" if refused[0].found.look == "dates" else "/numeric"
    if rows := _rows_without_data(refused, typed):
        advice = (
            f"If {by_count(len(rows), 'row', 'rows')} {joined([*map(str, rows)])} "
            f"{by_count(len(rows), 'holds', 'hold')} units, labels or totals, give "
            f"{'&'.join(f'skip_rows={row}' for row in rows)}."
        )
        remedy = Remedy.upload(f"Leave out {counted(len(rows), 'row')} without data", skip_rows=rows)
        if len(refused) > 1:
            return InputError(f"{_causes(refused)} {advice}", pointer, [remedy])
        return InputError(f"{_message(refused)} {advice}", pointer, [remedy, *_remedies(refused)])
    return InputError(_message(refused), pointer, _remedies(refused))


def _message(refused: list[OddCells]) -> str:
    parts = [_causes(refused)]
    if any(strays.bounds.any() and not strays.top_coded for strays in refused):
        parts.append("For results like <0.01, give detection_limits=limit, half or missing.")
    elif any(strays.top_coded for strays in refused):
        parts.append("Give detection_limits=limit to read each bound as its number, so 90+ as 90.")
    if usual := [
        f"unit={one.found.cells.name}:{one.found.numerals.unit}" for one in refused if one.convertible
    ]:
        parts.append(f"To convert the other units, give {joined(usual)}.")
    if units := [f"unit={one.found.cells.name}:{unit}" for one in refused if (unit := one.shared_unit)]:
        parts.append(f"If the numbers without a unit have the same one, give {joined(units)}.")
    if options := {_lenient(one) for one in refused if one.droppable and (one.mask & ~one.bounds).any()}:
        parts.append(
            "List entries that mean no result in missing, or the column in "
            f"{joined(sorted(options), 'or')} to count them all as missing."
        )
    return " ".join([*parts, "To keep a column as written, list it in text or categorical."])


def _causes(refused: list[OddCells]) -> str:
    """Names every column at once, so that one more upload can settle them all."""
    parts = []
    for strays in refused[:6]:
        cells, mask, unit = strays.found.cells, strays.mask, strays.found.numerals.unit
        count, first = cells.count(mask), cells.first(mask)[0]
        others = [text[:40] for text in cells.texts(mask) if text[:80] != first] if mask.sum() < 50 else []
        holds = f"numbers in {unit}" if unit and strays.found.look == "numbers" else strays.found.look
        parts.append(
            f"Column '{cells.name}' holds {holds}, but {counted(count, 'cell')} "
            f"{by_count(count, 'does', 'do')} not: "
            f"{cells.where(mask)}{f', and also {quoted(others, 4)}' if others else ''}."
        )
        if strays.top_coded:
            parts.append("Its highest values are top-coded: they only give a bound.")
        if strays.found.look == "dates" and (partial := cells.count(mask & cells.matching(PARTIAL))):
            what = by_count(partial, "is a partial date", "are partial dates")
            parts.append(f"Of these, {partial:,} {what}, and no day is made up.")
        if strays.other_order.any():
            parts.append(f"Day and month are not in the usual order: {cells.sample(strays.other_order)}.")
    if refused[6:]:
        parts.append(f"The same goes for {quoted((strays.found.cells.name for strays in refused[6:]), 30)}.")
    return " ".join(parts)


def _lenient(strays: OddCells) -> str:
    return "date" if strays.found.look == "dates" else "numeric"


def _remedies(refused: list[OddCells]) -> list[Remedy]:
    """Each settles every column: in the way that its label names where that applies, and else as missing."""

    def kept(one: OddCells) -> dict[str, list[str]]:
        few = one.found.look == "numbers" and (~one.found.absent).sum() <= _FEW_LEVELS
        return {"categorical" if few else "text": [one.found.cells.name]}

    def dropped(one: OddCells) -> dict[str, list[str]]:
        if not (one.mask & ~one.bounds).any():
            return {}
        return {_lenient(one): [one.found.cells.name]} if one.droppable else kept(one)

    def in_unit(one: OddCells) -> dict[str, list[str]]:
        unit = one.found.numerals.unit if one.convertible else one.shared_unit
        return {"unit": [f"{one.found.cells.name}:{unit}"]} if unit else dropped(one)

    def measured(one: OddCells) -> bool:
        """As text, a measurement would be lost to every model."""
        return one.found.look != "dates" and "text" in kept(one) and 5 * one.mask.sum() < len(one.mask)

    bounded = [one for one in refused if one.bounds.any()]
    rules = list(spelling.BOUND_RULES)[
        : 0 if not bounded else 1 if all(one.top_coded for one in bounded) else 3
    ]
    limits = {"detection_limits": "limit"} if bounded else {}
    others = ", and count other odd cells as missing" if any(map(dropped, refused)) else ""
    converting = any(one.convertible for one in refused)
    offers = [
        Remedy.upload("Convert the other units", **limits, **in_unit(one)) for one in refused * converting
    ]
    offers += [
        Remedy.upload(spelling.BOUND_RULES[rule] + others, detection_limits=rule, **dropped(one))
        for rule in rules
        for one in refused
    ]
    if not converting and any(one.shared_unit for one in refused):
        label = "Read the numbers with and without a unit alike"
        offers += [Remedy.upload(label, **limits, **in_unit(one)) for one in refused]
    if not bounded and any(one.droppable for one in refused):
        offers += [Remedy.upload("Count the odd cells as missing", **dropped(one)) for one in refused]
    if not any(map(measured, refused)):
        offers += [Remedy.upload(as_sent("keep the cells as written"), **kept(one)) for one in refused]
    return combined(offers)


def _rows_without_data(refused: list[OddCells], typed: list[Typed]) -> list[int]:
    """The rows with odd cells, if they look like rows of units, labels or subtotals and not like patients."""
    columns = [(one.found.cells, one.mask, one.found.absent) for one in refused]
    odd = np.flatnonzero(np.any([mask[cells.codes] for cells, mask, _ in columns], axis=0))
    rows = columns[0][0].rows
    if len(odd) > _MOST_SKIPPED or any(one.bounds.any() for one in refused):
        return []
    if all(cells.matching("(?i)total")[mask].all() for cells, mask, _ in columns):
        return rows[odd].tolist()
    at_an_end = odd[-1] == len(odd) - 1 or odd[0] == len(rows) - len(odd)
    valued = any((~mask & ~absent)[cells.codes[odd]].any() for cells, mask, absent in columns) or any(
        column.type in ("numeric", "date") and cells.take(odd).null_count < len(odd)
        for column, cells in typed
    )
    return rows[odd].tolist() if not valued and (at_an_end or len(refused) > 1) else []
