"""Whether a good model could do without a feature, by refitting without it (Lei et al. 2018).

Each refit is set against the same recipe with every feature and the same, fresh seeds. So the luck by which a
member was chosen is no part of a cost. No expectation binds them: a false one would make its feature look
idle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcome.event_codes import ClassChoice
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.evaluate.appraisal import average_prediction
from plurisk.core.evaluate.cost_results import Margin
from plurisk.core.evaluate.costs import MARGIN, Reference, row_losses
from plurisk.core.evaluate.groups.subgroups import Grouping
from plurisk.core.expectations import Expectation
from plurisk.core.explain.context import FeatureChoice
from plurisk.core.explain.results import FeatureNecessity, NecessityAnswer
from plurisk.core.families.base import Family
from plurisk.core.families.recipe import finite_predictions
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.matrix import COSTLY_CELLS, Cohort, candidate_parameters
from plurisk.core.metrics.paired import Measured
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.metrics.significance import beyond_chance, critical_z, z_score
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Table
from plurisk.core.values import Device, Floats, Spec, derive_seed

MOST_FAMILIES = 3
_COLUMNS_FOR_CURVES = 300
# Stand-ins that leave less than this share of their group's cost replace a feature, however many patients
# it takes to see the rest.
_LEFT_BY_STAND_INS = 0.2
# As a share of the margin.
_NO_SIGN = 0.25


class Necessity(Spec):
    """Fits the best model that it can without each feature, and without each group of related features."""

    type: Literal["necessity"] = "necessity"
    class_: ClassChoice = None
    features: FeatureChoice = None
    subgroups: list[str | Grouping] = Field(
        default_factory=list, max_length=50, description="Columns to give calibration by, beside its own."
    )
    margin: float = Field(
        MARGIN, gt=0, le=0.5, description="The share of the models' gain that an as good one may give up."
    )

    @property
    def groupings(self) -> list[Grouping]:
        return [Grouping(column=one) if isinstance(one, str) else one for one in self.subgroups]


def flexible(target: Target) -> Family:
    """An additive model that any cohort can have, and that keeps any expectation."""
    late = target.follow_up is not None and target.follow_up.entry is not None
    return GeneralisedAdditive(adaptive=True, penalty=0.5, likelihood="cox" if late else "horizon")


def panel_of(members: Sequence[Family], cohort: Cohort) -> list[Family]:
    """The first of each family, with one that can bend, since a stand-in may act along a curve.

    Where a refit is costly they are fewer, and the quickest booster that holds interactions stands for all
    that do. Fewer and longer rounds would be quicker still, but make a cost noisier.
    """
    best: dict[str, Family] = {}
    for one in members:
        best.setdefault(one.family, one)
    costly = cohort.matrix.size > COSTLY_CELLS
    if costly and (boosters := [one for one in members if isinstance(one, XGBoost) and one.max_depth > 1]):
        best["xgboost"] = min(boosters, key=lambda one: one.rounds * 2**one.max_depth)
        if "gam" in best:
            best.pop("ga2m", None)
    most = MOST_FAMILIES - costly
    panel = list(best.values())[:most]
    additive = any(isinstance(one, GeneralisedAdditive) for one in panel)
    if additive or candidate_parameters(cohort.features) > _COLUMNS_FOR_CURVES:
        return panel
    return [*panel[: most - 1], flexible(cohort.target)]


def refitted(
    prepared: PreparedCohort,
    family: Family,
    without: Sequence[int],
    seed: int,
    device: Device,
    expectations: Sequence[Expectation] = (),
) -> Floats:
    """Predictions out of fold, (rows, C). The fits keep these `expectations` in place of the cohort's own."""
    cohort = prepared.cohort
    kept = np.setdiff1d(np.arange(len(cohort.features)), without)
    predictions = np.empty((len(cohort), cohort.target.outputs))
    for fold in range(prepared.question.folds):
        rows, training = prepared.held_out(fold), prepared.training(fold)
        if without or tuple(expectations) != training.expectations:
            training = replace(
                training,
                features=tuple(cohort.features[j] for j in kept),
                matrix=training.matrix.take(kept, axis=1),
                expectations=tuple(expectations),
                derived={},
            )
        if (np.fmax.reduce(training.matrix) > np.fmin.reduce(training.matrix)).any():
            fit = family.fit(training, derive_seed(seed, 5, fold), device)
            predictions[rows] = finite_predictions(fit.predict(cohort.matrix[rows].take(kept, axis=1)))
        else:
            predictions[rows] = average_prediction(training.target)
    return predictions


@dataclass(frozen=True)
class Attempt:
    """The best that some of the panel did without some features, against their best with all."""

    reference: Reference
    predictions: Floats
    cost: Measured

    @classmethod
    def of(cls, prepared: PreparedCohort, full: Floats, reduced: Floats, output: int = 0) -> Self:
        """Both are (families, rows, C). `reduced` may hold only the first few."""
        target = prepared.cohort.target

        def best(each: Floats) -> Floats:
            return min([each.mean(axis=0), *each], key=lambda one: target.weights @ row_losses(target, one))

        reference, predictions = Reference(prepared, best(full[: len(reduced)]), output), best(reduced)
        return cls(reference, predictions, reference.cost(predictions))

    def settles(self, margin: Margin) -> bool:
        """It is as good, with no sign of any loss, so there is no need to try harder."""
        cost = self.cost.estimate
        return margin.holds(cost) and (cost.low or 0) <= 0 and self.cost.value <= _NO_SIGN * margin.value

    def stays_unclear(self, tests: int) -> bool:
        """It shows a loss, but none that passes among so many `tests`, so no claim can rest on it."""
        return Z_95 < z_score(self.cost.estimate) <= critical_z(max(tests, 2) / 2)


def judge(
    method: Necessity,
    prepared: PreparedCohort,
    table: Table,
    groups: Mapping[int, Sequence[int]],
    attempts: Mapping[tuple[int, ...], Attempt],
    margin: Margin,
) -> list[FeatureNecessity]:
    """`groups` are of the features that were asked about, and `attempts` are by the features left out.

    Those may have been picked for looking important, so the tests allow for all of the cohort's features.
    """
    names = [feature.name for feature in prepared.cohort.features]
    tests = len(names) + sum(len(left_out) > 1 for left_out in attempts)
    scores = [z_score(one.cost.estimate) for one in attempts.values()]
    worse = dict(zip(attempts, beyond_chance(scores, tests), strict=True))
    found = []
    for j, group in groups.items():
        alone, together = attempts[(j,)], attempts[tuple(group)]
        # A model without the whole group is one without the feature too.
        if together.cost.value < alone.cost.value and together.settles(margin):
            own, is_worse = together, False
        else:
            own, is_worse = alone, worse[(j,)]
        cost, answer = own.cost.estimate, _answer(own, together, is_worse, worse[tuple(group)], margin)
        others = [names[k] for k in group if k != j]
        groupings = [Grouping(column=names[j]), *method.groupings]
        found.append(
            FeatureNecessity(
                feature=names[j],
                cost=cost,
                answer=answer,
                stand_ins=others if answer == "replaceable" else [],
                related=others,
                group_cost=together.cost.estimate if others else None,
                group_needed=worse[tuple(group)] if others else None,
                subgroups=own.reference.calibration_changes(own.predictions, table, groupings),
            )
        )
    return sorted(found, key=lambda one: (-((one.group_cost or one.cost).value or 0), -(one.cost.value or 0)))


def _answer(own: Attempt, group: Attempt, worse: bool, group_worse: bool, margin: Margin) -> NecessityAnswer:
    covered = not worse or own.cost.value < _LEFT_BY_STAND_INS * group.cost.value
    if own is not group and group_worse and covered and margin.holds(own.cost.estimate):
        return "replaceable"
    if worse:
        return "necessary"
    return "unneeded" if own.settles(margin) and group.settles(margin) else "unclear"
