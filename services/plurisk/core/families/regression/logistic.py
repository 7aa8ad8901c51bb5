"""Logistic regression: binary, multinomial, or weighted for censoring at a horizon."""

from dataclasses import dataclass, replace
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
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints, OutcomeKind


class Logistic(Regression):
    """Unpenalised maximum likelihood, with odds ratios. Each class is compared with the first.

    Sampling by the outcome alone moves only the intercept (Prentice and Pyke 1979). So given a prevalence, it
    is fitted to the sample as it is, which is more precise than weighting, and the intercept is moved back.
    """

    outcomes: ClassVar[frozenset[OutcomeKind]] = EVERY_OUTCOME - {"continuous"}

    family: Literal["logistic"] = "logistic"

    def _ratio_name(self, target: Target) -> RatioName:
        return "odds ratio"

    def _solve(self, terms: Terms, inputs: Floats) -> Solution:
        cohort, target = terms.cohort, terms.cohort.target
        if shift := _sampling_shift(target):
            target = Target(target.kind, target.y)
        model = _Likelihood(inputs, Response.of(target))
        best = model.maximum(terms.groups(inputs.shape[1]))
        parameters = best.parameters + shift * (model.column < 0)

        def summarise() -> Summary:
            covariance, classes = best.polished(model).covariance, target.kind == "multiclass"
            dependent = repeats_patients(cohort) or target.is_weighted or bool((target.weights != 1).any())
            patients, freedom = count_distinct(cohort.patients), np.inf
            if self.robust or dependent:
                scores = model.row_gradients(best.parameters)
                scores += _censoring_influence(scores, target.follow_up) if target.follow_up else 0
                scores -= target.fixed_part(scores) if cohort.target.prevalence else 0
                robust = sandwich(covariance, scores, cohort.patients)
                if target.is_weighted:
                    # With the factor and the degrees of freedom of R's svyglm.
                    robust *= patients / max(patients - 1, 1)
                    freedom = max(patients - int(best.free.sum()), 1)
                covariance = robust + sandwich_shortfall(
                    robust, covariance, model.design, replace(cohort, target=target), best.separated
                )
            elif shift:
                # The numbers of cases and controls were chosen, so they add no doubt to the intercept.
                covariance[0, 0] -= 1 / target.y.sum() + 1 / (1 - target.y).sum()
            statistics = best.statistics(
                len(model.equations),
                dependent,
                events=None if classes else int(target.y.sum()),
                deviance=-2 * best.log_likelihood,
                null_deviance=-2 * best.null_log_likelihood,
            )
            return Summary(
                FittedParameters(parameters, covariance, best.free, best.penalised, freedom),
                lambda: [] if classes else [ScoreSpread(parameters, covariance)],
                self.robust or dependent,
                statistics,
            )

        warnings = aliased_warnings(terms, model.column[~best.free])
        warnings += separation_warnings(terms, model.column[best.penalised])
        return Solution(model.predictor(parameters), model.response.link, warnings, summarise)


def _sampling_shift(target: Target) -> float:
    """The population's log odds less the sample's, if a prevalence alone gives the weights. Otherwise 0."""
    if target.prevalence is None:
        return 0.0
    cases, controls = (np.unique(target.counts[target.y == y]) for y in (1, 0))
    return float(np.log(cases[0] / controls[0])) if len(cases) == len(controls) == 1 else 0.0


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
    counts = follow_up.counts
    censored = np.bincount(position, counts * lost, len(times))
    later = np.append(np.bincount(position, counts)[:0:-1].cumsum()[::-1], 0)
    summed = np.zeros((len(times), gradients.shape[1]))
    np.add.at(summed, position, gradients)
    mean_later = (summed.sum(axis=0) - summed.cumsum(axis=0)) / np.where(later, later, 1)[:, None]
    expected = mean_later * (censored / np.where(censored, later + censored, 1))[:, None]
    before = expected.cumsum(axis=0) - expected
    return counts[:, None] * (lost[:, None] * (mean_later - expected)[position] - before[position])
