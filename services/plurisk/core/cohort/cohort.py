"""Patients with their features and outcomes: what a family is fitted to."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from plurisk.core.cohort.features import Feature
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Floats, Ints

T = TypeVar("T")


@dataclass(frozen=True)
class Cohort:
    """`matrix` is a feature matrix, and `patients` gives rows of the same patient the same number.

    With `multiple_imputation`, a family that can pools over imputations.
    """

    features: tuple[Feature, ...]
    matrix: Floats
    target: Target
    patients: Ints
    derived: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)
    multiple_imputation: bool = False

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, rows: Ints | Bools | slice) -> "Cohort":
        target, patients = self.target.take(rows), self.patients[rows]
        return replace(self, matrix=self.matrix[rows], target=target, patients=patients, derived={})

    def once(self, key: Hashable, build: Callable[[], T], keep: int = 4) -> T:
        """Build something from these rows, such as a quantised matrix, and keep it for later trials.

        Of the keys that are tuples with the same first item, only the `keep` most lately used are kept.
        """
        if key in self.derived:
            self.derived[key] = self.derived.pop(key)
            return self.derived[key]
        if isinstance(key, tuple):
            alike = [other for other in self.derived if isinstance(other, tuple) and other[0] == key[0]]
            for other in alike[: max(len(alike) - keep + 1, 0)]:
                del self.derived[other]
        built = self.derived[key] = build()
        return built
