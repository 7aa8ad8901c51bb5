"""Least squares, ordinary or with sampling weights."""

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
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.metrics.weighted import variance as weighted_variance
from plurisk.core.models.links import Identity, NotNegative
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
        terms_of_rows, roots = np.column_stack([np.ones(len(inputs)), inputs]), np.sqrt(cohort.target.counts)
        weighted = cohort.target.is_weighted
        design, y = terms_of_rows * roots[:, None] if weighted else terms_of_rows, roots * cohort.target.y
        free = independent(design.T @ design)
        triangle = np.asarray(np.linalg.qr(np.column_stack([design[:, free], y]), mode="r"))
        inverse = np.zeros((len(free), free.sum()))
        inverse[free] = np.linalg.inv(triangle[:-1, :-1])
        parameters = inverse @ triangle[:-1, -1]

        def summarise() -> Summary:
            residuals, count = y - design @ parameters, int(free.sum())
            dependent, left = repeats_patients(cohort) or weighted, len(y) - count
            covariance, variance = (
                inverse @ inverse.T,
                residuals @ residuals / left / (roots @ roots / len(y)),
            )
            if self.robust or dependent:
                # With the small-sample factors of HC1 and of Stata's clustered errors, or of R's svyglm.
                patients = count_distinct(cohort.patients)
                robust = sandwich(covariance, design * residuals[:, None], cohort.patients)
                robust *= patients / max(patients - 1, 1) * (1 if weighted else (len(y) - 1) / left)
                covariance = robust + sandwich_shortfall(
                    robust, variance * covariance, terms_of_rows, cohort, False
                )
                left = max(patients - count, 1) if weighted else min(left, patients - 1)
            else:
                covariance *= variance
            return Summary(
                FittedParameters(parameters, covariance, free, degrees_of_freedom=left),
                lambda: [ScoreSpread(parameters, covariance)],
                self.robust or dependent,
                _statistics(cohort.target, residuals, count, dependent),
            )

        predictor = Linear(parameters[1:, None], parameters[:1])
        warnings = aliased_warnings(terms, np.flatnonzero(~free[1:]))
        return Solution(predictor, NotNegative() if cohort.target.skewed else Identity(), warnings, summarise)


def _statistics(target: Target, residuals: Floats, count: int, dependent: bool) -> FitStatistics:
    """The `residuals` are times the roots of the rows' weights."""
    y, unexplained = target.y, residuals @ residuals / target.counts.mean()
    squares = np.array([unexplained, len(y) * weighted_variance(y, target.sampling_weights)])
    value, null = -len(y) / 2 * (np.log(2 * np.pi * squares / len(y)) + 1)
    return fit_statistics(
        value,
        null,
        count,
        1,
        not dependent,
        variances=1,  # as in R, the residual variance counts as a parameter
        deviance=finite(squares[0]),
        null_deviance=finite(squares[1]),
        r_squared=finite(1 - squares[0] / squares[1]),
        residual_std_error=finite(np.sqrt(squares[0] / (len(y) - count))),
    )
