"""The portfolio: a short list of sensible candidates, scaled to the cohort, and a second round near the best.

A path is a list of settings of one family that are fitted together, at about the cost of its last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

import numpy as np

from plurisk.core.families.base import Family
from plurisk.core.families.networks.gradient import Layered
from plurisk.core.families.networks.neural_cox import NeuralCox
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.regression.ga2m import PairedAdditive
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.lasso import Lasso
from plurisk.core.families.regression.penalised import Likelihood, Penalised
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.shortlist import SHORTLIST, WIDE
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.matrix import COSTLY_CELLS, Cohort, candidate_parameters
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import variance
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.out_of_fold import OutOfFold
from plurisk.core.rashomon.results import Trial
from plurisk.core.rashomon.trials import family_of

Path = list[Family]

PORTFOLIO_FAMILIES = (
    Ridge,
    GeneralisedAdditive,
    PairedAdditive,
    XGBoost,
    Lasso,
    NeuralNetwork,
    NeuralCox,
    RandomForest,
)

_ROUNDS = (35, 50, 70, 100, 140, 200, 280, 400)
# The depth, the learning rate and the share of columns in each tree.
_BOOSTERS = ((2, 0.04, 0.1), (1, 0.1, 1.0), (3, 0.04, 0.15), (4, 0.03, 0.3), (6, 0.03, 0.1))
_SECOND_ROUND, _COSTLY_SECOND_ROUND = (3, 6), 2
# With fewer rows than this, a round's time goes on the bins and not on the rows.
_ROWS_FOR_FINE_BINS, _COARSE_BINS = 10_000, 32
_FOREST_ROWS = 2_000
# A ridge decomposes a square matrix with as many rows as the cohort or its terms, whichever are fewer.
_LARGEST_SQUARE = 4_000
_MOST_TERM_CELLS = 2**27
_TERMS_IN_A_CURVE, _BENDING = 6, 30
_FEW_FEATURES = (3, 20)
_ADAPTED_PENALTIES = (4.0, 2.0, 1.0, 0.5, 0.25, 0.1, 0.03, 0.01)


@dataclass(frozen=True)
class Portfolio:
    """For a cohort of this outcome, whose features make this many `columns` once categories are dummies.

    If it is `constrained`, only what can keep expectations is tried. Of a cohort that is far wider than long,
    the columns are those of a shortlist, and `all_columns` counts the cohort's.
    """

    target: Target
    columns: int
    constrained: bool = False
    all_columns: int | None = None

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        columns, features = candidate_parameters(cohort.features), len(cohort.features)
        if features > max(WIDE, len(cohort)):
            return cls(cohort.target, columns * SHORTLIST // features, bool(cohort.constrained), columns)
        return cls(cohort.target, columns, bool(cohort.constrained))

    def first_round(self) -> list[Path]:
        """Families take turns, so that the start of the list is a portfolio too."""
        by_family = (
            self._ridges(),
            self._gams(),
            self._boosters(),
            self._lassos(),
            self._networks(),
            self._forests(),
            self._paired(),
        )
        paths = list(map(self.shortlisted, _in_turn(by_family)))
        if self.all_columns:
            # The signal may be spread thinly over all the features, or lie in very few.
            whole = Portfolio(self.target, self.all_columns, self.constrained)
            paths += [*whole._ridges(), *whole._lassos()]
            paths += [self.shortlisted(path, few) for few in _FEW_FEATURES for path in self._ridges()]
        return [path for path in paths if self.admits(path[0])]

    def shortlisted(self, path: Path, count: int = SHORTLIST) -> Path:
        return [one.model_copy(update={"shortlist": count}) for one in path] if self.all_columns else path

    def admits(self, family: Family) -> bool:
        if self.constrained and not family.constrainable:
            return False
        if self.target.follow_up and family.by_partial_likelihood:
            return "cox" in self.likelihoods
        return not self._late

    @property
    def _late(self) -> bool:
        return self.target.follow_up is not None and self.target.follow_up.entry is not None

    @property
    def _rows(self) -> int:
        return len(self.target)

    @property
    def likelihoods(self) -> tuple[Likelihood, ...]:
        """Cox's learns from all of follow-up. The other needs no proportional hazards.

        It alone keeps an expectation where events compete, whose hazards move the risk too.
        """
        if (follow_up := self.target.follow_up) is None:
            return ("horizon",)
        competing = self.constrained and (follow_up.cause > 1).any() and not self._late
        return ("horizon",) if competing else ("cox", "horizon")

    @property
    def _information(self) -> float:
        """The variance of the pull that the outcome has on the weight of a column of pure noise."""
        target = self.target
        if target.follow_up:
            return float(target.counts @ (target.follow_up.cause == 1))
        if target.kind == "continuous":
            return float(target.counts.sum() / 2)
        return float(
            target.counts.sum() * (0.2 if target.outputs > 1 else variance(target.y, target.sampling_weights))
        )

    @property
    def affords_curves(self) -> bool:
        terms = _TERMS_IN_A_CURVE * self.columns
        return min(self._rows, terms) <= _LARGEST_SQUARE and self._rows * terms <= _MOST_TERM_CELLS

    @property
    def is_costly(self) -> bool:
        return self._rows * self.columns > COSTLY_CELLS

    @property
    def bending(self) -> int | None:
        """An additive model's time goes with the square of its terms, and most of those are bends."""
        return _BENDING if self.is_costly and self.columns > 2 * _BENDING else None

    @property
    def _stride(self) -> int:
        """Where a round is costly, boosting takes half as many, twice as long. An average hardly differs."""
        return 2 if self.is_costly else 1

    @property
    def _penalties(self) -> list[float]:
        """A penalty is the precision of a prior. The more columns share a signal, the less each gets."""
        high, low = max(1_000, 30 * self.columns), max(0.3, self.columns / 100)
        return [_rounded(one) for one in np.geomspace(high, low, 10)]

    def _ridges(self) -> Iterator[Path]:
        for likelihood in self.likelihoods if min(self._rows, self.columns) <= _LARGEST_SQUARE else ():
            yield [Ridge(penalty=penalty, likelihood=likelihood) for penalty in self._penalties]

    def _gams(self) -> Iterator[Path]:
        for flexibility, adaptive in ((0.5, True), (0.2, False)) if self.affords_curves else ():
            for likelihood in self.likelihoods:
                yield self._gam(flexibility, adaptive, likelihood)

    def _paired(self) -> Iterator[Path]:
        if self.affords_curves and self.columns > 1:
            yield self._gam(0.5, True, self.likelihoods[0], PairedAdditive)

    def _gam(
        self,
        flexibility: float,
        adaptive: bool,
        likelihood: Likelihood,
        cls: type[GeneralisedAdditive] = GeneralisedAdditive,
    ) -> Path:
        gam = cls(flexibility=flexibility, adaptive=adaptive, likelihood=likelihood, bending=self.bending)
        penalties = _ADAPTED_PENALTIES if adaptive else self._penalties
        return [gam.model_copy(update={"penalty": penalty}) for penalty in penalties]

    def _lassos(self) -> Iterator[Path]:
        """From about the largest pull that a column of pure noise has on its weight."""
        noise, likelihood = np.sqrt(2 * self._information * np.log(self.columns + 1)), self.likelihoods[0]
        shares = (0.7, 0.5, 0.35, 0.25, 0.125, 0.06)
        yield [Lasso(penalty=_rounded(share * noise), likelihood=likelihood) for share in shares]

    def _boosters(self) -> Iterator[Path]:
        # Many rows need longer steps to get anywhere in these rounds.
        pace = self._stride * float(np.clip((self._rows / 5_000) ** 0.3, 1, 4))
        coarse = self.is_costly and self._rows < _ROWS_FOR_FINE_BINS
        for depth, eta, share in _BOOSTERS:
            # Few rows can't fill a deep tree.
            if 2**depth * 16 <= max(self._rows, 256):
                yield self._boosted(
                    XGBoost(
                        max_depth=depth,
                        eta=_rounded(eta * pace),
                        colsample_bytree=self._column_share(share),
                        subsample=0.6 if self._stride == 1 else 0.75,
                        min_child_weight=2,
                        reg_lambda=5,
                    ).model_copy(update={"max_bin": _COARSE_BINS} if coarse else {})
                )

    def _column_share(self, share: float) -> float:
        return min(1, _rounded(max(share, 4.2 / self.columns)))

    def _boosted(self, booster: XGBoost, **changes: float) -> Path:
        return [booster.model_copy(update={**changes, "rounds": one // self._stride}) for one in _ROUNDS]

    def _networks(self) -> Iterator[Path]:
        """Weight decay does the work of early stopping, at a fifth of its cost."""
        precision = 0.25 * np.sqrt(self._information * self.columns)
        network = NeuralCox if self.target.follow_up else NeuralNetwork
        for activation, factor in (("tanh", 1), ("relu", 1.4), ("tanh", 0.35), ("tanh", 1.8), ("relu", 0.5)):
            decay = _rounded(factor * precision / self._rows)
            yield [
                network(width=16, activation=activation, weight_decay=decay, epochs=80, learning_rate=0.03)
            ]

    def _forests(self) -> Iterator[Path]:
        if self._rows <= _FOREST_ROWS:
            yield [RandomForest(trees=100, leaf_size=5)]

    def variations(self, family: Family) -> Iterator[Path]:
        """Settings that should do about as well, and learn something else."""
        if isinstance(family, XGBoost):
            depth, share = family.max_depth, family.colsample_bytree
            yield self._boosted(family, max_depth=depth + 1, subsample=0.4, min_child_weight=6)
            yield self._boosted(family, colsample_bytree=self._column_share(share / 2.5), subsample=0.8)
            yield self._boosted(
                family,
                max_depth=depth + 2,
                colsample_bylevel=0.5,
                reg_lambda=30,
                eta=min(1, 1.5 * family.eta),
            )
        elif isinstance(family, Layered):
            yield [family.model_copy(update={"activation": "elu", "width": 32})]
            yield [family.model_copy(update={"width": 6})]
        elif isinstance(family, RandomForest):
            yield [family.model_copy(update={"leaf_size": 3, "feature_fraction": 0.3})]
            yield [family.model_copy(update={"leaf_size": 15, "feature_fraction": 0.5})]
        elif isinstance(family, Penalised) and self.affords_curves:
            # Nearby penalties give nearly the same model. Next to a line lies a curve that barely bends.
            cls = PairedAdditive if isinstance(family, PairedAdditive) else GeneralisedAdditive
            if isinstance(family, GeneralisedAdditive):
                yield self._gam(3 * family.flexibility, family.adaptive, family.likelihood, cls)
            yield self._gam(0, True, family.likelihood, cls)


def pacemakers(paths: Sequence[Path]) -> list[Path]:
    """The first path of each family, against whose best the others then race."""
    families = [path[0].family for path in paths]
    return [paths[families.index(family)] for family in dict.fromkeys(families)]


def second_round(
    portfolio: Portfolio, trials: Sequence[Trial], evidence: OutOfFold, wanted: int
) -> list[Path]:
    """Variations on the best trial of each path in contention: the fewer those are, the more."""
    if not trials:
        return []
    leaders: dict[int, Family] = {}
    for trial in Indistinguishable(rule="indistinguishable").contenders(trials, evidence):
        leaders.setdefault(trial.first_of_path, family_of(trial))
    count = (
        _COSTLY_SECOND_ROUND if portfolio.is_costly else int(np.clip(wanted - len(leaders), *_SECOND_ROUND))
    )
    paths = list(map(portfolio.shortlisted, _in_turn([*map(portfolio.variations, leaders.values())])))
    return [path for place, path in enumerate(paths) if path not in paths[:place]][:count]


def _in_turn(sources: Sequence[Iterator[Path]]) -> list[Path]:
    return [path for turn in zip_longest(*sources) for path in turn if path]


def _rounded(setting: float) -> float:
    return float(f"{setting:.3g}")
