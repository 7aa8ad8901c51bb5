"""Giving each variable of a long table one unit."""

from typing import Any

import numpy as np

from plurisk.core.records.readings import Settling, UnitChange
from plurisk.core.records.tallies import Tally, between, thinned
from plurisk.core.screening.columns import likely_changes
from plurisk.core.screening.odd_values import two_units
from plurisk.core.tables.conversions import USUAL_PAIRS, Change, conversion, usual_pairs
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.spelling import unit_key
from plurisk.core.wording import counted, joined, plain, span

_SAME = Change(1)
_WIDE_GAP = 4


def settle_units(one: Settling) -> None:
    """Units that differ only in name are one. Others are converted to a stated unit, or else refused."""
    reading, parts = one.reading, _by_unit(one)
    if not (target := reading.unit or next(iter(parts), "")):
        return
    given = {unit_key(unit): Change(own.factor, own.offset) for unit, own in reading.convert.items()}
    changes = {
        unit: given.get(unit_key(unit)) or conversion(one.title or one.name, unit, target)
        for unit in parts
        if unit
    }
    if bare := parts.get(""):
        # Numbers without a unit have the one whose numbers are of their size.
        alike = {changes[unit] for unit in changes if _alike(bare, parts[unit])} if changes else {_SAME}
        changes[""] = given.get("") or (alike.pop() if len(alike) == 1 else None)
    clear = {
        unit: change
        for unit, change in changes.items()
        if change and (reading.unit or change == _SAME or unit_key(unit) in given)
    }
    real = {unit: UnitChange(**change._asdict()) for unit, change in clear.items() if change != _SAME}
    # A stated factor of 1 is kept too, since nothing else would tell new records that two units are one.
    stated = {unit: own for unit, own in reading.convert.items() if unit_key(unit) not in map(unit_key, real)}
    one.set(unit=target, convert=stated | real)
    if real:
        one.done["converted"] = (
            f"Values in {joined([unit or 'no unit' for unit in real])} are now in {target}."
        )
    if doubtful := {unit: change for unit, change in changes.items() if unit not in clear}:
        _ask(one, target, parts, doubtful)


def settle_unwritten_units(one: Settling) -> None:
    """A second unit that no cell names shows as a second heap, which the summaries would blur."""
    reading = one.reading
    if reading.convert_range:
        ends = span(reading.convert_range.low, reading.convert_range.high, plain)
        one.done["converted_range"] = f"Values {ends} are converted."
    values, counts = one.tally.holding(reading.numbers(one.tally)).distinct()
    if (
        reading.one_unit
        or one.doubts
        or not len(values)
        or not (heaps := two_units(*thinned(values, counts)))
    ):
        return
    low, high = float(heaps[0].min()), float(heaps[0].max())
    change = likely_changes(one.title or one.name, *heaps)[0]
    # A patient's repeated results heap up by themselves, so the name or a wide gap must agree.
    named = any(change in (pair.change, pair.change.inverse()) for pair in usual_pairs(one.title or one.name))
    # Against a unit that is written, the name alone is too little: children's heights pass for inches.
    least = _WIDE_GAP if not named else _WIDE_GAP / 2 if reading.unit else 0
    if max(low / heaps[1].max(), heaps[1].min() / high) < least:
        return
    # New records may reach beyond the heap, on either side.
    above = low > heaps[1].max()
    low, high = (
        (between(heaps[1].max(), low), between(high, 100 * high))
        if above
        else (between(low / 100, low), between(high, heaps[1].min()))
    )
    choices: dict[str, dict[str, Any]] = {
        "Convert to the commonest unit": {"convert_range": {"low": low, "high": high, **change._asdict()}},
        "Count values in the rarer units as missing": {"drop_range": [low, high]},
        as_sent("the units mean the same"): {"one_unit": True},
    }
    few, most = (span(heap.min(), heap.max(), plain) for heap in heaps)
    detail = (
        f"looks to be in two units: {counted(len(heaps[0]), 'value')} run {few}, and the rest {most}. The "
        f"likeliest factor is {plain(change.factor, 4)}."
    )
    one.ask(detail, choices)


def _by_unit(one: Settling) -> dict[str, Tally]:
    """The numbers by unit, in its commonest spelling. The commonest unit is first, and no unit last."""
    tally = one.tally.part(~np.isnan(one.tally.numbers) & ~np.isin(one.tally.numbers, one.reading.missing))
    rows = {unit: tally.counts[tally.units == unit].sum() for unit in sorted(set(tally.units))}
    names = {unit_key(unit): unit for unit in sorted(rows, key=rows.__getitem__)}
    dropped = set(map(unit_key, one.reading.drop_units))
    parts = {unit: tally.part(tally.in_unit(unit)) for key, unit in names.items() if key not in dropped}
    return dict(sorted(parts.items(), key=lambda pair: (not pair[0], -pair[1].counts.sum())))


def _alike(some: Tally, others: Tally) -> bool:
    pairs = ((some, others), (others, some))
    inside = any(one.quantile(0.1) <= other.quantile() <= one.quantile(0.9) for one, other in pairs)
    return inside or _within(some.quantile(), others.quantile(), 2)


def _within(one: float, other: float, ratio: float) -> bool:
    return one * other > 0 and 1 / ratio <= one / other <= ratio


def _ask(one: Settling, target: str, parts: dict[str, Tally], changes: dict[str, Change | None]) -> None:
    sizes = [
        f"{unit or 'no unit'} ({counted(int(part.counts.sum()), 'row')}, median {plain(part.quantile())})"
        for unit, part in parts.items()
    ]
    detail, usual = f"is in {joined(sizes)}.", parts.get(target)
    for unit, change in changes.items():
        if usual and not change and (guess := _by_values(parts[unit], unit, usual, target)):
            changes[unit] = guess[1]
            detail += f" Its values fit {guess[0]}."
    known = {unit: change._asdict() for unit, change in changes.items() if change}
    unknown = [unit for unit in changes if unit not in known]
    choices: dict[str, dict[str, Any]] = {}
    if known:
        detail += f" To convert them, give {target} as its unit in readings."
        label = "Convert to the commonest unit" + ", or else count as missing" * bool(unknown)
        choices[label] = {"unit": target, "convert": known, "drop_units": [*one.reading.drop_units, *unknown]}
    else:
        detail += f" To convert them, give the factor to {target} in readings."
    choices["Count values in the rarer units as missing"] = {
        "drop_units": [*one.reading.drop_units, *changes]
    }
    same = {as_sent("the units mean the same"): {"convert": {unit: {"factor": 1} for unit in changes}}}
    # Such as `bpm` and `/min`.
    synonyms = (
        usual and not known and all(_within(parts[u].quantile(), usual.quantile(), 1.15) for u in changes)
    )
    one.ask(detail, same | choices if synonyms else choices | same)


def _by_values(some: Tally, unit: str, usual: Tally, target: str) -> tuple[str, Change] | None:
    """For a variable that is named by a code: the only usual quantity whose size and factor both fit."""
    fits, ours, theirs = {}, some.quantile(), usual.quantile()
    for pair in USUAL_PAIRS:
        change, back = (
            conversion(pair.quantity, unit, target),
            conversion(pair.quantity, target, pair.conventional),
        )
        if (
            change
            and back
            and _within(change.of(ours), theirs, 1.25)
            and _within(back.of(theirs), pair.typical, 1.6)
        ):
            fits[change] = pair.quantity
    return next((quantity, change) for change, quantity in fits.items()) if len(fits) == 1 else None
