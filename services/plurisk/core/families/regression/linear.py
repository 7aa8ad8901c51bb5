"""Ordinary least squares."""

from typing import ClassVar, Literal

import numpy as np

from plurisk.core.families.inference import FitStatistics
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.likelihood import (
    aliased_warnings,
    fit_statistics,
    independent,
    sandwich,
    sandwich_shortfall,
)
from plurisk.core.families.regression.solution import ScoreSpread, Solution, Summary
from plurisk.core.families.regression.terms import Terms
from plurisk.core.families.regression.unpenalised import Regression, repeats_patients
from plurisk.core.metrics.target import Target
from plurisk.core.models.links import Identity
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, OutcomeKind, finite


class LeastSquares(Regression):
    """Linear regression, with Student's t for intervals."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = frozenset({"continuous"})

    family: Literal["linear"] = "linear"

    def _ratio_name(self, target: Target) -> None:
        return None

    def _solve(self, terms: Terms, inputs: Floats) -> Solution:
        cohort = terms.cohort
        design, y = np.column_stack([np.ones(len(inputs)), inputs]), cohort.target.y
        free = independent(design.T @ design)
        triangle = np.asarray(np.linalg.qr(np.column_stack([design[:, free], y]), mode="r"))
        inverse = np.zeros((len(free), free.sum()))
        inverse[free] = np.linalg.inv(triangle[:-1, :-1])
        parameters = inverse @ triangle[:-1, -1]

        def summarise() -> Summary:
            residuals, count = y - design @ parameters, int(free.sum())
            repeated, left = repeats_patients(cohort), len(y) - count
            covariance, variance = inverse @ inverse.T, residuals @ residuals / left
            if self.robust or repeated:
                # With the small-sample factors of HC1, and of Stata's clustered errors.
                patients = len(np.unique(cohort.patients))
                robust = sandwich(covariance, design * residuals[:, None], cohort.patients)
                robust *= patients / max(patients - 1, 1) * (len(y) - 1) / left
                covariance = robust + sandwich_shortfall(
                    robust, variance * covariance, design, cohort.patients, False
                )
                left = min(left, patients - 1)
            else:
                covariance *= variance
            return Summary(
                FittedParameters(parameters, covariance, free, degrees_of_freedom=left),
                lambda: [ScoreSpread(parameters, covariance)],
                self.robust or repeated,
                _statistics(y, residuals, count, repeated),
            )

        predictor = Linear(parameters[1:, None], parameters[:1])
        warnings = aliased_warnings(terms, np.flatnonzero(~free[1:]))
        return Solution(predictor, Identity(), warnings, summarise)


def _statistics(y: Floats, residuals: Floats, count: int, repeated: bool) -> FitStatistics:
    squares = np.array([residuals @ residuals, len(y) * y.var()])
    value, null = -len(y) / 2 * (np.log(2 * np.pi * squares / len(y)) + 1)
    return fit_statistics(
        value,
        null,
        count,
        1,
        not repeated,
        variances=1,  # as in R, the residual variance counts as a parameter
        deviance=finite(squares[0]),
        null_deviance=finite(squares[1]),
        r_squared=finite(1 - squares[0] / squares[1]),
        residual_std_error=finite(np.sqrt(squares[0] / (len(y) - count))),
    )
