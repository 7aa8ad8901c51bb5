"""An interval for one patient, from an average's members and their refits to resampled cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from plurisk.core.matrix import Feature
from plurisk.core.models.average import Average
from plurisk.core.models.function import PredictionFunction, predict_each
from plurisk.core.models.links import Sigmoid
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints

_BLOCK_ROWS = 16_384
# These were set by simulation: how much of their chance errors members share, and how much bias goes with
# their disagreement, which shows only the part of it that they don't share.
_SHARED, _SHARED_BY_COPIES, _BIAS = 0.45, 2 / 3, 2.0
# Added to a risk and to its complement. Otherwise the gap between one in a thousand and one in a million,
# which means nothing, would stretch an interval to risks that no model gave.
_PADDING = 0.01


@dataclass(frozen=True)
class BootstrapSpread:
    """An `Uncertainty` of an average. `refits[b]` is its member `members[b]`, from a bootstrap sample.

    How far refits move from their members measures chance, and how far the members differ measures bias. The
    interval is of the column `output`, and symmetric about the average: for a risk, in the log odds,
    and for a skewed number with a `mean`, in the logarithm. Resampling can't show a risk that none of so many
    `patients` met, so an interval reaches at least as far from certainty as the rule of three allows.
    """

    refits: tuple[PredictionFunction, ...]
    members: Ints
    output: int
    of_risk: bool
    mean: float | None = None
    patients: int | None = None
    # Averaging removes more of chance if no member nearly copies another.
    distinct: bool = False

    def interval(self, pipeline: PredictionFunction, matrix: Floats) -> Floats:
        functions, parts = self.functions(pipeline), blocks(len(matrix), _BLOCK_ROWS)
        return np.concatenate([self.interval_from(predict_each(functions, matrix[rows])) for rows in parts])

    def functions(self, pipeline: PredictionFunction) -> list[PredictionFunction]:
        """What the interval of this average is worked out from."""
        return [*(pipeline.members if isinstance(pipeline, Average) else [pipeline]), *self.refits]

    def interval_from(self, outputs: Floats) -> Floats:
        """From the outputs of the `functions`."""
        members = len(outputs) - len(self.refits)
        return self.bounds(outputs[:members, :, self.output], outputs[members:, :, self.output])

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        return replace(self, refits=tuple(refit.over(own, wider) for refit in self.refits))

    def bounds(self, outputs: Floats, refitted: Floats) -> Floats:
        """From the members' outputs (members, rows) and the refits' (refits, rows)."""
        own = self._scaled(outputs)
        chance = np.square(self._scaled(refitted) - own[self.members]).mean(axis=0)
        variance = chance * self._kept(len(own)) + _BIAS * own.var(axis=0)
        reach = scipy.special.stdtrit(len(refitted), 0.975) * np.sqrt(variance)
        bounds = self._scaled(outputs.mean(axis=0))[:, None] + reach[:, None] * [-1, 1]
        if not self.of_risk:
            return (np.exp(bounds) - _PADDING * self.mean).clip(0) if self.mean else bounds
        unseen = min(3 / self.patients, 0.5) if self.patients else 0
        return (Sigmoid()(bounds) * (1 + 2 * _PADDING) - _PADDING).clip([0, unseen], [1 - unseen, 1])

    def _kept(self, members: int) -> float:
        """The share of one member's chance error that is left in the average."""
        if self.distinct:
            return _SHARED + (1 - _SHARED) / members**2
        return _SHARED_BY_COPIES + (1 - _SHARED_BY_COPIES) / members

    def _scaled(self, outputs: Floats) -> Floats:
        if self.mean:
            return np.log(outputs + _PADDING * self.mean)
        return np.log((outputs + _PADDING) / (1 - outputs + _PADDING)) if self.of_risk else outputs
