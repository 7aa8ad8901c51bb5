"""Sums of Gaussian kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.encoding.encoder import Change
from plurisk.core.models.predictors.base import Predictor
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats

_BLOCK_CELLS = 2**18
# Taking a square this large back out of a sum of squares would leave too few digits of the rest.
FAR = 1e3
# exp(-300) is as good as 0, and unlike smaller numbers, two of them multiply at full speed.
_SMALLEST_EXPONENT = -300


@dataclass(frozen=True)
class Kernel(Predictor):
    """The score is `bias` + Σ_s weights[s] exp(-gamma |x - vectors[s]|²), with `weights` (vectors, K)."""

    vectors: Floats
    weights: Floats
    bias: Floats
    gamma: float

    @property
    def block_rows(self) -> int:
        return int(np.clip(2**22 // len(self.vectors), 128, 1024))

    def scores(self, inputs: Floats) -> Floats:
        parts = (gaussian(inputs[rows], self.vectors, self.gamma) for rows in self._parts(len(inputs)))
        return np.concatenate([kernels @ self.weights for kernels in parts]) + self.bias

    def varied_scores(self, inputs: Floats, changes: Sequence[Change]) -> Iterator[Floats]:
        """A kernel is a product over columns, so a grid's scores are one product of two matrices."""
        whole = _exponents(inputs, self.vectors, self.gamma)
        for change in changes:
            own, vectors = inputs[:, change.columns], self.vectors[:, change.columns]
            exponents, (variants, given, _) = whole, change.values.shape
            if np.abs(own).max(initial=0) > FAR:
                own, near = own.clip(-FAR, FAR), inputs.copy()
                near[:, change.columns] = own
                exponents = _exponents(near, self.vectors, self.gamma)
            if given == 1:
                factors = gaussian(change.values[:, 0], vectors, self.gamma)
                weighted = (factors[:, None] * self.weights.T).reshape(-1, len(vectors))
            scores = np.empty((variants, len(inputs), len(self.bias)))
            for rows in self._parts(len(inputs)):
                rest = _exponents(own[rows], vectors, -self.gamma)
                rest += exponents[rows]
                if given == 1:
                    sums = weighted @ exp_in_place(rest).T
                    scores[:, rows] = sums.reshape(variants, len(self.bias), -1).transpose(0, 2, 1)
                    continue
                for variant, values in enumerate(change.values):
                    changed = _exponents(values[rows], vectors, self.gamma)
                    scores[variant, rows] = exp_in_place(np.add(changed, rest, out=changed)) @ self.weights
            yield scores + self.bias

    def _parts(self, rows: int) -> list[slice]:
        return blocks(rows, max(32, _BLOCK_CELLS // len(self.vectors)))


def gaussian(rows: Floats, vectors: Floats, gamma: float) -> Floats:
    """The kernel between each row and each vector."""
    return exp_in_place(_exponents(rows, vectors, gamma))


def _exponents(rows: Floats, vectors: Floats, gamma: float) -> Floats:
    """-gamma |x - s|², as a single product: [x, |x|², 1] · gamma [2s, -1, -|s|²]."""
    rows = rows.clip(-1e100, 1e100)
    left = np.column_stack([rows, np.square(rows).sum(axis=1), np.ones(len(rows))])
    right = np.column_stack([2 * vectors, -np.ones(len(vectors)), -np.square(vectors).sum(axis=1)])
    return (gamma * left) @ right.T


def exp_in_place(exponents: Floats) -> Floats:
    return np.exp(exponents.clip(_SMALLEST_EXPONENT, 0, out=exponents), out=exponents)
