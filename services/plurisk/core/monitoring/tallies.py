"""Sums over logged rows. They add up and can be taken back, so a monitor never reads the rows again."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plurisk.core.monitoring.baseline import INPUT_BINS, Baseline
from plurisk.core.values import Floats, Ints

TIME_BINS = 20
# An error counts as at most so many of the model's usual one, and its square is allowed so much of that.
_MOST_ERRORS, ERROR_ALLOWANCE = 3, 1.5
_STAKE = 0.1

# The entries of `Tally.totals`, and the rows of `Tally.bins`.
VOLUME, REPEATS, PREDICTED, REPORTED, UNSHADOWED, SQUARES, ERRORS, SCORES, BETS = range(9)
ANSWERED, KNOWN, OBSERVED, EXPECTED = range(4)


@dataclass(frozen=True)
class Cases:
    """Of logged rows: the target's `value`, the `shadow`'s, and the outcome's `meaning` and `time`."""

    value: Floats
    shadow: Floats
    meaning: Floats
    time: Floats


@dataclass(frozen=True)
class Tally:
    """Views of one flat array, with any number of leading axes, such as days.

    `bins` are by prediction. An outcome is known unless it is censored before the horizon, and `endings`
    counts, by meaning, those who left follow-up in each part of that time. `shadow` has for those without and
    with the event their number, the target's loss, and the sum of the differences and of their squares.
    """

    flat: Floats
    baseline: Baseline

    @staticmethod
    def _shapes(baseline: Baseline) -> list[tuple[int, ...]]:
        return [
            (9,),
            (4, len(baseline.edges) + 1),
            (3, TIME_BINS),
            (2, 4),
            (len(baseline.inputs), INPUT_BINS + 1),
        ]

    @classmethod
    def empty(cls, baseline: Baseline, *leading: int) -> Self:
        return cls(np.zeros((*leading, sum(map(math.prod, cls._shapes(baseline))))), baseline)

    def _part(self, k: int) -> Floats:
        shapes = self._shapes(self.baseline)
        start = sum(map(math.prod, shapes[:k]))
        part = self.flat[..., start : start + math.prod(shapes[k])]
        return part.reshape((*self.flat.shape[:-1], *shapes[k]), copy=False)

    totals = property(lambda self: self._part(0))
    bins = property(lambda self: self._part(1))
    endings = property(lambda self: self._part(2))
    shadow = property(lambda self: self._part(3))
    inputs = property(lambda self: self._part(4))

    def __getitem__(self, days: Any) -> "Tally":
        return Tally(self.flat[days], self.baseline)

    def summed(self) -> "Tally":
        return Tally(self.flat.sum(axis=0), self.baseline)

    def count(self, row: int) -> Any:
        return self.bins[..., row, :].sum(axis=-1)

    def add_repeats(self, day: Ints, sign: int) -> None:
        np.add.at(self.totals[:, REPEATS], day, sign)

    def add_rows(self, day: Ints, matrix: Floats, cases: Cases, sign: int) -> None:
        """`day` is each row's place along the leading axis."""
        np.add.at(self.totals[:, VOLUME], day, sign)
        for k, one in enumerate(self.baseline.inputs):
            np.add.at(self.inputs[:, k], day, sign * one.marks(matrix))
        answered = cases.value == cases.value
        day, value = day[answered], cases.value[answered]
        np.add.at(self.bins[:, ANSWERED], (day, self._bin(value)), sign)
        np.add.at(self.totals[:, PREDICTED], day, sign * value)
        np.add.at(self.totals[:, UNSHADOWED], day, sign * np.isnan(cases.shadow[answered]))

    def add_outcomes(self, day: Ints, cases: Cases, sign: int) -> None:
        known = ~np.isnan(cases.value + cases.meaning)
        np.add.at(self.totals[:, REPORTED], day[known], sign)
        y = cases.meaning
        if (horizon := self.baseline.horizon) is not None:
            early = known & np.where(y == 0, cases.time < horizon, cases.time <= horizon)
            part = (TIME_BINS * cases.time[early] / horizon).astype(np.int64).clip(max=TIME_BINS - 1)
            np.add.at(self.endings, (day[early], y[early].astype(np.int64), part), sign)
            known, y = known & ~(early & (y == 0)), 1.0 * (early & (y == 1))
        day, y, value, shadow = day[known], y[known], cases.value[known], cases.shadow[known]
        for row, amounts in ((KNOWN, 1), (OBSERVED, y), (EXPECTED, value)):
            np.add.at(self.bins[:, row], (day, self._bin(value)), sign * amounts)
        is_number, loss = self.baseline.scale == "number", (y - value) ** 2
        if is_number:
            score = ((y - value) / self.baseline.error).clip(-_MOST_ERRORS, _MOST_ERRORS)
            bet = np.log1p(_STAKE * (score**2 / ERROR_ALLOWANCE - 1))
            np.add.at(self.totals[:, SQUARES:], day, sign * np.column_stack([y**2, loss, score, bet]))
        both, gap = shadow == shadow, (y - shadow) ** 2 - loss
        sums = np.column_stack([np.ones(len(y)), loss, gap, gap**2])[both]
        np.add.at(self.shadow, (day[both], 0 if is_number else y[both].astype(np.int64)), sign * sums)

    def _bin(self, value: Floats) -> Ints:
        return np.searchsorted(self.baseline.edges, value, side="right")
