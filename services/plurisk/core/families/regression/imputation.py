"""Multiple imputation by chained equations. Every imputed value is borrowed from a patient who had it.

Most features are imputed by predictive mean matching, as in R's mice. Each in turn is regressed on all other
terms and on the outcome, and a row that lacks it borrows from one of the five that are predicted most alike.

That regression is straight, so it would flatten a spline or an interaction of the feature. Such a feature is
matched on the other features alone, and each match is weighed by how likely it makes the row's outcome under
the model's own terms (after Bartlett et al. 2015).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.regression.likelihood import Derivatives, maximise
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models.incidence import hazard_ratios
from plurisk.core.models.links import Sigmoid
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, Ints

_FAR_SCORE = 10
DONORS = 5
WEIGHED_DONORS = 25
_BURN_IN = 10
_SWEEPS_BETWEEN = 3
# On standardised columns: a tenth of a patient, which only keeps collinear ones solvable.
_RIDGE = 0.1


def outcome_columns(target: Target) -> Floats:
    """Standardised. A time to an event gives indicators and Nelson-Aalen hazards (White and Royston 2009).

    Sampling weights are a column too, since they tell how the sample differs from its population.
    """
    columns = _outcomes(target)
    if target.follow_up:
        columns = np.hstack([columns, _hazards(target.follow_up, columns, np.ones_like(columns))])
    if target.sampling_weights is not None:
        columns = np.column_stack([columns, target.sampling_weights])
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _outcomes(target: Target) -> Floats:
    """The number, or an indicator of each cause or of each class but the first."""
    if follow_up := target.follow_up:
        return 1.0 * (follow_up.cause[:, None] == np.setdiff1d(follow_up.cause, 0))
    if target.kind == "continuous":
        return ((target.y - target.y.mean()) / (target.y.std() or 1))[:, None]
    return 1.0 * (target.y[:, None] == np.arange(1, max(target.outputs, 2)))


def _hazards(follow_up: FollowUp, events: Floats, ratios: Floats) -> Floats:
    """Breslow's baseline hazard of each cause, over each row's own time at risk."""
    times, position = np.unique(follow_up.time, return_inverse=True)
    jumps = (
        np.bincount(position, own) / follow_up.at_risk(times, ratio).clip(1e-300)
        for own, ratio in zip(events.T, ratios.T, strict=True)
    )
    return np.column_stack([follow_up.accrued(times, one) for one in jumps])


class OutcomeModel:
    """A linear, logistic or proportional-hazards regression whose parameters are drawn anew in each sweep."""

    def __init__(self, target: Target, groups: Ints) -> None:
        self.target, self.groups, self.y = target, groups, _outcomes(target)
        self.predictor = Linear(np.zeros((len(groups), self.y.shape[1])), np.zeros(self.y.shape[1]))
        self.variance, self.hazards = 1.0, np.zeros(0)
        self.maxima = np.zeros((self.y.shape[1], len(groups) + 1))

    def draw(self, inputs: Floats, random: np.random.Generator) -> None:
        design, table = np.column_stack([np.ones(len(inputs)), inputs]), []
        if follow_up := self.target.follow_up:
            self.hazards = _hazards(follow_up, self.y, hazard_ratios(self.predictor.scores(inputs)))
        for k, y in enumerate(self.y.T):

            def likelihood(parameters: Floats, k: int = k, y: Floats = y) -> Derivatives:
                value, expected, variance = self._response(design @ parameters, k)
                return float(value.sum()), (y - expected) @ design, design.T @ (variance[:, None] * design)

            best = maximise(likelihood, self.maxima[k], inputs, np.arange(-1, len(self.groups)), self.groups)
            # The next climb starts from here, unless that is so far out that the likelihood is flat.
            self.maxima[k] = best.parameters * (np.abs(design @ best.parameters).max() < _FAR_SCORE)
            if self.target.kind == "continuous":
                self.variance = max(-2 * best.log_likelihood, 1e-9) / random.chisquare(
                    len(y) - best.free.sum()
                )
            table.append(
                random.multivariate_normal(best.parameters, self.variance * best.covariance, method="eigh")
            )
        self.predictor = Linear(np.array(table).T[1:], np.array(table)[:, 0])

    def _response(self, scores: Floats, k: int) -> tuple[Floats, Floats, Floats]:
        """Each row's log-likelihood, expected outcome and its variance. A class is set against the first."""
        y = self.y[:, k]
        if self.target.kind == "continuous":
            return -np.square(y - scores) / 2, scores, np.ones(len(y))
        if self.target.follow_up:
            expected = self.hazards[:, k] * hazard_ratios(scores)
            return y * scores - expected, expected, expected
        used, risks = y + (self.target.y == 0), Sigmoid()(scores)
        return used * (y * scores - np.logaddexp(0, scores)), used * risks, used * risks * (1 - risks)

    def log_likelihoods(self, scores: Floats, rows: Ints) -> Floats:
        """Of these rows' outcomes, for each variant of their scores (variants, rows, K)."""
        y = self.y[rows]
        if self.target.kind == "continuous":
            return -np.square(y - scores)[..., 0] / (2 * self.variance)
        if self.target.follow_up:
            return (y * scores - self.hazards[rows] * hazard_ratios(scores)).sum(axis=-1)
        return (y * scores).sum(axis=-1) - np.logaddexp.reduce(scores, axis=-1, initial=0)


@dataclass(frozen=True)
class Gap:
    """A feature's `missing` and `known` rows, its own encoded `columns`, and those of its `products`."""

    feature: int
    missing: Ints
    known: Ints
    columns: Ints
    products: Ints
    is_category: bool

    @property
    def changed(self) -> Ints:
        return np.append(self.columns, self.products)

    @property
    def matched(self) -> Ints:
        """A number is matched by its first term, which is itself, and a category by all of its dummies."""
        return self.columns if self.is_category else self.columns[:1]

    @property
    def is_straight(self) -> bool:
        return len(self.changed) == len(self.matched)


def gaps_of(cohort: Cohort, encoder: Encoder) -> list[Gap]:
    empty, pairs = np.isnan(cohort.matrix), encoder.source[encoder.factors]
    return [
        Gap(
            j,
            np.flatnonzero(empty[:, j]),
            np.flatnonzero(~empty[:, j]),
            encoder.columns_of(j),
            encoder.main_width + np.flatnonzero((pairs == j).any(axis=1)),
            cohort.features[j].levels is not None,
        )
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
        alone = len(gaps) == 1 and gaps[0].is_straight
        burn_in, between = (1, 1) if alone else (_BURN_IN, _SWEEPS_BETWEEN)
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
    """The design holds the encoded columns, 1 and the outcome. Row i has `origins[feature][i]`'s value."""

    def __init__(
        self, cohort: Cohort, encoder: Encoder, inputs: Floats, gaps: list[Gap], random: np.random.Generator
    ) -> None:
        self.cohort, self.encoder, self.gaps, self.random = cohort, encoder, gaps, random
        self.design = np.column_stack([inputs, np.ones(len(inputs)), outcome_columns(cohort.target)])
        self.inputs, self.gram = self.design[:, : inputs.shape[1]], self.design.T @ self.design
        self.outcome = OutcomeModel(cohort.target, encoder.source)
        self.origins = {gap.feature: np.arange(len(inputs)) for gap in gaps}
        for gap in gaps:
            self._borrow(gap, random.choice(gap.known, len(gap.missing)))

    def sweep(self, times: int) -> list[Ints]:
        for _ in range(times):
            if not all(gap.is_straight for gap in self.gaps):
                self.outcome.draw(self.inputs, self.random)
            for gap in self.gaps:
                self._borrow(gap, self._match(gap) if gap.is_straight else self._weigh(gap))
        return [self.origins[gap.feature][gap.missing] for gap in self.gaps]

    def _borrow(self, gap: Gap, donors: Ints) -> None:
        self.origins[gap.feature][gap.missing] = donors
        self.inputs[np.ix_(gap.missing, gap.columns)] = self.inputs[np.ix_(donors, gap.columns)]
        if len(gap.products):
            self.encoder.multiply(self.inputs)
        self.gram[gap.changed] = self.design[:, gap.changed].T @ self.design
        self.gram[:, gap.changed] = self.gram[gap.changed].T

    def _match(self, gap: Gap) -> Ints:
        few_missing = len(gap.missing) < len(gap.known)
        fewer = self.design[gap.missing if few_missing else gap.known]
        gram = self.gram - fewer.T @ fewer if few_missing else fewer.T @ fewer
        fitted, drawn = self._predict(gap, gram, len(gap.known))
        near = gap.known[_nearest(fitted[gap.known], drawn[gap.missing], DONORS)]
        return self._choose(near, near)

    def _weigh(self, gap: Gap) -> Ints:
        """Rows lack a value by their outcome, so the known ones alone would mislead: all rows lend theirs."""
        width = self.inputs.shape[1] + 1
        drawn = self._predict(gap, self.gram[:width, :width], len(self.inputs))[1]
        # The nearest of all is the row itself, with the value that it has now.
        near = _nearest(drawn, drawn[gap.missing], WEIGHED_DONORS)
        if gap.is_category:
            donors = self.origins[gap.feature][near]
        else:
            # A row at the edge has all its matches on one side, so each value is moved by the predicted gap.
            values = self.inputs[:, gap.matched]
            moved = values[near] + drawn[gap.missing] - drawn[near]
            donors = gap.known[_nearest(values[gap.known], moved.reshape(-1, 1), 1).reshape(near.shape)]
        inputs = self.inputs[gap.missing]
        change = self.encoder.change(gap.feature, self.cohort.matrix[donors, gap.feature], inputs)
        (scores,) = self.outcome.predictor.varied_scores(inputs, [change])
        return self._choose(donors, near, self.outcome.log_likelihoods(scores, gap.missing))

    def _choose(self, donors: Ints, near: Ints, log_weights: Floats | float = 0) -> Ints:
        """One of each column of `donors`, under a Bayesian bootstrap of the rows `near` that offer them.

        Where few have the value, many borrow from the same few. Without the bootstrap, every imputation would
        take those few for the whole truth, and the pooled intervals would be too narrow. Under this shape,
        the weighted mean of k values varies as much as the mean of a new sample of k would.
        """
        shape = 1 - 2 / max(len(near), DONORS)
        bootstrap = np.log(self.random.gamma(shape, size=len(self.inputs)))
        keys = log_weights + bootstrap[near] + self.random.gumbel(size=donors.shape)
        return donors[keys.argmax(axis=0), np.arange(donors.shape[1])]

    def _predict(self, gap: Gap, gram: Floats, rows: int) -> Floats:
        """The feature from the rest of `gram`, (2, rows, terms): as fitted, and by a posterior draw."""
        random, own, others = self.random, gap.matched, np.delete(np.arange(len(gram)), gap.changed)
        factor = np.linalg.cholesky(gram[np.ix_(others, others)] + _RIDGE * np.eye(len(others)))
        crossed = gram[np.ix_(others, own)]
        fitted = scipy.linalg.cho_solve((factor, True), crossed, check_finite=False)
        residual = gram[np.ix_(own, own)] - crossed.T @ fitted + _RIDGE * np.eye(len(own))
        spread = np.linalg.cholesky(residual / random.chisquare(max(rows - len(others), 1)))
        noise = (
            scipy.linalg.solve_triangular(factor.T, random.normal(size=fitted.shape), check_finite=False)
            @ spread.T
        )
        weights = np.zeros((self.design.shape[1], 2, len(own)))
        weights[others, 0], weights[others, 1] = fitted, fitted + noise
        predicted = np.tensordot(self.design, weights, 1).swapaxes(0, 1)
        # The jitter settles ties by chance.
        return predicted + random.normal(0, 1e-9, predicted.shape)


def _nearest(points: Floats, places: Floats, count: int) -> Ints:
    """The points nearest to each place, (count, places)."""
    return np.asarray(scipy.spatial.KDTree(points).query(places, range(1, min(count, len(points)) + 1))[1]).T
