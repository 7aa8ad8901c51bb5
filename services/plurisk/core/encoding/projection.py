"""Linear reductions: principal components, the singular value decomposition and classical scaling."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from plurisk.core.encoding.encoder import Reduction
from plurisk.core.metrics.weighted import variance
from plurisk.core.values import Floats

_EXACT_SIZE = 2_000


@dataclass(frozen=True)
class Projection(Reduction):
    """The inputs are columns @ `axes` + `offset`."""

    axes: Floats
    offset: Floats

    @classmethod
    def of(cls, columns: Floats, origin: Floats, components: int, seed: int, weights: Floats | None) -> Self:
        """Onto the leading right singular vectors of the columns as seen from `origin`."""
        seen = columns - origin
        if weights is not None:
            seen *= np.sqrt(weights)[:, None]
        return cls.standardised(_singular_vectors(seen, components, seed), columns, weights)

    @classmethod
    def standardised(cls, axes: Floats, columns: Floats, weights: Floats | None = None) -> Self:
        """Centre the components and give them a mean variance of 1, by one factor, which keeps distances."""
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        components = columns @ axes
        spread = np.sqrt(variance(components, weights).mean())
        return cls(axes / spread, -np.average(components, axis=0, weights=weights) / spread)

    def apply(self, columns: Floats) -> Floats:
        return columns @ self.axes + self.offset


def leading_eigenvectors(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their vectors: `count` of them, or all that are positive if fewer."""
    size = len(symmetric)
    values, vectors = scipy.linalg.eigh(symmetric, subset_by_index=(max(size - count, 0), size - 1))
    kept = np.flatnonzero(values > 1e-13 * values[-1])[::-1]
    return values[kept], vectors[:, kept]


def _singular_vectors(matrix: Floats, count: int, seed: int) -> Floats:
    if min(matrix.shape) > max(_EXACT_SIZE, 10 * count):
        from sklearn.utils.extmath import randomized_svd

        return randomized_svd(matrix, count, random_state=seed)[2].T
    if len(matrix) >= matrix.shape[1]:
        return leading_eigenvectors(matrix.T @ matrix, count)[1]
    values, vectors = leading_eigenvectors(matrix @ matrix.T, count)
    return matrix.T @ vectors / np.sqrt(values)
