"""The lasso (Tibshirani 1996), with the loss that suits the outcome.

As in glmnet (Friedman, Hastie and Tibshirani 2010), a likelihood is climbed by weighted least-squares
lassos, one class at a time, on the columns that are in the model or about to enter it. scikit-learn
solves those. Its own logistic lassos either penalise the intercept or are too slow to cross-validate.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from plurisk.core.families.regression.penalised import Loss, Penalised
from plurisk.core.families.regression.term_settings import TermSettings
from plurisk.core.families.response import Response
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, Ints

_ITERATIONS = 200
_ENTERING = 100


class Lasso(TermSettings, Penalised):
    """The penalty is `penalty` Σ|w|, which sets some weights to exactly 0."""

    family: Literal["lasso"] = "lasso"

    def _candidates(self, inputs: Floats, response: Loss) -> Floats:
        residuals = response.derivatives(np.tile(response.null_scores, (len(inputs), 1)))[0]
        largest = max(np.abs(inputs.T @ residuals).max(), 1e-6)
        return largest * 0.75 ** np.arange(17 if inputs.shape[1] > len(inputs) else 28)

    def _path(
        self, inputs: Floats, response: Loss, penalties: Floats, signs: Ints, *, exact: bool
    ) -> Iterator[Linear]:
        fit = Linear(np.zeros((inputs.shape[1], len(response.null_scores))), response.null_scores)
        tolerance = 1e-10 if exact else 1e-5
        for penalty in penalties:
            height = _objective(fit, inputs, response, penalty)
            for _ in range(_ITERATIONS):
                before = height
                for k in range(len(fit.bias)):
                    fit, height = _improve(
                        fit, height, k, inputs, response, penalty, tolerance, signs * (k == 0)
                    )
                if isinstance(response, Response) and len(fit.bias) > 1:
                    # Adding a number to every class's weight changes only the penalty, least at the median.
                    middle = np.quantile(fit.weights, 0.5, axis=1, method="closest_observation")
                    fit = Linear(fit.weights - middle[:, None], fit.bias)
                    height = _objective(fit, inputs, response, penalty)
                if before - height <= tolerance * height:
                    break
            yield fit


def _objective(fit: Linear, inputs: Floats, response: Loss, penalty: float) -> float:
    return response.loss(fit.scores(inputs)) + penalty * np.abs(fit.weights).sum()


def _improve(
    fit: Linear,
    height: float,
    k: int,
    inputs: Floats,
    response: Loss,
    penalty: float,
    tolerance: float,
    signs: Ints,
) -> tuple[Linear, float]:
    """One Newton step for score k, halved until the objective falls below `height`."""
    residuals, curvature = (part[:, k] for part in response.derivatives(fit.scores(inputs)))
    slopes = residuals @ inputs
    pull = np.where(fit.weights[:, k] != 0, np.inf, np.where(signs, signs * slopes, np.abs(slopes)))
    most = 2 * np.count_nonzero(fit.weights[:, k]) + _ENTERING
    active = np.sort(np.argsort(-pull, kind="stable")[: min(most, np.count_nonzero(pull > penalty))])

    step = Linear(np.zeros_like(fit.weights), np.zeros_like(fit.bias))
    step.bias[k] = residuals.sum() / curvature.sum()
    if len(active):
        scaled, root, old = inputs.take(active, axis=1), np.sqrt(curvature), fit.weights[active, k]
        centre = curvature @ scaled / curvature.sum()
        scaled -= centre
        scaled *= root[:, None]
        working = scaled @ old + residuals / root - step.bias[k] * root
        new = _least_squares(scaled, working, old, signs[active], penalty, tolerance)
        step.weights[active, k] = new - old
        step.bias[k] -= centre @ (new - old)
    for share in 0.5 ** np.arange(12):
        trial = Linear(fit.weights + share * step.weights, fit.bias + share * step.bias)
        if (lower := _objective(trial, inputs, response, penalty)) <= height:
            return trial, lower
    return fit, height


def _least_squares(
    inputs: Floats, y: Floats, start: Floats, signs: Ints, penalty: float, tolerance: float
) -> Floats:
    """scikit-learn can keep all weights positive or none, so a free one is then a difference of two."""
    from sklearn.linear_model import lasso_path

    positive, width = bool(signs.any()), len(signs)
    columns = np.append(np.arange(width), np.flatnonzero((signs == 0) & positive))
    flips = np.append(np.where(signs < 0, -1.0, 1.0), -np.ones(len(columns) - width))
    weights = lasso_path(
        inputs[:, columns] * flips if positive else inputs,
        y,
        alphas=[penalty / len(inputs)],
        precompute=np.ascontiguousarray(
            (inputs.T @ inputs)[np.ix_(columns, columns)] * np.outer(flips, flips)
        ),
        Xy=(y @ inputs)[columns] * flips,
        coef_init=(start[columns] * flips).clip(0 if positive else -np.inf),
        positive=positive,
        tol=10 * tolerance,
        max_iter=300,
        check_input=False,
    )[1][:, 0]
    return np.bincount(columns, flips * weights).astype(np.float64)
