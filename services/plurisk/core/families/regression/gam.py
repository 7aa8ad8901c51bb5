"""A generalised additive model (Hastie and Tibshirani 1986): one smooth curve for each feature, summed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import scipy
from pydantic import Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.encoding.bases import Basis, Dummies, PiecewiseLinear, plain_basis
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import InputError
from plurisk.core.expectations import Stretches
from plurisk.core.families.base import Fit, Range, SearchSpace, powers_of_two
from plurisk.core.families.constraints import stretches_of
from plurisk.core.families.regression.penalised import Likelihood, Loss
from plurisk.core.families.regression.ridge import Quadratic, cholesky_root
from plurisk.core.families.response import Response
from plurisk.core.families.shortlist import most_telling
from plurisk.core.limits import Limits
from plurisk.core.matrix import COSTLY_CELLS, Cohort, Feature
from plurisk.core.metrics.weighted import population
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Bools, Floats, Ints

_ITERATIONS = 6
# Each group's estimate leans on the common one, as if by this many effective parameters.
_POOLING = 0.2
FEWEST_TO_FLAG = 10
_KNOTS = np.array([0.005, *np.linspace(0.025, 0.975, 25), 0.995])
# A number's first terms are its value and its rank. The rest bend.
_LINES = 2
_WAVES = (2, 3, 4)
# Where each starts, and how long it is. At a flexibility of 1, a ramp's slope is a little over a line's.
_RAMPS = np.array([[0, 0.5], [0.5, 0.5], [0, 0.25], [0.25, 0.25], [0.5, 0.25], [0.75, 0.25]])
_RAMP_SIZE = 6.0
# A switch from 0 to 1 gets the prior of two standard deviations of a number (Gelman et al. 2008).
_SWITCH = 2.0


def prior_spreads(inputs: Floats, response: Loss, groups: Ints, named: Bools) -> Floats:
    """For each input, the standard deviation of the prior that its group's evidence favours.

    The likelihood is taken as quadratic about the model without features, which makes each update one linear
    system. For a number, spreads are in units of the residual standard deviation, as a ridge penalty is.
    The inputs that an expert has `named` are likely to matter, so they and the rest have a common prior each.
    """
    residuals, curvature = response.derivatives(np.tile(response.null_scores, (len(inputs), 1)))
    root = np.sqrt(curvature.mean(axis=1, keepdims=True))
    tall, working = (
        len(inputs) >= inputs.shape[1],
        np.divide(residuals, root, out=0 * residuals, where=root > 0),
    )
    # A prior needs few digits.
    precision = np.float32 if tall and inputs.size > COSTLY_CELLS else np.float64
    scaled = np.multiply(inputs, root, out=np.empty(inputs.shape, precision))
    gram, pull = (scaled.T @ scaled, scaled.T @ working.astype(precision)) if tall else (None, working)
    variances, noise = np.full(groups.max() + 1, 1 / inputs.shape[1]), 1.0
    is_named = np.bincount(groups, named) > 0
    for _ in range(_ITERATIONS):
        weights, effective = _posterior(scaled, gram, pull, variances[groups])
        if isinstance(response, Response) and response.is_numeric:
            left = max(response.weights.sum() - effective.sum(), 1e-6)
            noise = max(np.square(working - scaled @ weights.astype(precision)).sum() / left, 1e-6)
        squares = np.bincount(groups, np.square(weights).mean(axis=1)) / noise
        counts = np.bincount(groups, effective).astype(np.float64)
        common = np.empty(len(counts))
        for pool in (own for own in (is_named, ~is_named) if own.any()):
            common[pool] = _common(squares[pool], counts[pool])
        variances = (squares + _POOLING * common) / (counts + _POOLING)
    return np.sqrt(variances[groups])


def _posterior(
    scaled: np.ndarray, gram: np.ndarray | None, pull: np.ndarray, variances: Floats
) -> tuple[Floats, Floats]:
    """The weights, and how much of a parameter each is worth.

    `pull` is on each input or, where there are fewer rows and so no `gram`, on each row.
    """
    if gram is not None:
        # The covariance is root root', of which only the diagonal and one product are needed.
        root = scipy.linalg.get_lapack_funcs("trtri", [gram])(
            cholesky_root(gram, 1 / variances), overwrite_c=True
        )[0]
        effective = 1 - np.einsum("ij,ij->i", root, root) / variances
        return (root @ (root.T @ pull)).astype(np.float64), effective.clip(0)
    spread = scaled * variances
    solved = np.linalg.solve(spread @ scaled.T + np.eye(len(scaled)), spread)
    return solved.T @ pull, np.einsum("ij,ij->j", solved, scaled)


def _common(squares: Floats, counts: Floats) -> float:
    """A mean of the groups' standard deviations, since in a mean of variances one strong group is all."""
    counts = np.maximum(counts, 1e-12)
    return max(float(np.average(np.sqrt(squares / counts), weights=counts)) ** 2, 1e-8)


class GeneralisedAdditive(Quadratic):
    """A ridge regression on terms whose sizes make a line cheap, a bend dear, and a wiggle dearer."""

    search_space: ClassVar[SearchSpace] = {
        "penalty": powers_of_two(-2, 10),
        "flexibility": Range(low=0.1, high=1.5, log=True),
    }

    family: Literal["gam"] = "gam"
    likelihood: Likelihood = Field(
        "cox",
        description="For a time to event: Cox's, which gives survival curves, or logistic at the horizon.",
    )
    flexibility: float = Field(
        0.4, ge=0, le=10, description="How large a bend may be beside a straight line, at the same penalty."
    )

    adaptive: bool = Field(
        False,
        description="Let the data set a penalty for each feature's line and for its bends, which suits a few "
        "strong features among many. `penalty` then multiplies those, and is 1 by default.",
    )

    bending: int | None = Field(
        None,
        ge=1,
        description="Let only so many features bend: those that go best with the outcome alone. The others "
        "enter by their values and ranks.",
    )

    def check(self, design: CohortDesign, limits: Limits) -> None:
        if self.reduce:
            raise InputError("A gam draws a curve for each feature, so it takes no reduction.", "/reduce")

    def encoder(self, cohort: Cohort, seed: int, *, for_trees: bool = False) -> Encoder:
        held = stretches_of(cohort)

        def build() -> Encoder:
            known = np.flatnonzero(~np.isnan(cohort.matrix).all(axis=0)).tolist()
            bending = {*most_telling(cohort, self.bending).tolist()} if self.bending else {*known}
            straight, weights = self.model_copy(update={"flexibility": 0}), cohort.target.sampling_weights
            bases = {
                j: (self if j in bending else straight)._basis(
                    cohort.features[j], cohort.matrix[:, j], weights, held.get(j)
                )
                for j in known
            }
            encoder = Encoder.standardising(cohort, bases)
            return replace(encoder, scale=np.where(encoder.lookup_row >= 0, 1 / _SWITCH, 1))

        def adapt() -> Encoder:
            even = build()
            bends = (even.lookup_row < 0) & (np.asarray(even.term) >= _LINES)
            groups = np.unique(2 * even.source + bends, return_inverse=True)[1]
            spreads = prior_spreads(
                even.encode(cohort.matrix), self._response(cohort), groups, np.isin(even.source, [*held])
            )
            return replace(even, scale=even.scale / spreads)

        key = ("smooth encoder", self.flexibility, self.bending, self.adaptive and self.likelihood)
        return cohort.once(key, adapt if self.adaptive else build)

    def _favouring(self, encoder: Encoder, named: Sequence[int]) -> Encoder:
        return encoder if self.adaptive else super()._favouring(encoder, named)

    def _cross_validate(
        self, cohort: Cohort, inputs: Floats, response: Loss, signs: Ints, seed: int
    ) -> float:
        """Adapted penalties have seen every row, so no held-out row could judge them."""
        return 1.0 if self.adaptive else super()._cross_validate(cohort, inputs, response, signs, seed)

    def _path(
        self, inputs: Floats, response: Loss, penalties: Floats, signs: Ints, *, exact: bool
    ) -> Iterator[Linear]:
        """No weight is reported, so a large fit stops about a hundredth of a standard error from the best."""
        return super()._path(inputs, response, penalties, signs, exact=exact and inputs.size <= COSTLY_CELLS)

    def _basis(
        self, feature: Feature, values: Floats, weights: Floats | None, stretches: Stretches | None
    ) -> Basis | None:
        known = np.sort(population(values, weights))
        flagged = np.isnan(values).sum() >= FEWEST_TO_FLAG
        if feature.levels is not None:
            # The penalty pulls levels toward the reference, which should be the one that is known best.
            plain = plain_basis(feature, values, weights)
            return Dummies.of(feature, values, plain.fill, weights) if isinstance(plain, Dummies) else None
        if not len(known) or (known[0] == known[-1] and not flagged):
            return None
        knots = np.unique(known[np.ceil(_KNOTS * len(known)).astype(int) - 1])
        knots = knots if len(knots) > 1 else np.unique(known[[0, -1]])
        knots = stretches.among(knots) if stretches else knots
        terms = self._curves(knots, known, stretches) if len(knots) > 1 else np.empty((1, 0))
        if flagged:
            means = [np.interp(known, knots, term).mean() for term in terms.T]
            return PiecewiseLinear(knots, np.pad(terms, ((0, 0), (0, 1))), np.append(means, _SWITCH))
        if not terms.size:
            return None
        median = float(np.median(known))
        return PiecewiseLinear(knots, terms, np.array([np.interp(median, knots, t) for t in terms.T]), median)

    def _curves(self, knots: Floats, known: Floats, stretches: Stretches | None) -> Floats:
        """At the knots: the value, its rank, a parabola, and waves along a scale between value and rank.

        Within `stretches`, it bends by ramps instead, each along a half or a quarter of that scale.
        """
        value = (knots - knots[0]) / (knots[-1] - knots[0])
        if len(knots) == 2:
            return stretches.split(knots, _SWITCH * value[:, None]) if stretches else _SWITCH * value[:, None]
        rank = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / 2
        rank = (rank - rank[0]) / (rank[-1] - rank[0])
        lines = [line / (np.sqrt(2) * np.interp(known, knots, line).std()) for line in (value, rank)]
        if stretches:
            spans = stretches.spanning(knots, np.column_stack(lines)).T
            whole = [one / (np.sqrt(2) * sd) for one in spans if (sd := np.interp(known, knots, one).std())]
            ramps = (((value + rank)[:, None] / 2 - _RAMPS[:, 0]) / _RAMPS[:, 1]).clip(0, 1)
            pieces = [self.flexibility * _RAMP_SIZE * _RAMPS[:, 1] * ramps, *lines[: not stretches.is_whole]]
            return np.column_stack([*whole, stretches.split(knots, np.column_stack(pieces))])
        if not self.flexibility:
            return np.column_stack(lines)
        seen = np.interp(known, knots, value)
        gaps, deviation = seen - seen.mean(), seen.std()
        z = (value - seen.mean()) / deviation
        parabola = z * (z - np.mean(gaps * gaps * gaps) / deviation**3)
        bends = [
            parabola / np.interp(known, knots, parabola).std(),
            *((2 / k) ** 1.5 * np.cos(k * np.pi * (value + rank) / 2) for k in _WAVES if k < len(knots)),
        ]
        return np.column_stack([*lines, *(self.flexibility * bend for bend in bends)])

    def _finished(
        self, cohort: Cohort, encoder: Encoder, predictor: Linear, link: Link, penalty: float
    ) -> Fit:
        def export() -> Pipeline:
            return Pipeline(*_one_curve_each(cohort, encoder, predictor), link)

        return Fit(Pipeline(encoder, predictor, link).predict, export, chosen={"penalty": penalty})


def _one_curve_each(cohort: Cohort, encoder: Encoder, fitted: Linear) -> tuple[Encoder, Linear]:
    """The same scores, with each number's terms summed into its curve, which is smaller and faster.

    A feature in an interaction keeps its terms.
    """
    features, paired = cohort.features, encoder.source[encoder.factors]
    weights, bias = encoder.unscale(fitted.weights, fitted.bias)
    bases: dict[int, Basis | None] = {}
    parts = []
    for j in np.unique(encoder.source).tolist():
        basis, own = encoder.basis(j, features[j]), weights[encoder.columns_of(j)]
        if isinstance(basis, PiecewiseLinear) and j not in paired:
            basis = replace(basis, values=basis.values @ own, missing=basis.missing @ own)
            own = np.eye(own.shape[1])
        bases[j] = basis
        parts.append(own)
    short = Encoder.of(features, bases)
    if paired.size:
        factors = np.searchsorted(short.source, paired) + np.asarray(encoder.term)[encoder.factors]
        short = short.with_products(factors, cohort.matrix[:1])
        short = replace(short, center=0 * short.center, scale=np.ones_like(short.scale))
    return short, Linear(np.vstack([*parts, weights[encoder.main_width :]]), bias)
