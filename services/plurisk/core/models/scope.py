"""The patients that a model can answer for, and how much each feature matters to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.cohort.new_patients.ranges import plausible_range
from plurisk.core.encoding.bases import SCALES, Spline
from plurisk.core.encoding.gaps import Groups
from plurisk.core.matrix import Cohort
from plurisk.core.models.compound_incidence import StratifiedIncidence
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.imported_parts import GivenScore
from plurisk.core.models.incidence import SurvivalLink
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Bools, Floats

# Of a group that nobody stayed in until the horizon: so many were lost, so the rest don't give its risk.
_FEWEST_LOST, _LOST_SHARE = 10, 0.2
# A stratum without an event has a risk of 0. Among so many patients, the truth is below 2%.
_SURELY_SAFE = 150


@dataclass(frozen=True)
class Scope:
    """By feature. One that isn't `read` can't move a prediction.

    A number must lie within `plausible` (features, 2), or if it is `two_valued` be one of those ends. Outside
    `domain` the model's formula has no value. Nobody in the `unfollowed` groups was followed to the horizon,
    or in a small stratum had the event by then.
    """

    read: Bools
    plausible: Floats
    two_valued: Bools
    domain: Floats
    unfollowed: Groups

    @classmethod
    def of(cls, function: PredictionFunction, cohort: Cohort, unfollowed: Groups | None = None) -> Self:
        """By default, the function learned from this cohort's follow-up."""
        seen, two_valued = cohort.once("plausible", lambda: _seen(cohort))
        read = features_read([function], len(cohort.features))
        plausible, domain = seen.copy(), np.tile([-np.inf, np.inf], (len(read), 1))
        for one in function.pipelines:
            for basis, columns, _ in one.encoder.formulas:
                j = one.encoder.source[columns[0]]
                if isinstance(basis, Spline) and basis.transform:
                    domain[j, 0] = SCALES[basis.transform].least
                elif isinstance(basis, GivenScore) and basis.most:
                    # Any risk is plausible, however few had one like it.
                    plausible[j] = domain[j] = 0, basis.most
                    two_valued = two_valued & (np.arange(len(read)) != j)
        unfollowed = _unfollowed(function, cohort) if unfollowed is None else unfollowed
        plausible = plausible.clip(domain[:, :1], domain[:, 1:])
        return cls(read, plausible, two_valued, domain, unfollowed.take(read[unfollowed.features]))

    def joined(self, other: "Scope") -> Self:
        """With the values that the `other` has seen too."""
        ends = np.sort(np.hstack([self.plausible, other.plausible]))[:, [0, -1]]
        same = (ends == self.plausible).all(axis=1)
        ends = np.where(np.isfinite(other.plausible), ends, self.plausible)
        return replace(self, plausible=ends, two_valued=self.two_valued & same)


def _seen(cohort: Cohort) -> tuple[Floats, Bools]:
    plausible, two_valued = [], []
    for feature, values in zip(cohort.features, cohort.matrix.T, strict=True):
        known = values[:0] if feature.levels else values[~np.isnan(values)]
        ends = (known.min(), known.max()) if len(known) else (0.0, 0.0)
        two_valued.append(
            ends[0] < ends[1] and ends[0] % 1 == ends[1] % 1 == 0 and np.isin(known, ends).all()
        )
        plausible.append(ends if two_valued[-1] else plausible_range(known))
    return np.array(plausible, dtype=np.float64), np.array(two_valued)


def features_read(functions: Sequence[PredictionFunction], width: int) -> Bools:
    """A lasso reads only the features that it kept."""
    read = np.zeros(width, dtype=bool)
    for one in (pipeline for function in functions for pipeline in function.pipelines):
        encoder, sources = one.encoder, one.encoder.source
        if isinstance(one.predictor, Linear) and not encoder.reduction:
            sources = sources[one.predictor.weights.any(axis=1)]
        read[sources] = read[encoder.source[encoder.factors]] = True
    return read


def _unfollowed(function: PredictionFunction, cohort: Cohort) -> Groups:
    """Proportional hazards carry a group past its follow-up. A stratum's baseline or a classifier can't."""
    if (follow_up := cohort.target.follow_up) is None:
        return Groups.none()
    groups, lost = cohort.once("groups", lambda: Groups.of(cohort)), cohort.target.censoring_weights == 0
    members = groups.members(cohort.matrix)
    counts = members[lost].sum(axis=0)
    short = ~members[follow_up.time >= follow_up.horizon].any(axis=0)
    strata = np.isin(groups.features, [j for one in function.pipelines if (j := stratum_of(one)) is not None])
    classifies = any(not isinstance(one.link, SurvivalLink) for one in function.pipelines)
    many = (counts >= np.maximum(_FEWEST_LOST, _LOST_SHARE * members.sum(axis=0))) & classifies
    eventless = (
        strata & ~members[follow_up.event_by_horizon].any(axis=0) & (members.sum(axis=0) < _SURELY_SAFE)
    )
    return groups.take(eventless | short & (many | (strata & (counts > 0))))


def stratum_of(pipeline: Pipeline) -> int | None:
    """The feature whose level picks the baseline hazard."""
    if not (isinstance(pipeline.link, StratifiedIncidence) and isinstance(pipeline.predictor, Linear)):
        return None
    return int(pipeline.encoder.source[np.abs(pipeline.predictor.weights[:, -1]).argmax()])
