"""How much each feature matters to a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.encoding.copula import positions
from plurisk.core.encoding.gaps import Gaps, is_common
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import drawn_rows
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats, Ints

MOST_LEADING = 5
LEAST_SHARE_OF_FIRST = 1 / 3
_ROWS, _FEATURES_AT_ONCE, _MOST_SLOW_FEATURES = 200, 500, 200
# A feature that the model ignores still moves it by rounding.
_ROUNDING = 1e-6
# Added to a risk and to its complement, since nothing hangs on the step from one in a million to a thousand.
_PADDING = 0.002


@dataclass(frozen=True)
class Influence:
    """Each feature's `sizes`: the standard deviation of the change that its values make, on the `level`.

    That is the log odds, or for a number its multiple of `unit`, the predictions' standard deviation. Gaps
    were `common` in some features.
    """

    sizes: Floats
    common: Bools
    unit: float | None

    @classmethod
    def of(cls, function: PredictionFunction, cohort: Cohort, gaps: Gaps) -> Self:
        """Behind a reduction of very many columns that would take too long, and all sizes are 0."""
        random, width = np.random.default_rng(0), len(cohort.features)
        rows = cohort.matrix[drawn_rows(len(cohort), _ROWS, cohort.target.sampling_weights, random)]
        number = cohort.target.kind == "continuous" or gives_points(function)
        common = is_common(np.isnan(cohort.matrix).sum(axis=0), len(cohort))
        made = cls(np.zeros(width), common, (float(function.predict(rows).std()) or 1.0) if number else None)
        if not function.varies_quickly and width > _MOST_SLOW_FEATURES:
            return made
        values = gaps.copula.quantiles[:, positions(random.normal(size=(2, len(rows))))]
        for part in blocks(width, _FEATURES_AT_ONCE):
            for j, outputs in function.vary(rows, {j: values[j] for j in range(width)[part]}).items():
                first, second = made.level(outputs)
                made.sizes[j] = np.sqrt(np.square(first - second).mean(axis=0).max() / 2)
        return made

    @property
    def leading(self) -> Ints:
        """The few largest, in order."""
        order = np.argsort(-self.sizes, kind="stable")[:MOST_LEADING]
        return order[self.sizes[order] > max(LEAST_SHARE_OF_FIRST * self.sizes.max(), _ROUNDING)]

    def level(self, outputs: Floats) -> Floats:
        if self.unit:
            return outputs / self.unit
        return np.log((outputs + _PADDING) / (1 - outputs + _PADDING))

    def output(self, levels: Floats) -> Floats:
        if self.unit:
            return levels * self.unit
        return ((1 + 2 * _PADDING) * (1 + np.tanh(levels / 2)) / 2 - _PADDING).clip(0, 1)
