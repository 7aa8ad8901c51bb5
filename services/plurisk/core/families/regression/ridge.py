"""Ridge regression (Hoerl and Kennard 1970), with the loss that suits the outcome."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import scipy

from plurisk.core.families.regression.penalised import Loss, Penalised
from plurisk.core.families.regression.term_settings import TermSettings
from plurisk.core.families.response import Response
from plurisk.core.matrix import COSTLY_CELLS
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, Ints


class Quadratic(Penalised):
    """The penalty is `penalty` |w|² / 2: scikit-learn's 1 / C or alpha."""

    def _candidates(self, inputs: Floats, response: Loss) -> Floats:
        largest = len(inputs) * max(10, inputs.shape[1])
        return np.exp2(np.arange(np.ceil(np.log2(largest)), -8, -1))

    def _path(
        self, inputs: Floats, response: Loss, penalties: Floats, signs: Ints, *, exact: bool
    ) -> Iterator[Linear]:
        if isinstance(response, Response) and response.is_numeric and not signs.any():
            yield from _least_squares_path(inputs, response, penalties)
            return
        centre, held = inputs.mean(axis=0), signs != 0
        if len(inputs) >= inputs.shape[1]:
            # Single precision halves the work, and will do for a fit that needn't be exact.
            single = not exact and inputs.size > COSTLY_CELLS
            centred = np.subtract(inputs, centre, out=np.empty(inputs.shape, np.float32 if single else float))
            for weights, bias in _likelihood_path(centred, response, penalties, exact, signs):
                yield Linear(weights, bias - centre @ weights)
            return
        # A bound doesn't survive a rotation, so only the free inputs are rotated.
        _, axes, rotated = _principal_axes(inputs[:, ~held] - centre[~held])
        both = np.hstack([rotated, inputs[:, held] - centre[held]])
        own = np.pad(signs[held], (axes.shape[1], 0))
        for fitted, bias in _likelihood_path(both, response, penalties, exact, own):
            weights = np.empty((len(signs), len(bias)))
            weights[~held], weights[held] = axes @ fitted[own == 0], fitted[own != 0]
            yield Linear(weights, bias - centre @ weights)


def _least_squares_path(inputs: Floats, response: Response, penalties: Floats) -> Iterator[Linear]:
    centre, roots = response.weights @ inputs / response.weights.sum(), np.sqrt(response.weights)[:, None]
    squares, axes, rotated = _principal_axes((inputs - centre) * roots)
    products = rotated.T @ (roots * response.y)
    for penalty in penalties:
        weights = axes @ (products / (squares + penalty)[:, None])
        yield Linear(weights, response.null_scores - centre @ weights)


def _principal_axes(centred: Floats) -> tuple[Floats, Floats, Floats]:
    """The sums of squares along them, the axes, and the rotated rows.

    The penalty is the same in any rotation. On these axes there are no more columns than rows, and least
    squares is a division.
    """
    wide = len(centred) < centred.shape[1]
    squares, vectors = scipy.linalg.eigh(
        centred @ centred.T if wide else centred.T @ centred, driver="evd", check_finite=False
    )
    kept = squares >= 1e-13 * squares.max(initial=0)
    squares, vectors = np.maximum(squares[kept], 1e-100), vectors[:, kept]
    if wide:
        return squares, centred.T @ (vectors / np.sqrt(squares)), vectors * np.sqrt(squares)
    return squares, vectors, centred @ vectors


def cholesky_root(gram: np.ndarray, added: Floats) -> np.ndarray:
    """Upper triangular, of `gram` with `added` on its diagonal, where rounding leaves it room for that."""
    summed = np.array(gram, order="F")
    least = np.finfo(gram.dtype).resolution ** (2 / 3) * gram.diagonal()
    np.fill_diagonal(summed, gram.diagonal() + np.maximum(added, least))
    return scipy.linalg.cholesky(summed, overwrite_a=True, check_finite=False)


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
    inputs: np.ndarray, response: Loss, penalties: Floats, exact: bool, signs: Ints
) -> Iterator[tuple[Floats, Floats]]:
    """By L-BFGS, along axes on which the loss would be round if all rows had the same curvature.

    The `inputs` are centred. One that has a sign keeps an axis of its own, so that its bound stays a bound.
    """
    # The first row holds the intercepts, which have no penalty.
    table = np.vstack([response.null_scores, np.zeros((inputs.shape[1], len(response.null_scores)))])
    penalised = (np.arange(len(table)) > 0)[:, None]
    gram, held = np.pad(inputs.T @ inputs, (1, 0)), np.flatnonzero(signs) + 1
    gram[0, 0], squares = len(inputs), gram[held, held]
    gram[held], gram[:, held] = 0, 0
    gram[held, held] = squares
    own = np.pad(signs[None], ((0, table.shape[1] - 1), (1, 0))).ravel()
    bounds = scipy.optimize.Bounds(np.where(own > 0, 0, -np.inf), np.where(own < 0, 0, np.inf))
    solve = scipy.linalg.get_blas_funcs("trsv", [gram])

    def divided(roots: list[np.ndarray], columns: Floats, transposed: bool = False) -> Floats:
        each = [solve(root, one, trans=transposed) for root, one in zip(roots, columns.T, strict=True)]
        return np.array(each, dtype=np.float64).T

    def scores_of(own: Floats) -> Floats:
        return inputs @ own[1:].astype(inputs.dtype) + own[0]

    def objective(flat: Floats, roots: list[np.ndarray], penalty: float) -> tuple[float, Floats]:
        own = divided(roots, flat.reshape(len(roots), -1).T)
        scores = scores_of(own)
        residuals = response.derivatives(scores)[0]
        pull = np.vstack([residuals.sum(axis=0), inputs.T @ residuals.astype(inputs.dtype)])
        gradient = divided(roots, penalty * penalised * own - pull, transposed=True)
        return response.loss(scores) + penalty * np.square(own[1:]).sum() / 2, gradient.T.ravel()

    for penalty in penalties:
        curvatures = np.maximum(response.derivatives(scores_of(table))[1].mean(axis=0), 1e-12).tolist()
        roots = [cholesky_root(gram, penalty / one * penalised[:, 0]) for one in curvatures]
        for root, one in zip(roots, curvatures, strict=True):
            root *= one**0.5
        # The scaled gradient is about the distance to the optimum, in standard errors.
        options = {"ftol": 0, "gtol": 1e-8 if exact else 1e-2, "maxiter": 2_000}
        start = np.concatenate(
            [root @ one for root, one in zip(roots, table.T.astype(gram.dtype), strict=True)]
        )
        found = scipy.optimize.minimize(
            objective,
            start.astype(np.float64),
            (roots, penalty),
            "L-BFGS-B",
            jac=True,
            bounds=bounds if len(held) else None,
            options=options,
        )
        table = divided(roots, found.x.reshape(len(roots), -1).T)
        yield table[1:], table[0]
