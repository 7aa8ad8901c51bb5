"""Features, and the matrix that holds them.

A feature matrix has one float64 column for each uploaded column that a model uses: the number itself,
or a category's position among its levels, with NaN for missing. Explanations work on this matrix, which
is why they speak of the user's columns and never of dummies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field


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
