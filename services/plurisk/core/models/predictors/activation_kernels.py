"""The compiled loops of the activations."""

import numpy as np
from numba import njit

from plurisk.core.values import Floats


@njit(nogil=True, cache=True)
def leaky_sums(rest: Floats, shifts: Floats, weights: Floats, slope: float) -> Floats:
    sums = np.zeros((len(shifts), weights.shape[1], rest.shape[1]))
    for point, k, h in np.ndindex(len(shifts), weights.shape[1], len(rest)):
        shift, weight = shifts[point, h], weights[h, k]
        for row in range(rest.shape[1]):
            z = rest[h, row] + shift
            sums[point, k, row] += weight * (z if z > 0 else slope * z)
    return sums


@njit(nogil=True, cache=True, error_model="numpy")
def logistic_sums(rest_factors: Floats, shift_factors: Floats, weights: Floats) -> Floats:
    sums = np.zeros((len(shift_factors), weights.shape[1], rest_factors.shape[1]))
    for point, k, h in np.ndindex(len(shift_factors), weights.shape[1], len(rest_factors)):
        factor, weight = shift_factors[point, h], weights[h, k]
        for row in range(rest_factors.shape[1]):
            sums[point, k, row] += weight / (1 + rest_factors[h, row] * factor)
    return sums


@njit(nogil=True, cache=True)
def exponential_sums(
    rest: Floats, shifts: Floats, rest_factors: Floats, shift_factors: Floats, weights: Floats, alpha: float
) -> Floats:
    sums = np.zeros((len(shifts), weights.shape[1], rest.shape[1]))
    for point, k, h in np.ndindex(len(shifts), weights.shape[1], len(rest)):
        shift, factor, weight = shifts[point, h], alpha * shift_factors[point, h], weights[h, k]
        for row in range(rest.shape[1]):
            above, below = rest[h, row] + shift, rest_factors[h, row] * factor - alpha
            sums[point, k, row] += weight * (above if above > 0 else below)
    return sums


@njit(nogil=True, cache=True)
def spline_values(sums: Floats, pieces: Floats, spans: Floats) -> Floats:
    steps = pieces.shape[1]
    values = np.empty_like(sums)
    for row, h in np.ndindex(sums.shape):
        position = (sums[row, h] + spans[h]) * (steps / (2 * spans[h]))
        inside = min(position, steps) if position > 0 else 0.0
        step = min(int(inside), steps - 1)
        u = inside - step
        a, b, c, d = pieces[h, step, 0], pieces[h, step, 1], pieces[h, step, 2], pieces[h, step, 3]
        values[row, h] = a + u * (b + u * (c + u * d)) + (position - inside) * (b + u * (2 * c + 3 * u * d))
    return values
