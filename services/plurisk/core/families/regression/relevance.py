"""How large each group of weights is likely to be, by empirical Bayes (MacKay 1992)."""

import numpy as np

from plurisk.core.families.regression.penalised import Loss
from plurisk.core.families.response import Response
from plurisk.core.values import Floats, Ints

_ITERATIONS = 6
# Each group's estimate leans on the common one, as if by this many effective parameters.
_POOLING = 0.2


def prior_spreads(inputs: Floats, response: Loss, groups: Ints) -> Floats:
    """For each input, the standard deviation of the prior that its group's evidence favours.

    The likelihood is taken as quadratic about the model without features, which makes each update one linear
    system. For a number, spreads are in units of the residual standard deviation, as a ridge penalty is.
    """
    residuals, curvature = response.derivatives(np.tile(response.null_scores, (len(inputs), 1)))
    root = np.sqrt(curvature.mean(axis=1, keepdims=True))
    scaled, working = inputs * root, np.divide(residuals, root, out=np.zeros_like(residuals), where=root > 0)
    gram = scaled.T @ scaled if len(inputs) >= inputs.shape[1] else None
    variances, noise = np.full(groups.max() + 1, 1 / inputs.shape[1]), 1.0
    for _ in range(_ITERATIONS):
        weights, effective = _posterior(scaled, gram, working, variances[groups])
        if isinstance(response, Response) and response.is_numeric:
            noise = max(np.square(working - scaled @ weights).sum() / (len(inputs) - effective.sum()), 1e-6)
        squares = np.bincount(groups, np.square(weights).mean(axis=1)) / noise
        counts = np.bincount(groups, effective).astype(np.float64)
        common = _common(squares, counts)
        variances = (squares + _POOLING * common) / (counts + _POOLING)
    return np.sqrt(variances[groups])


def _posterior(
    scaled: Floats, gram: Floats | None, working: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """The weights, and how much of a parameter each is worth. Without a `gram`, there are fewer rows."""
    from scipy.linalg import cholesky, lapack

    if gram is not None:
        # The covariance is root root', of which only the diagonal and one product are needed.
        root = lapack.dtrtri(cholesky(gram + np.diag(1 / variances), check_finite=False), overwrite_c=True)[0]
        return root @ (root.T @ (scaled.T @ working)), 1 - np.einsum("ij,ij->i", root, root) / variances
    spread = scaled * variances
    solved = np.linalg.solve(spread @ scaled.T + np.eye(len(scaled)), spread)
    return solved.T @ working, np.einsum("ij,ij->j", solved, scaled)


def _common(squares: Floats, counts: Floats) -> float:
    """A mean of the groups' standard deviations, since in a mean of variances one strong group is all."""
    counts = np.maximum(counts, 1e-12)
    return max(float(np.average(np.sqrt(squares / counts), weights=counts)) ** 2, 1e-8)
