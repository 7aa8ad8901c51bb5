"""Multiple imputation by chained equations, with predictive mean matching.

Each incomplete feature in turn is regressed on all other terms and on the outcome. With coefficients drawn
from their posterior, a row that lacks it borrows the value of one of the five rows predicted most alike. So
every imputed value is one that a patient had, whether a number or a level.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Floats, Ints

DONORS = 5
_BURN_IN = 10
_SWEEPS_BETWEEN = 3
# On standardised columns: a tenth of a patient, which only keeps collinear ones solvable.
_RIDGE = 0.1


@dataclass(frozen=True)
class Gap:
    """A feature's `missing` and `known` rows, and its encoded `columns`."""

    feature: int
    missing: Ints
    known: Ints
    columns: Ints


def gaps_of(cohort: Cohort, encoder: Encoder) -> list[Gap]:
    empty = np.isnan(cohort.matrix)
    return [
        Gap(j, np.flatnonzero(empty[:, j]), np.flatnonzero(~empty[:, j]), encoder.columns_of(j))
        for j in np.intersect1d(np.flatnonzero(empty.any(axis=0)), encoder.source).tolist()
    ]


@dataclass(frozen=True)
class Imputations:
    """`donors[k][g]` are the rows whose values fill gap g in imputation k."""

    encoder: Encoder
    inputs: Floats
    gaps: list[Gap]
    donors: list[list[Ints]]

    @classmethod
    def draw(cls, cohort: Cohort, encoder: Encoder, count: int, seed: int) -> Self:
        inputs, gaps = encoder.expand(cohort.matrix), gaps_of(cohort, encoder)
        chain = _Chain(cohort, encoder, inputs, gaps, np.random.default_rng(seed))
        # A lone gap's regression reads nothing that was imputed, so its draws are independent at once.
        burn_in, between = (_BURN_IN, _SWEEPS_BETWEEN) if len(gaps) > 1 else (1, 1)
        donors = [chain.sweep(between if k else burn_in) for k in range(count)]
        return cls(encoder, inputs, gaps, donors)

    def __iter__(self) -> Iterator[Floats]:
        """The inputs of each completed cohort."""
        for donors in self.donors:
            columns = self.inputs.copy()
            for gap, rows in zip(self.gaps, donors, strict=True):
                columns[np.ix_(gap.missing, gap.columns)] = columns[np.ix_(rows, gap.columns)]
            self.encoder.multiply(columns)
            yield columns if self.encoder.reduction is None else self.encoder.reduction.apply(columns)


class _Chain:
    """The design holds the features' terms, 1, the outcome, and then the products that `factors` name.

    If two features interact, each is also multiplied by the outcome, so that imputing the other keeps the
    interaction (Tilling et al. 2016).
    """

    def __init__(
        self, cohort: Cohort, encoder: Encoder, inputs: Floats, gaps: list[Gap], random: np.random.Generator
    ) -> None:
        main, outcome = encoder.main_width, _outcome_columns(cohort.target)
        plain = np.column_stack([inputs[:, :main], np.ones(len(inputs)), outcome])
        crossed = product(np.unique(encoder.factors), range(main + 1, plain.shape[1]))
        self.factors = np.array([*encoder.factors, *crossed], dtype=np.int64).reshape(-1, 2)
        self.design = np.column_stack([plain, plain[:, self.factors].prod(axis=2)])
        self.gram, self.first_product = self.design.T @ self.design, plain.shape[1]
        self.cohort, self.gaps, self.random = cohort, gaps, random
        for gap in gaps:
            self._borrow(gap, random.choice(gap.known, len(gap.missing)))

    def sweep(self, times: int) -> list[Ints]:
        for _ in range(times):
            donors = [self._borrow(gap, self._match(gap)) for gap in self.gaps]
        return donors

    def _products(self, gap: Gap) -> Bools:
        return ((self.factors >= gap.columns[0]) & (self.factors <= gap.columns[-1])).any(axis=1)

    def _changed(self, gap: Gap) -> Ints:
        return np.append(gap.columns, self.first_product + np.flatnonzero(self._products(gap)))

    def _borrow(self, gap: Gap, donors: Ints) -> Ints:
        design, changed = self.design, self._changed(gap)
        rows = design[gap.missing]
        rows[:, gap.columns] = design[np.ix_(donors, gap.columns)]
        rows[:, changed[len(gap.columns) :]] = rows[:, self.factors[self._products(gap)]].prod(axis=2)
        design[gap.missing] = rows
        self.gram[changed] = design[:, changed].T @ design
        self.gram[:, changed] = self.gram[changed].T
        return donors

    def _match(self, gap: Gap) -> Ints:
        from scipy.linalg import cho_solve, solve_triangular
        from scipy.spatial import KDTree

        random, few_missing = self.random, len(gap.missing) < len(gap.known)
        fewer = self.design[gap.missing if few_missing else gap.known]
        gram = self.gram - fewer.T @ fewer if few_missing else fewer.T @ fewer
        # A number is matched by its first term, which is itself, and a category by all of its dummies.
        own = gap.columns if self.cohort.features[gap.feature].levels else gap.columns[:1]
        others = np.delete(np.arange(len(gram)), self._changed(gap))
        factor = np.linalg.cholesky(gram[np.ix_(others, others)] + _RIDGE * np.eye(len(others)))
        crossed = gram[np.ix_(others, own)]
        fitted = cho_solve((factor, True), crossed, check_finite=False)
        residual = gram[np.ix_(own, own)] - crossed.T @ fitted + _RIDGE * np.eye(len(own))
        spread = np.linalg.cholesky(residual / random.chisquare(max(len(gap.known) - len(others), 1)))
        noise = solve_triangular(factor.T, random.normal(size=fitted.shape), check_finite=False) @ spread.T
        weights = np.zeros((len(gram), 2, len(own)))
        weights[others, 0], weights[others, 1] = fitted, fitted + noise
        predicted = np.tensordot(self.design, weights, 1)
        # The jitter settles ties by chance.
        known = predicted[gap.known, 0] + random.normal(0, 1e-9, (len(gap.known), len(own)))
        count = min(DONORS, len(known))
        nearest = np.asarray(KDTree(known).query(predicted[gap.missing, 1], range(1, count + 1))[1])
        return gap.known[nearest[np.arange(len(nearest)), random.integers(count, size=len(nearest))]]


def _outcome_columns(target: Target) -> Floats:
    """For a time to an event: each cause's indicator and Nelson-Aalen hazard (White and Royston 2009)."""
    if follow_up := target.follow_up:
        times, position = np.unique(follow_up.time, return_inverse=True)
        at_risk = np.bincount(position)[::-1].cumsum()[::-1]
        events = [follow_up.cause == cause for cause in np.unique(follow_up.cause) if cause]
        hazards = [(np.bincount(position, own, len(times)) / at_risk).cumsum()[position] for own in events]
        columns = np.column_stack([*events, *hazards])
    elif target.kind == "multiclass":
        columns = (target.y[:, None] == np.arange(1, target.outputs)).astype(np.float64)
    else:
        columns = target.y[:, None]
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)
