"""Ridge regression (Hoerl and Kennard 1970), with the loss that suits the outcome."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import scipy

from plurisk.core.families.regression.penalised import Loss, Penalised
from plurisk.core.families.regression.term_settings import TermSettings
from plurisk.core.families.response import Response
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, Ints

MANY_CELLS = 2**18


class Quadratic(Penalised):
    """The penalty is `penalty` |w|² / 2: scikit-learn's 1 / C or alpha."""

    def _candidates(self, inputs: Floats, response: Loss) -> Floats:
        largest = len(inputs) * max(10, inputs.shape[1])
        return np.exp2(np.arange(np.ceil(np.log2(largest)), -8, -1))

    def _path(
        self, inputs: Floats, response: Loss, penalties: Floats, signs: Ints, *, exact: bool
    ) -> Iterator[Linear]:
        if signs.any():
            yield from _signed_path(inputs, response, penalties, signs, exact)
            return
        numeric = isinstance(response, Response) and response.is_numeric
        counts = response.weights if isinstance(response, Response) and numeric else None
        centre = inputs.mean(axis=0) if counts is None else counts @ inputs / counts.sum()
        wide, roots = len(inputs) < inputs.shape[1], 1 if counts is None else np.sqrt(counts)[:, None]
        # Single precision halves the work. It will do where the axes only speed an iteration along.
        single = not (exact or numeric or wide) and inputs.size > MANY_CELLS
        centred = np.subtract(
            inputs, centre, out=np.empty(inputs.shape, np.float32 if single else np.float64)
        )
        if numeric:
            centred *= roots
        squares, axes, rotated = _principal_axes(centred)
        del centred
        fits: Iterator[tuple[Floats, Floats]]
        if isinstance(response, Response) and response.is_numeric:
            products = rotated.T @ (roots * response.y)
            fits = ((products / (squares + penalty)[:, None], response.null_scores) for penalty in penalties)
        else:
            fits = _likelihood_path(rotated, response, penalties, exact)
        for weights, bias in fits:
            yield Linear(unrotated := axes @ weights, bias - centre @ unrotated)


def _principal_axes(centred: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """The sums of squares along them, the axes, and the rotated rows.

    The penalty is the same in any rotation. On these axes there are no more columns than rows, and least
    squares is a division.
    """
    wide = len(centred) < centred.shape[1]
    squares, vectors = scipy.linalg.eigh(
        centred @ centred.T if wide else centred.T @ centred, driver="evd", check_finite=False
    )
    kept = squares >= 1e-13 * squares.max(initial=0)
    squares, vectors = np.maximum(squares[kept], 1e-100, dtype=np.float64), vectors[:, kept]
    if wide:
        return squares, centred.T @ (vectors / np.sqrt(squares)), vectors * np.sqrt(squares)
    return squares, vectors, centred @ vectors


def _signed_path(
    inputs: Floats, response: Loss, penalties: Floats, signs: Ints, exact: bool
) -> Iterator[Linear]:
    """A bound doesn't survive a rotation, so only the free inputs are rotated."""
    centre, held = inputs.mean(axis=0), signs != 0
    single = not exact and inputs.size > MANY_CELLS and len(inputs) >= inputs.shape[1]
    centred = (inputs - centre).astype(np.float32 if single else np.float64, copy=False)
    _, axes, rotated = _principal_axes(centred[:, ~held])
    both, own = np.hstack([rotated, centred[:, held]]), np.pad(signs[held], (axes.shape[1], 0))
    for fitted, bias in _likelihood_path(both, response, penalties, exact, own):
        weights = np.empty((len(signs), len(bias)))
        weights[~held], weights[held] = axes @ fitted[own == 0], fitted[own != 0]
        yield Linear(weights, bias - centre @ weights)


class Ridge(TermSettings, Quadratic):
    """The penalty is `penalty` |w|² / 2 on standardised columns: scikit-learn's 1 / C or alpha."""

    family: Literal["ridge"] = "ridge"


def logistic_path(
    inputs: Floats, response: Response, penalties: Floats, exact: bool
) -> Iterator[tuple[Floats, Floats]]:
    """The weights and biases of a logistic ridge regression at each penalty."""
    from sklearn.linear_model import LogisticRegression

    labels = response.y[:, 0] if response.y.shape[1] == 1 else response.y.argmax(axis=1)
    model = LogisticRegression(solver="newton-cg", tol=1e-9 if exact else 1e-5, warm_start=True)
    for penalty in penalties:
        model.set_params(C=1 / penalty).fit(inputs, labels, sample_weight=response.weights)
        weights, bias = model.coef_.T.copy(), model.intercept_.copy()
        if response.y.shape[1] == 2:
            weights, bias = weights * [0, 1], bias * [0, 1]
        yield weights, bias


def _likelihood_path(
    inputs: Floats, response: Loss, penalties: Floats, exact: bool, signs: Ints | None = None
) -> Iterator[tuple[Floats, Floats]]:
    """By L-BFGS. The inputs are uncorrelated, so scaling each by its curvature leaves it little to learn."""
    # The first row holds the intercepts, which have no penalty.
    table = np.vstack([response.null_scores, np.zeros((inputs.shape[1], len(response.null_scores)))])
    penalised = (np.arange(len(table)) > 0)[:, None]
    squares = np.append(len(inputs), np.einsum("ij,ij->j", inputs, inputs))[:, None]
    bounds = None
    if signs is not None:
        own = np.pad(signs[:, None], ((1, 0), (0, table.shape[1] - 1))).ravel()
        bounds = scipy.optimize.Bounds(np.where(own > 0, 0, -np.inf), np.where(own < 0, 0, np.inf))

    def scores_of(own: Floats) -> Floats:
        return inputs @ own[1:].astype(inputs.dtype) + own[0]

    def objective(flat: Floats, scale: Floats, penalty: float) -> tuple[float, Floats]:
        own = flat.reshape(scale.shape) / scale
        scores = scores_of(own)
        residuals = response.derivatives(scores)[0]
        pull = np.vstack([residuals.sum(axis=0), inputs.T @ residuals.astype(inputs.dtype)])
        gradient = penalty * penalised * own - pull
        return response.loss(scores) + penalty * np.square(own[1:]).sum() / 2, (gradient / scale).ravel()

    for penalty in penalties:
        curvature = response.derivatives(scores_of(table))[1].mean(axis=0)
        scale = np.sqrt(squares * curvature + penalty * penalised)
        # The scaled gradient is about the distance to the optimum, in standard errors.
        options = {"ftol": 0, "gtol": 1e-8 if exact else 1e-2, "maxiter": 2_000}
        start = (table * scale).ravel()
        table = scipy.optimize.minimize(
            objective, start, (scale, penalty), "L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x
        table = table.reshape(scale.shape) / scale
        yield table[1:], table[0]
