"""Fitted parameters with their covariance, and the intervals and tests of anything linear in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from plurisk.core.families.inference import ChiSquared
from plurisk.core.values import Bools, Estimate, Floats, Ints, finite


@dataclass(frozen=True)
class Estimates:
    """`bounds` is (3, quantities): the values, and the ends of their 95% intervals."""

    bounds: Floats
    errors: Floats
    p_values: Floats
    missing_information: Floats

    def fields(self, k: int, *, tested: bool) -> dict[str, Any]:
        return {
            "estimate": Estimate.of(*self.bounds[:, k]),
            "std_error": finite(self.errors[k]),
            "p_value": finite(self.p_values[k]) if tested else None,
            "missing_information": finite(self.missing_information[k]),
        }

    def ratio(self, k: int) -> Estimate:
        with np.errstate(over="ignore"):
            return Estimate.of(*np.exp(self.bounds[:, k]))


@dataclass(frozen=True)
class Pooling:
    """Of the covariance, the part that comes from imputing: (1 + 1/m) B in Rubin's rules.

    `complete` is the degrees of freedom that there would be if nothing were missing.
    """

    between: Floats
    imputations: int
    complete: float

    def degrees_of_freedom(self, share: Floats | float) -> Floats:
        """By Barnard and Rubin (1999), for a quantity that owes this share of its variance to imputing."""
        observed = (self.complete + 1) / (self.complete + 3) * self.complete * (1 - share)
        return 1 / (np.square(share) / (self.imputations - 1) + 1 / observed)


@dataclass(frozen=True)
class FittedParameters:
    """A score's parameters on the standardised inputs, led by the `intercept` if there is one.

    Those not `free` were left out. With `degrees_of_freedom`, intervals are Student's and not normal.
    """

    parameters: Floats
    covariance: Floats | None = None
    free: Bools | None = None
    penalised: Bools | None = None
    degrees_of_freedom: float = np.inf
    intercept: bool = True
    pooling: Pooling | None = None

    @property
    def free_weights(self) -> Bools:
        return (np.ones(len(self.parameters), bool) if self.free is None else self.free)[self.intercept :]

    @property
    def penalised_weights(self) -> Bools:
        marks = np.zeros(len(self.parameters), bool) if self.penalised is None else self.penalised
        return marks[self.intercept :]

    @property
    def usual_degrees_of_freedom(self) -> float:
        """With multiple imputation, those of a parameter that lost the mean share of its information."""
        if self.pooling is None or self.covariance is None:
            return self.degrees_of_freedom
        total = self.covariance.diagonal()
        share = self.pooling.between.diagonal()[total > 0] / total[total > 0]
        return float(self.pooling.degrees_of_freedom(share.mean()))

    def split(self, count: int) -> list["FittedParameters"]:
        """Into the equations of `count` classes, whose parameters follow one another."""

        def part(own: Ints) -> FittedParameters:
            block = np.ix_(own, own)
            return replace(
                self,
                parameters=self.parameters[own],
                covariance=None if self.covariance is None else self.covariance[block],
                free=None if self.free is None else self.free[own],
                penalised=None if self.penalised is None else self.penalised[own],
                pooling=self.pooling and replace(self.pooling, between=self.pooling.between[block]),
            )

        return [self] if count == 1 else list(map(part, np.arange(len(self.parameters)).reshape(count, -1)))

    def estimates(self, linear: Callable[[Floats], Floats]) -> Estimates:
        """Of the quantities that `linear` makes from each column of parameters."""

        def variances(covariance: Floats) -> Floats:
            return linear(linear(covariance).T).diagonal().clip(0)

        values = linear(self.parameters[:, None])[:, 0]
        unknown = np.full(len(values), np.nan)
        errors = unknown if self.covariance is None else np.sqrt(variances(self.covariance))
        freedom: Floats | float = self.degrees_of_freedom
        information = unknown
        with np.errstate(all="ignore"):
            if self.pooling:
                share = variances(self.pooling.between) / np.square(errors)
                freedom = self.pooling.degrees_of_freedom(share)
                information = share + (1 - share) * 2 / (freedom + 3)
            margin = scipy.special.stdtrit(freedom, 0.975) * errors
            p_values = 2 * scipy.special.stdtr(freedom, -np.abs(values / errors))
        return Estimates(np.array([values, values - margin, values + margin]), errors, p_values, information)

    def test(self, among: Ints) -> ChiSquared:
        """Wald's test that these parameters are all 0. With a penalised one among them, there is none."""
        assert self.covariance is not None
        among = among if self.free is None else among[self.free[among]]
        block, count = np.ix_(among, among), len(among)
        untested = ChiSquared(statistic=None, degrees_of_freedom=count, p_value=None)
        if not count or (self.penalised is not None and self.penalised[among].any()):
            return untested
        spreads, axes = np.linalg.eigh(np.nan_to_num(self.covariance[block]))
        # A sandwich from fewer patients than parameters has no inverse.
        if spreads[0] <= 1e-14 * spreads[-1]:
            return untested
        whitening, freedom = axes / np.sqrt(spreads), self.degrees_of_freedom
        if self.pooling:
            share = np.trace(whitening.T @ self.pooling.between[block] @ whitening) / count
            freedom = float(self.pooling.degrees_of_freedom(share))
        return chi_squared(float(np.square(self.parameters[among] @ whitening).sum()), count, freedom)


def chi_squared(statistic: float, degrees_of_freedom: int, residual: float = np.inf) -> ChiSquared:
    """With finite `residual` degrees of freedom, the p-value is that of F."""
    statistic, p_value = max(statistic, 0), None
    if degrees_of_freedom and np.isfinite(residual):
        p_value = finite(scipy.special.fdtrc(degrees_of_freedom, residual, statistic / degrees_of_freedom))
    elif degrees_of_freedom:
        p_value = finite(scipy.special.chdtrc(degrees_of_freedom, statistic))
    return ChiSquared(statistic=finite(statistic), degrees_of_freedom=degrees_of_freedom, p_value=p_value)
