"""Deciding how each variable of a long table is read: as numbers or grades, and with which codes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plurisk.core.records.readings import Settling, UnitChange
from plurisk.core.records.tallies import between, thinned
from plurisk.core.records.variable_units import settle_units, settle_unwritten_units
from plurisk.core.screening.columns import MOST_ZEROS
from plurisk.core.screening.odd_values import missing_codes, odd_zero, strays
from plurisk.core.tables import spelling
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.table import Conventions, label
from plurisk.core.tables.typing.numerals import may_be_zero
from plurisk.core.values import Notice, Remedy
from plurisk.core.wording import counted, joined, plain

_GRADE = re.compile(
    r"(?i)(neg|pos|n[ée]ga|norm|tr\b|trace|spur|traz|few|rare|occ|mod|many|sm\b|small|lg\b|large"
    r"|\(?[+±]|[1-4] ?\+|[0-9]+ ?- ?[0-9]+$).*"
)
_FEW_GRADES = 12


def settle(every: Sequence[Settling], conventions: Conventions) -> None:
    """Of one column of values. Each variable gets its reading, or else its doubts."""
    for one in every:
        if one.reading.kind != "events":
            _settle_kind(one, conventions)
    numeric = [one for one in every if one.reading.kind == "numbers"]
    _settle_codes(numeric)
    for one in numeric:
        settle_units(one)
        settle_unwritten_units(one)


def settle_again(one: Settling) -> None:
    """A settled reading, for cells that it has not met. Numbers without a unit are in its own."""
    reading, tally = one.reading, one.tally
    if reading.detection_limits is None and tally.sides.any():
        one.set(detection_limits="limit")
        one.done["detection_limits"] = (
            f"A bound is read as its limit, such as {one.example(tally.sides != 0)}."
        )
    if set(tally.units.tolist()) - {"", reading.unit, *reading.convert, *reading.drop_units}:
        one.set(convert={"": UnitChange(factor=1)} | reading.convert)
        settle_units(one)


def said_of(settled: Sequence[Settling], column: str) -> Iterator[Notice]:
    """What was taken for no measurement. Remedies give `readings` by variable."""
    for code, what in (("missing_codes", "the codes as values"), ("impossible_values", "those values")):
        if some := [one for one in settled if code in one.done]:
            message = " ".join(f"In {one.called}, {one.done[code]}" for one in some[:10])
            message += " See read_as for the others." * (len(some) > 10)
            # A code that is kept would otherwise be found impossible.
            kept: dict[str, dict[str, Any]] = {one.name: {"plausible": [None, None]} for one in some}
            for one in some if code == "missing_codes" else ():
                kept[one.name]["not_missing"] = one.reading.missing
            remedy = Remedy.question(as_sent(f"keep {what}"), readings=kept)
            yield Notice(code=code, message=message, columns=[column], remedies=[remedy])


def _settle_kind(one: Settling, conventions: Conventions) -> None:
    tally, stated = one.tally, one.reading.kind
    absent = spelling.missing_spellings(conventions, among_numbers=True)
    words = np.isnan(tally.numbers)
    nothing = tally.nothings()
    words[words] = [text.lower() not in absent for text in tally.texts[words]]
    values, counts = one.measured().distinct()
    worded, bounded = int(tally.counts[words].sum()), tally.sides != 0
    usual = sum(
        count
        for text, count in zip(tally.texts[words], tally.counts[words], strict=True)
        if _GRADE.fullmatch(text)
    )
    # A grade repeats, and has few numbers beside it, as in NEG, TR, 30 and 100.
    frequent = worded >= max(5, counts.sum() / 4) and counts.sum() >= 2 * len(values)
    few = len(values) <= _FEW_GRADES and (frequent or 2 * usual > worded)
    if stated == "grades" or (stated is None and worded and (few or not len(values))):
        one.set(kind="grades")
        return
    one.set(kind="numbers", detection_limits=one.reading.detection_limits or conventions.detection_limits)
    as_written = {as_sent("keep such variables as written"): {"kind": "grades"}}
    if (odd := words & ~nothing).any() and stated is None:
        dropping = {"Count the words among numbers as missing": {"kind": "numbers"}}
        both = dropping | as_written if worded < counts.sum() else as_written | dropping
        one.ask(f"holds numbers, but also {one.where(odd)}.", both)
    elif odd.any():
        one.done["text_as_missing"] = f"What is no number counts as missing: {one.where(odd)}."
    if bounded.any() and one.reading.detection_limits is None:
        rules = {label: {"detection_limits": rule} for rule, label in spelling.BOUND_RULES.items()}
        one.ask(f"has results that only give a bound: {one.where(bounded)}.", rules | as_written)
    if (
        nothing.any()
        and one.reading.none_is_zero is None
        and may_be_zero(values, sorted(set(tally.texts[nothing])))
    ):
        choices = {"Read none and nil as 0": True, as_sent("count none and nil as missing"): False}
        detail = f"has {one.where(nothing)}, which may mean 0 or no value."
        one.ask(detail, {words: {"none_is_zero": zero} for words, zero in choices.items()})


def _settle_codes(numeric: list[Settling]) -> None:
    """A code stands out within its variable, and may be a real value of another."""
    distinct = [one.measured().distinct() for one in numeric]
    found = [set(missing_codes(values, counts)) if len(values) > 1 else set() for values, counts in distinct]
    negative = {code for codes in found for code in codes if code < 0}
    for one, (values, counts), codes in zip(numeric, distinct, found, strict=True):
        # A variable with too few values to show the file's code has it all the same.
        shared = np.isin(values, list(negative))
        if (values[~shared] > 0).all():
            codes |= set(values[shared].tolist())
        if own := sorted(codes - set(one.reading.not_missing)):
            rows = counted(int(counts[np.isin(values, own)].sum()), "row")
            one.done["missing_codes"] = (
                f"{joined([*map(label, own)])}, in {rows}, is a code and counts as missing."
            )
            one.set(missing=[*one.reading.missing, *own])
        real = ~np.isin(values, [*codes, *one.reading.not_missing])
        if real.sum() > 1 and (doubtful := missing_codes(values[real], counts[real], doubtful=True)):
            choices = {
                "Count the likely codes as missing": {"missing": [*one.reading.missing, *doubtful]},
                as_sent("keep the likely codes"): {"not_missing": [*one.reading.not_missing, *doubtful]},
            }
            rows = counted(int(counts[np.isin(values, doubtful)].sum()), "row")
            one.ask(
                f"has {joined([*map(label, doubtful)])} in {rows}, which may be a code for missing.", choices
            )


def settle_range(one: Settling) -> None:
    """What can't be a measurement. The range ends within the gaps, so that new records' are caught too."""
    reading = one.reading
    if reading.kind != "numbers" or reading.plausible or reading.one_unit or one.doubts:
        return
    values, counts = one.tally.holding(reading.numbers(one.tally)).distinct()
    few_zeros = len(values) and odd_zero(*thinned(values, counts)) and counts[0] <= MOST_ZEROS * counts.sum()
    if few_zeros and not values[0] and 0 not in reading.not_missing:
        said = f"0, in {counted(int(counts[0]), 'row')}, is a code and counts as missing."
        one.done["missing_codes"] = f"{one.done.get('missing_codes', '')} {said}".strip()
        one.set(missing=[*reading.missing, 0.0])
        values, counts = values[1:], counts[1:]
    low, high = strays(values, counts) if len(values) > 1 else (0, 0)
    odd = np.ones(len(values), dtype=bool)
    odd[low : len(values) - high] = False
    if not odd.any() or np.isin(values[odd], one.reading.not_missing).any():
        return
    gaps = (values[low - 1 : low + 1] if low else None, values[-high - 1 :][:2] if high else None)
    one.set(plausible=tuple(None if gap is None else between(*gap) for gap in gaps))
    parts = (part for part in (values[:low], values[len(values) - high :]) if len(part))
    shown = joined([" to ".join(dict.fromkeys(map(plain, part[[0, -1]]))) for part in parts])
    one.done["impossible_values"] = (
        f"{shown}, in {counted(int(counts[odd].sum()), 'row')}, lies far from the others' "
        f"{plain(values[low])} to {plain(values[-high - 1])} and counts as missing."
    )
