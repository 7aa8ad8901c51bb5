"""Logistic regression: binary, multinomial, or weighted for censoring at a horizon."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from plurisk.core.families.base import EVERY_OUTCOME
from plurisk.core.families.inference import RatioName
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.likelihood import (
    Derivatives,
    Maximum,
    aliased_warnings,
    maximise,
    sandwich,
    sandwich_shortfall,
    separation_warnings,
)
from plurisk.core.families.regression.solution import ScoreSpread, Solution, Summary
from plurisk.core.families.regression.terms import Terms
from plurisk.core.families.regression.unpenalised import Regression, repeats_patients
from plurisk.core.families.response import Response
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints, OutcomeKind


class Logistic(Regression):
    """Unpenalised maximum likelihood, with odds ratios. Each class is compared with the first."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = EVERY_OUTCOME - {"continuous"}

    family: Literal["logistic"] = "logistic"

    def _ratio_name(self, target: Target) -> RatioName:
        return "odds ratio"

    def _solve(self, terms: Terms, inputs: Floats) -> Solution:
        cohort, target = terms.cohort, terms.cohort.target
        model = _Likelihood(inputs, Response.of(target))
        best = model.maximum(terms.groups(inputs.shape[1]))

        def summarise() -> Summary:
            covariance, classes = best.polished(model).covariance, target.kind == "multiclass"
            dependent = repeats_patients(cohort) or bool((target.censoring_weights != 1).any())
            if self.robust or dependent:
                scores = model.row_gradients(best.parameters)
                scores += _censoring_influence(scores, target.follow_up) if target.follow_up else 0
                robust = sandwich(covariance, scores, cohort.patients)
                covariance = robust + sandwich_shortfall(
                    robust, covariance, model.design, cohort.patients, best.separated
                )
            statistics = best.statistics(
                len(model.equations),
                dependent,
                events=None if classes else int(target.y.sum()),
                deviance=-2 * best.log_likelihood,
                null_deviance=-2 * best.null_log_likelihood,
            )
            return Summary(
                FittedParameters(best.parameters, covariance, best.free, best.penalised),
                lambda: [] if classes else [ScoreSpread(best.parameters, covariance)],
                self.robust or dependent,
                statistics,
            )

        warnings = aliased_warnings(terms, model.column[~best.free])
        warnings += separation_warnings(terms, model.column[best.penalised])
        return Solution(model.predictor(best.parameters), model.response.link, warnings, summarise)


@dataclass(frozen=True)
class _Likelihood:
    """The parameters are an intercept and the weights, for each class but the first in turn."""

    inputs: Floats
    response: Response

    @cached_property
    def design(self) -> Floats:
        return np.column_stack([np.ones(len(self.inputs)), self.inputs])

    @property
    def _count(self) -> int:
        return max(self.response.y.shape[1] - 1, 1)

    @property
    def equations(self) -> list[slice]:
        return blocks(len(self.column), self.design.shape[1])

    @property
    def column(self) -> Ints:
        return np.tile(np.arange(-1, self.inputs.shape[1]), self._count)

    def maximum(self, groups: Ints) -> Maximum:
        null = np.zeros(len(self.column))
        null[self.column < 0] = self.response.null_scores[-self._count :]
        return maximise(self, null, self.inputs, self.column, groups)

    def predictor(self, parameters: Floats) -> Linear:
        table = np.zeros((self.design.shape[1], self.response.y.shape[1]))
        table[:, -self._count :] = parameters.reshape(self._count, -1).T
        return Linear(table[1:], table[0])

    def __call__(self, parameters: Floats) -> Derivatives:
        scores, risks, residuals = self._at(parameters)
        design, weights = self.design, self.response.weights
        information = np.empty((len(parameters), len(parameters)))
        for a, own in enumerate(self.equations):
            scaled = design * np.sqrt(weights * risks[:, a] * (1 - risks[:, a]))[:, None]
            information[own, own] = scaled.T @ scaled
            for b, other in enumerate(self.equations[:a]):
                scaled = design * np.sqrt(weights * risks[:, a] * risks[:, b])[:, None]
                information[own, other] = information[other, own] = -(scaled.T @ scaled)
        return -self.response.loss(scores), (residuals.T @ design).ravel(), information

    def row_gradients(self, parameters: Floats) -> Floats:
        residuals = self._at(parameters)[2]
        return (residuals[:, :, None] * self.design[:, None]).reshape(len(residuals), -1)

    def _at(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        scores = self.predictor(parameters).scores(self.inputs)
        risks = self.response.link(scores)[:, -self._count :]
        return scores, risks, self.response.weights[:, None] * (self.response.y[:, -self._count :] - risks)


def _censoring_influence(gradients: Floats, follow_up: FollowUp) -> Floats:
    """What each row adds to the gradient by its part in the Kaplan-Meier weights (Blanche et al. 2023).

    This is the integral, over the row's censoring martingale, of the mean gradient of those still followed.
    """
    times, position = np.unique(np.minimum(follow_up.time, follow_up.horizon), return_inverse=True)
    lost = (follow_up.cause == 0) & (follow_up.time < follow_up.horizon)
    censored = np.bincount(position, lost, len(times))
    later = len(position) - np.bincount(position).cumsum()
    summed = np.zeros((len(times), gradients.shape[1]))
    np.add.at(summed, position, gradients)
    mean_later = (summed.sum(axis=0) - summed.cumsum(axis=0)) / np.maximum(later, 1)[:, None]
    expected = mean_later * (censored / np.maximum(later + censored, 1))[:, None]
    before = expected.cumsum(axis=0) - expected
    return lost[:, None] * (mean_later - expected)[position] - before[position]
