"""Features, and the matrix that holds them.

A feature matrix has one float64 column for each uploaded column that a model uses: the number itself,
or a category's position among its levels, with NaN for missing. Explanations work on this matrix, which
is why they speak of the user's columns and never of dummies.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from plurisk.core.expectations import Expectation
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Floats, Ints

T = TypeVar("T")

# With more cells than this a fit is costly, so the work around it is cut to what changes the answer.
COSTLY_CELLS = 2**18


@dataclass(frozen=True)
class Feature:
    """`levels` is None for a number, whose observed range in training is `low` to `high`.

    Levels are `ordered` if the file or the upload declared their order. `missing` counts the empty cells in
    the rows that the model was fitted to, and is None where that isn't known.
    """

    name: str
    levels: tuple[str, ...] | None = None
    low: float | None = None
    high: float | None = None
    ordered: bool = False
    missing: int | None = field(default=None, compare=False)

    def shown(self, value: float) -> float | str | None:
        """An entry of the matrix as the user wrote it."""
        if value != value:
            return None
        return float(value) if self.levels is None else self.levels[int(value)]


def candidate_parameters(features: Sequence[Feature]) -> int:
    """One for each number, and one for each level of a category but its first."""
    return sum(1 if feature.levels is None else max(len(feature.levels) - 1, 1) for feature in features)


@dataclass(frozen=True)
class Cohort:
    """`matrix` is a feature matrix, and `patients` gives rows of the same patient the same number.

    With `multiple_imputation`, a family that can pools over imputations. Whatever is fitted to it must obey
    its `expectations`. Fits to different rows are averaged, and an average of U shapes is one only if they
    turn together, so such rows look for the turn in the cohort `turns_in`.
    """

    features: tuple[Feature, ...]
    matrix: Floats
    target: Target
    patients: Ints
    derived: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)
    multiple_imputation: bool = False
    expectations: tuple[Expectation, ...] = ()
    turns_in: "Cohort | None" = field(default=None, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def constrained(self) -> list[int]:
        """The positions of the features that something is expected of."""
        names = {one.feature for one in self.expectations}
        return [j for j, feature in enumerate(self.features) if feature.name in names]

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
