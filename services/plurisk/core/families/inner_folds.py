"""Holding patients out within a fit, to choose a setting."""

from collections.abc import Callable
from typing import Protocol, Self

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.matrix import Cohort
from plurisk.core.values import Bools

_ENOUGH_ROWS = 8_000


class Divisible(Protocol):
    """An outcome, as far as holding rows out depends on it."""

    @property
    def counted(self) -> Bools: ...

    @property
    def has_every_class(self) -> bool: ...

    def take(self, rows: Bools) -> Self: ...


def held_out_fifths(
    cohort: Cohort, usable: Callable[[Bools], bool], seed: int, enough_rows: int = _ENOUGH_ROWS
) -> list[Bools]:
    """Fifths of the patients: all that are `usable`, unless fewer hold enough rows between them."""
    fold = assign_folds(cohort.target, cohort.patients, 5, seed)
    return [fold == k for k in range(5) if usable(fold == k)][: 1 + 5 * enough_rows // len(cohort)]


def inner_folds(cohort: Cohort, response: Divisible, seed: int) -> list[Bools]:
    """A fifth that holds all of a class is passed over."""
    return held_out_fifths(
        cohort, lambda rows: bool(response.counted[rows].any()) and response.take(~rows).has_every_class, seed
    )
