"""A generalised additive model (Hastie and Tibshirani 1986): one smooth curve for each feature, summed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plurisk.core.cohort.bases import Basis, Dummies, PiecewiseLinear, plain_basis
from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import InputError
from plurisk.core.families.base import Fit
from plurisk.core.families.ranges import Range, SearchSpace, powers_of_two
from plurisk.core.families.regression.penalised import Likelihood, Loss
from plurisk.core.families.regression.relevance import prior_spreads
from plurisk.core.families.regression.ridge import MANY_CELLS, Quadratic
from plurisk.core.limits import Limits
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.linear import Linear
from plurisk.core.values import Floats

FEWEST_TO_FLAG = 10

_KNOTS = np.array([0.005, *np.linspace(0.025, 0.975, 25), 0.995])
# A number's first terms are its value and its rank. The rest bend.
_LINES = 2
_WAVES = (2, 3, 4)
# A switch from 0 to 1 gets the prior of two standard deviations of a number (Gelman et al. 2008).
_SWITCH = 2.0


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

    def check(self, design: CohortDesign, limits: Limits) -> None:
        if self.reduce:
            raise InputError("A gam draws a curve for each feature, so it takes no reduction.", "/reduce")

    def encoder(self, cohort: Cohort, seed: int, *, for_trees: bool = False) -> Encoder:
        def build() -> Encoder:
            pairs = enumerate(zip(cohort.features, cohort.matrix.T, strict=True))
            encoder = Encoder.standardising(cohort, {j: self._basis(*pair) for j, pair in pairs})
            return replace(encoder, scale=np.where(encoder.lookup_row >= 0, 1 / _SWITCH, 1))

        def adapt() -> Encoder:
            even = build()
            bends = (even.lookup_row < 0) & (np.asarray(even.term) >= _LINES)
            groups = np.unique(2 * even.source + bends, return_inverse=True)[1]
            spreads = prior_spreads(even.encode(cohort.matrix), self._response(cohort), groups)
            return replace(even, scale=even.scale / spreads)

        key = ("smooth encoder", self.flexibility, self.adaptive and self.likelihood)
        return cohort.once(key, adapt if self.adaptive else build)

    def _cross_validate(self, cohort: Cohort, inputs: Floats, response: Loss, seed: int) -> float:
        """Adapted penalties have seen every row, so no held-out row could judge them."""
        return 1.0 if self.adaptive else super()._cross_validate(cohort, inputs, response, seed)

    def _path(self, inputs: Floats, response: Loss, penalties: Floats, *, exact: bool) -> Iterator[Linear]:
        """No weight is reported, so a large fit stops about a hundredth of a standard error from the best."""
        return super()._path(inputs, response, penalties, exact=exact and inputs.size <= MANY_CELLS)

    def _basis(self, feature: Feature, values: Floats) -> Basis | None:
        known = np.sort(values[~np.isnan(values)])
        flagged = len(values) - len(known) >= FEWEST_TO_FLAG
        if feature.levels is not None:
            # The penalty pulls levels toward the reference, which should be the one that is known best.
            plain = plain_basis(feature, values)
            return Dummies.of(feature, known, plain.fill) if isinstance(plain, Dummies) else None
        if not len(known) or (known[0] == known[-1] and not flagged):
            return None
        knots = np.unique(np.quantile(known, _KNOTS, method="inverted_cdf"))
        knots = knots if len(knots) > 1 else np.unique(known[[0, -1]])
        terms = self._curves(knots, known) if len(knots) > 1 else np.empty((1, 0))
        if flagged:
            means = [np.interp(known, knots, term).mean() for term in terms.T]
            return PiecewiseLinear(knots, np.pad(terms, ((0, 0), (0, 1))), np.append(means, _SWITCH))
        median = float(np.median(known))
        return PiecewiseLinear(knots, terms, np.array([np.interp(median, knots, t) for t in terms.T]), median)

    def _curves(self, knots: Floats, known: Floats) -> Floats:
        """At the knots: the value, its rank, a parabola, and waves along a scale between value and rank."""
        value = (knots - knots[0]) / (knots[-1] - knots[0])
        if len(knots) == 2:
            return _SWITCH * value[:, None]
        rank = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / 2
        rank = (rank - rank[0]) / (rank[-1] - rank[0])
        lines = [line / (np.sqrt(2) * np.interp(known, knots, line).std()) for line in (value, rank)]
        seen = np.interp(known, knots, value)
        gaps, deviation = seen - seen.mean(), seen.std()
        z = (value - seen.mean()) / deviation
        parabola = z * (z - np.mean(gaps * gaps * gaps) / deviation**3)
        bends = [
            parabola / np.interp(known, knots, parabola).std(),
            *((2 / k) ** 1.5 * np.cos(k * np.pi * (value + rank) / 2) for k in _WAVES if k < len(knots)),
        ]
        return np.column_stack([*lines, *(self.flexibility * bend for bend in bends if self.flexibility)])

    def _finished(
        self, cohort: Cohort, encoder: Encoder, predictor: Linear, link: Link, penalty: float
    ) -> Fit:
        def export() -> Pipeline:
            return Pipeline(*_one_curve_each(cohort.features, encoder, predictor), link)

        return Fit(Pipeline(encoder, predictor, link).predict, export, chosen={"penalty": penalty})


def _one_curve_each(
    features: tuple[Feature, ...], encoder: Encoder, fitted: Linear
) -> tuple[Encoder, Linear]:
    """The same scores, with each number's terms summed into its curve, which is smaller and faster."""
    weights = fitted.weights / encoder.scale[:, None]
    bases: dict[int, Basis | None] = {}
    parts = []
    for j in np.unique(encoder.source).tolist():
        basis, own = encoder.basis(j, features[j]), weights[encoder.columns_of(j)]
        if isinstance(basis, PiecewiseLinear):
            basis = replace(basis, values=basis.values @ own, missing=basis.missing @ own)
            own = np.eye(own.shape[1])
        bases[j] = basis
        parts.append(own)
    return Encoder.of(features, bases), Linear(np.vstack(parts), fitted.bias - encoder.center @ weights)
