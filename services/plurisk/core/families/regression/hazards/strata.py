"""Strata: groups of patients who share their hazard ratios, but not their baseline hazard."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.encoding.bases import Dummies
from plurisk.core.errors import FitError, quoted
from plurisk.core.families.regression.hazards.risk_sets import (
    PartialLikelihood,
    RiskSets,
    Ties,
    incidence_link,
)
from plurisk.core.families.regression.likelihood import Derivatives
from plurisk.core.families.regression.terms import Terms
from plurisk.core.metrics.target import FollowUp
from plurisk.core.models.compound_incidence import StratifiedIncidence
from plurisk.core.models.incidence import SurvivalLink
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, Ints, Notice
from plurisk.core.wording import by_count

MOST_STRATA = 200


@dataclass(frozen=True)
class Strata:
    """The `levels` of a `feature`, with their `rows`. Without one, all rows make a single stratum.

    `columns` are the feature's dummies, and (1, inputs) @ `indicators[s]` is 1 in stratum s and 0 elsewhere.
    """

    feature: str | None
    levels: tuple[str, ...]
    rows: list[Ints]
    columns: Ints
    indicators: Floats

    @classmethod
    def of(cls, terms: Terms, position: int | None, inputs: Floats) -> Self:
        encoder, whole = terms.encoder, np.eye(1, inputs.shape[1] + 1)
        basis = None if position is None else encoder.basis(position, terms.cohort.features[position])
        if position is None or not isinstance(basis, Dummies):
            return cls(None, (), [np.arange(len(inputs))], np.arange(0), whole)
        name, columns = terms.cohort.features[position].name, encoder.columns_of(position)
        if len(columns) >= MOST_STRATA:
            raise FitError(f"'{name}' makes {len(columns) + 1:,} strata, and the most is {MOST_STRATA}.")
        if len(columns) == inputs.shape[1]:
            raise FitError(f"Only '{name}' varies, and its strata leave nothing to estimate. Add a feature.")
        dummies = encoder.center[columns, None] * whole
        dummies[np.arange(len(columns)), columns + 1] = encoder.scale[columns]
        indicators = np.vstack([whole - dummies.sum(axis=0), dummies])
        number = np.arange(len(indicators)) @ indicators
        stratum = np.rint(number[0] + inputs @ number[1:])
        rows = [np.flatnonzero(stratum == s) for s in range(len(indicators))]
        return cls(name, (basis.reference, *basis.levels), rows, columns, indicators)

    def risk_sets(self, follow_up: FollowUp, cause: int, ties: Ties) -> list[RiskSets]:
        """Each stratum's, with an `order` that counts all rows."""
        local = [RiskSets.of(follow_up.take(rows), cause, ties) for rows in self.rows]
        return [replace(own, order=rows[own.order]) for own, rows in zip(local, self.rows, strict=True)]

    def likelihood(self, sets: list[RiskSets], inputs: Floats) -> "SummedLikelihood":
        parts = [PartialLikelihood(own, inputs.take(own.order, axis=0)) for own in sets if len(own.events)]
        for part in parts:
            part.inputs[:, self.columns] = 0
        return SummedLikelihood(parts)

    def link(self, follow_up: FollowUp, sets: list[list[RiskSets]], scores: Floats) -> SurvivalLink:
        """`sets` are by cause, and then by stratum."""
        links = [incidence_link(follow_up, list(own), scores) for own in zip(*sets, strict=True)]
        if self.feature is None:
            return links[0]
        jumps = [link.hazards.any(axis=1) for link in links]
        parts = [
            replace(a, times=a.times[b], hazards=a.hazards[b]) for a, b in zip(links, jumps, strict=True)
        ]
        # Curves stop where the first stratum runs out of patients.
        end = max(min(self._last_times(follow_up)), follow_up.horizon)
        return StratifiedIncidence(tuple(parts), follow_up.horizon, end)

    def numbered(self, predictor: Linear) -> Linear:
        """With the stratum's number as its last score, if there are strata."""
        if self.feature is None:
            return predictor
        number = np.arange(len(self.rows)) @ self.indicators
        return Linear(np.column_stack([predictor.weights, number[1:]]), np.append(predictor.bias, number[0]))

    def warnings(self, follow_up: FollowUp) -> list[Notice]:
        if self.feature is None:
            return []
        faults = {
            "no event by the horizon, so the risk there is unknown": [
                not follow_up.event_by_horizon[rows].any() for rows in self.rows
            ],
            "no patient followed as far as the horizon, so the risk there may be too low": [
                time < follow_up.horizon for time in self._last_times(follow_up)
            ],
        }
        found = {
            fault: np.array(self.levels)[marks].tolist() for fault, marks in faults.items() if any(marks)
        }
        parts = [
            f"In '{self.feature}', {quoted(levels)} {by_count(len(levels), 'has', 'have')} {fault}."
            for fault, levels in found.items()
        ]
        message = f"{' '.join(parts)} Merge small strata."
        return [Notice(code="thin_strata", message=message, columns=[self.feature])] if found else []

    def _last_times(self, follow_up: FollowUp) -> list[float]:
        return [float(follow_up.time[rows].max()) for rows in self.rows]


@dataclass(frozen=True)
class SummedLikelihood:
    """Of the strata that have events."""

    parts: list[PartialLikelihood]

    def __call__(self, parameters: Floats) -> Derivatives:
        total = self.parts[0](parameters)
        for part in self.parts[1:]:
            value, gradient, information = part(parameters)
            total = total[0] + value, total[1] + gradient, total[2] + information
        return total

    def score_residuals(self, parameters: Floats, rows: int) -> Floats:
        """Each of all rows' part in the gradient."""
        residuals = np.zeros((rows, len(parameters)))
        for part in self.parts:
            residuals[part.sets.order] = part.score_residuals(parameters)
        return residuals
