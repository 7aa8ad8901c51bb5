"""What imputation knows of the outcome: as predictors, and as a likelihood of the regression's own terms."""

import numpy as np

from plurisk.core.families.regression.likelihood import Derivatives, maximise
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models.incidence import hazard_ratios
from plurisk.core.models.links import Sigmoid
from plurisk.core.models.predictors.linear import Linear
from plurisk.core.values import Floats, Ints

_FAR_SCORE = 10


def outcome_columns(target: Target) -> Floats:
    """Standardised. A time to an event gives indicators and Nelson-Aalen hazards (White and Royston 2009)."""
    columns = _outcomes(target)
    if target.follow_up:
        columns = np.hstack([columns, _hazards(target.follow_up, columns, np.ones_like(columns))])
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
    """Breslow's baseline hazard of each cause, at each row's own time."""
    position = np.unique(follow_up.time, return_inverse=True)[1]
    jumps = [
        np.bincount(position, own) / np.bincount(position, ratio)[::-1].cumsum()[::-1]
        for own, ratio in zip(events.T, ratios.T, strict=True)
    ]
    return np.cumsum(jumps, axis=1).T[position]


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
