"""The networks' losses and their slopes, each a mean over the rows of a run.

One fit's arrays are (runs, outputs, rows), or 1 where all are alike, and a batch's have the fits before that.
A row of weight 0 counts for nothing, which is how a run holds rows out and how a batch is padded.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.families.networks.places import Array, Place, stacked
from plurisk.core.families.regression.hazards.risk_sets import RiskSets
from plurisk.core.families.response import Response
from plurisk.core.values import Bools, Floats


class Loss(ABC):
    @classmethod
    @abstractmethod
    def together(cls, losses: Sequence[Self], rows: int, place: Place) -> Self:
        """Several fits' losses as one batch's, padded to so many rows."""

    @abstractmethod
    def value(self, place: Place, scores: Array) -> Array:
        """(fits, runs)."""

    @abstractmethod
    def slopes(self, place: Place, scores: Array) -> Array: ...

    @property
    def kind(self) -> Hashable:
        """Losses of one kind can be put together."""
        return type(self), *(one is None for one in vars(self).values())

    def merged(self, inputs: Floats) -> tuple[Self, Floats]:
        """The same loss of fewer rows, if a bootstrap has repeated some."""
        return self, inputs

    def take(self, fits: Array) -> Self:
        return type(self)(**{name: one if one is None else one[fits] for name, one in vars(self).items()})


@dataclass(frozen=True)
class RowLoss(Loss):
    """A weighted sum over rows. `unit` is the response's."""

    y: Array
    weights: Array
    unit: Array

    @staticmethod
    def of(response: Response, runs: Bools, quadratic: bool = False) -> "RowLoss":
        """`runs` has the rows that each run counts."""
        of_risks = SquaredRisks if quadratic else CrossEntropy
        cls = Squares if response.is_numeric else Deviance if response.is_logged else of_risks
        weights = runs * response.weights / runs.sum(axis=1, keepdims=True)
        return cls(response.y.T[None], weights[:, None], np.full((1, 1, 1), response.unit))

    @classmethod
    def together(cls, losses: Sequence[Self], rows: int, place: Place) -> Self:
        y, weights = (
            stacked([one.y for one in losses], [rows]),
            stacked([one.weights for one in losses], [rows]),
        )
        return cls(place.numbers(y), place.numbers(weights), place.numbers([one.unit for one in losses]))

    def merged(self, inputs: Floats) -> tuple[Self, Floats]:
        differs = (inputs[1:] != inputs[:-1]).any(axis=1) | np.diff(self.y[0]).any(axis=0)
        if differs.all():
            return self, inputs
        first = np.flatnonzero([True, *differs])
        return replace(self, y=self.y[..., first], weights=np.add.reduceat(self.weights, first, -1)), inputs[
            first
        ]

    def _total(self, terms: Array) -> Array:
        return (self.weights * terms).sum(-1).sum(-1)


class Squares(RowLoss):
    def value(self, place: Place, scores: Array) -> Array:
        return self._total((scores - self.y) ** 2) / 2

    def slopes(self, place: Place, scores: Array) -> Array:
        return self.weights * (scores - self.y)


class Deviance(RowLoss):
    """Tweedie's, with the power 1.5, of a skewed amount on the log scale."""

    def value(self, place: Place, scores: Array) -> Array:
        root = place.xp.exp((self.unit * scores / 2).clip(-20, 20))
        return self._total((self.y / root + root - 2 * place.xp.sqrt(self.y)) * (2 / self.unit**2))

    def slopes(self, place: Place, scores: Array) -> Array:
        half = self.unit * scores / 2
        root = place.xp.exp(half.clip(-20, 20))
        return self.weights * (root - self.y / root) * (abs(half) <= 20) / self.unit


class CrossEntropy(RowLoss):
    def value(self, place: Place, scores: Array) -> Array:
        xp = place.xp
        if scores.shape[-2] == 1:
            return self._total(scores.clip(0, None) + xp.log1p(xp.exp(-abs(scores))) - self.y * scores)
        scores = scores - xp.amax(scores, -2)[..., None, :]
        return self._total(self.y * (xp.log(_class_sums(xp.exp(scores))) - scores))

    def slopes(self, place: Place, scores: Array) -> Array:
        return self.weights * (_risks(place, scores) - self.y)


class SquaredRisks(RowLoss):
    """Scaled to curve as cross-entropy does at even odds, so that one weight decay suits both."""

    def value(self, place: Place, scores: Array) -> Array:
        return self._total((_risks(place, scores) - self.y) ** 2) * (2 if scores.shape[-2] == 1 else 1)

    def slopes(self, place: Place, scores: Array) -> Array:
        risks = _risks(place, scores)
        pulls = 2 * self.weights * (risks - self.y) * risks
        return 2 * pulls * (1 - risks) if scores.shape[-2] == 1 else pulls - risks * _class_sums(pulls)


@dataclass(frozen=True)
class PartialLikelihood(Loss):
    """Minus Cox's, -Σ δ_i [h_i - log Σ_{t_j >= t_i} exp h_j], summed over causes, in double precision.

    The fields are those of `RiskSets`, for each run and cause. `observed` is an event's weight, at its row.
    """

    observed: Array
    order: Array
    weights: Array
    events: Array
    first: Array
    last: Array
    fraction: Array
    mass: Array
    tie: Array
    absent: Array | None

    @classmethod
    def of(cls, sets: Sequence[Sequence[RiskSets]], runs: Bools) -> Self:
        """`sets` are each run's, for each cause, made from its rows alone."""

        def of_run(causes: Sequence[RiskSets], counted: Bools) -> list[Array]:
            rows, each = np.flatnonzero(counted), []
            for own in causes:
                order, observed = rows[own.order], np.zeros(len(counted))
                observed[order[own.events]] = own.weights[own.events] / len(rows)
                of_events = own.events, own.first, own.last, own.fraction, own.mass / len(rows), own.tie
                each.append([observed, order, own.weights, *of_events, *[own.absent] * late])
            return [stacked(one, [1]) for one in zip(*each, strict=True)]

        late = sets[0][0].absent is not None
        fields = [stacked(one) for one in zip(*map(of_run, sets, runs), strict=True)]
        return cls(*fields, *[None] * (not late))

    @classmethod
    def together(cls, losses: Sequence[Self], rows: int, place: Place) -> Self:
        fields = {name: [vars(one)[name] for one in losses] for name in vars(losses[0])}
        return cls(
            **{
                name: None if each[0] is None else place.put(stacked(each, [rows * (name == "observed")]))
                for name, each in fields.items()
            }
        )

    def value(self, place: Place, scores: Array) -> Array:
        scores, _, totals = self._risk_sets(place, scores)
        # Unlike a sum, a running sum rounds alike however far it is padded.
        logs = (self.mass * place.xp.log(totals)).cumsum(-1)[..., -1]
        return (logs - (self.observed * scores).sum(-1)).sum(-1)

    def slopes(self, place: Place, scores: Array) -> Array:
        _, ratios, totals = self._risk_sets(place, scores)
        pulls, size = self.mass / totals, ratios.shape[-1] + 1
        leaving = self.fraction * pulls
        ending = place.scatter(leaving, self.first, size) + place.scatter(
            pulls - leaving, self.last + 1, size
        )
        at_risk = _sums_from_the_end(place, ending)[..., 1:]
        if self.absent is not None:
            by_time = place.scatter(pulls, self.tie, pulls.shape[-1] + 1)
            at_risk = at_risk - place.gather(_sums_from_the_end(place, by_time), self.absent)
        expected = place.scatter(ratios * at_risk, self.order, scores.shape[-1])
        return place.cast(expected - self.observed, place.precision)

    def _risk_sets(self, place: Place, scores: Array) -> tuple[Array, Array, Array]:
        """The scores less their largest, the sorted rows' hazard ratios, and each event's sum of those."""
        xp, scores = place.xp, place.cast(scores, "float64")
        scores = scores - xp.amax(scores, -1)[..., None]
        ratios = self.weights * xp.exp(place.gather(scores, self.order))
        running = xp.concatenate([xp.zeros_like(ratios[..., :1]), ratios.cumsum(-1)], -1)
        staying = 1 - self.fraction
        totals = self.fraction * place.gather(running, self.first) + staying * place.gather(
            running, self.last + 1
        )
        if self.absent is not None:
            gone = place.scatter(ratios, self.absent, totals.shape[-1] + 1).cumsum(-1)
            totals = xp.maximum(
                totals - place.gather(gone, self.tie), staying * place.gather(ratios, self.events)
            )
        return scores, ratios, totals + (self.mass == 0)


def _risks(place: Place, scores: Array) -> Array:
    if scores.shape[-2] == 1:
        return 1 / (1 + place.xp.exp(-scores.clip(-40, 40)))
    odds = place.xp.exp((scores - place.xp.amax(scores, -2)[..., None, :]).clip(-40, 0))
    return odds / _class_sums(odds)


def _class_sums(values: Array) -> Array:
    return values.sum(-2)[..., None, :]


def _sums_from_the_end(place: Place, values: Array) -> Array:
    return place.xp.flip(place.xp.flip(values, (-1,)).cumsum(-1), (-1,))
