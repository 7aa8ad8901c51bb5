"""The ladder: for each size and budget, the best model that some rows can find."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plurisk.core.errors import FitError
from plurisk.core.families.base import Fit
from plurisk.core.families.sparse.base import NOTHING_VARIES, positions_of
from plurisk.core.families.sparse.subsets import Price, Products, Subset, Tariff, best_within
from plurisk.core.families.sparse.teacher import lesson_of
from plurisk.core.matrix import Cohort
from plurisk.core.studies.alternatives.spec import AlternativesSpec
from plurisk.core.studies.results import Form
from plurisk.core.values import Result

# As shares of what the features gain: what a simpler form may lose, and what a dearer step must add.
_FORM_SHARE, _STEP_SHARE = 0.05, 0.005
# A swap is tried in the folds if it makes up for this much of the feature, and of the step.
_OF_THE_FEATURE, _OF_THE_STEP = 0.75, 0.97
_MOST_SWAPS = 3


class Limit(Result):
    """What a step may use. Each fold makes its own choice within it."""

    size: int
    budget: float


class Rung(Limit):
    """What all the rows chose. Each of `swaps` is a feature and one that might stand in for it."""

    form: Form
    features: list[int]
    swaps: list[tuple[int, int]]


@dataclass(frozen=True)
class Chosen:
    form: Form
    features: tuple[int, ...]
    fit: Fit


@dataclass(frozen=True)
class Ladder:
    """Of one set of rows: all of them, or a fold's training rows."""

    cohort: Cohort
    spec: AlternativesSpec
    prices: Sequence[Price]

    @cached_property
    def tariff(self) -> Tariff:
        return Tariff.of(self.prices, {feature.name: j for j, feature in enumerate(self.cohort.features)})

    @cached_property
    def _searches(self) -> dict[Form, tuple[Products, list[Subset]]]:
        cohort, found, by_bending = self.cohort, {}, {}
        for form in self.spec.forms(cohort.target.kind):
            if (family := self.spec.family(form)).bends not in by_bending:
                products = family.products(cohort, range(len(cohort.features)))
                sets = products.search(positions_of(cohort, family.require), family.max_features, self.tariff)
                if not sets:
                    raise FitError(NOTHING_VARIES)
                by_bending[family.bends] = products, sets
            found[form] = by_bending[family.bends]
        return found

    def rungs(self) -> list[Rung]:
        rungs = []
        for limit in self._limits():
            chosen = self.choose(limit)
            swaps = self._swaps(self._searches[chosen.form][0], chosen.features)
            rungs.append(Rung(**dict(limit), form=chosen.form, features=[*chosen.features], swaps=swaps))
        return rungs

    def choose(self, limit: Limit) -> Chosen:
        tried = []
        for form, (_, sets) in self._searches.items():
            # All that is within the budget may be constant in a fold's rows.
            best = best_within(sets, limit.size, limit.budget) or min(sets, key=lambda one: one.cost)
            tried.append(Chosen(form, best.features, self.fit(form, best.features)))
        if len(tried) == 1:
            return tried[0]
        gains = [self._gain(one.fit) for one in tried]
        enough = max(gains) - _FORM_SHARE * abs(max(gains))
        return next(one for one, gain in zip(tried, gains, strict=True) if gain >= enough)

    def fit(self, form: Form, features: Sequence[int]) -> Fit:
        return self.spec.family(form).fit_features(self.cohort, features, features)

    def _gain(self, fit: Fit) -> float:
        blended = lesson_of(self.cohort).blended
        outputs = blended.scores_for(blended.rescaled(fit.predict(self.cohort.matrix)))
        return blended.loss(np.tile(blended.null_scores, (len(outputs), 1))) - blended.loss(outputs)

    def _limits(self) -> list[Limit]:
        """One for each size or, with prices, for the sets that beat all that are cheaper or smaller."""
        sets = [*self._searches.values()][-1][1]
        if not self.prices:
            return [Limit(size=size, budget=0) for size in sorted({len(one.features) for one in sets})]
        trifle, front = _STEP_SHARE * max(one.gain for one in sets), list[Subset]()
        for one in sorted(sets, key=lambda one: (one.cost, len(one.features), -one.gain)):
            if not front or one.gain > front[-1].gain + trifle:
                front.append(one)
        while len(front) > max(self.spec.max_features, 2):
            del front[1 + int(np.diff([one.gain for one in front]).argmin())]
        return [Limit(size=len(one.features), budget=one.cost) for one in front]

    @staticmethod
    def _swaps(products: Products, features: Sequence[int]) -> list[tuple[int, int]]:
        """A stand-in must say what the feature says: one that adds as much, but something else, is none."""
        whole, beside, swaps = products.gain(features), products.gains_with(features), []
        for j in features:
            others = [other for other in features if other != j]
            without, instead = products.gain(others), products.gains_with(others)
            enough = max(without + _OF_THE_FEATURE * (whole - without), _OF_THE_STEP * whole)
            able = [
                k
                for k in sorted(instead, key=lambda k: -instead[k])
                if k != j
                and instead[k] >= enough
                and beside.get(k, whole) - whole < (instead[k] - without) / 2
            ]
            copies = [k for k in able if k in products.copies[j]]
            swaps += [(j, k) for k in dict.fromkeys([*copies, *able[:_MOST_SWAPS]])]
        return swaps
