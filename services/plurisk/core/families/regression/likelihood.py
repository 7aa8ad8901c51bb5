"""Maximum likelihood by Newton's method, for data in which the maximum may not be unique or finite."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy

from plurisk.core.errors import FitError, quoted
from plurisk.core.families.inference import FitStatistics
from plurisk.core.families.regression.estimates import chi_squared
from plurisk.core.families.regression.terms import Terms
from plurisk.core.matrix import Cohort
from plurisk.core.values import Bools, Floats, Ints, Notice, finite

# The log-likelihood at some parameters, its gradient, and the information: minus its Hessian.
Derivatives = tuple[float, Floats, Floats]
Likelihood = Callable[[Floats], Derivatives]

PRIOR_SD = 2.5
_ITERATIONS = 60
_ROUNDS = 5
_FEW_PATIENTS, _COLLAPSED = 8, 0.5


@dataclass(frozen=True)
class Maximum:
    """Parameters that aren't `free` are aliased, and stay 0. `covariance` allows for any penalty."""

    parameters: Floats
    information: Floats
    covariance: Floats
    free: Bools
    penalised: Bools
    log_likelihood: float
    null_log_likelihood: float
    precision: Floats | float = 0

    @property
    def separated(self) -> bool:
        return bool(self.penalised.any())

    def polished(self, likelihood: Likelihood) -> Self:
        """With the information at the very maximum. A climb knows only that from before its last step."""
        information = likelihood(self.parameters)[2]
        covariance = _covariance(information, self.precision, self.free)
        return replace(self, information=information, covariance=covariance)

    def statistics(self, intercepts: int, dependent: bool, **more: Any) -> FitStatistics:
        """A `dependent` likelihood, with weights or repeated patients, or a penalised one, tests nothing."""
        count, valid = int(self.free.sum()), not dependent and not self.separated
        return fit_statistics(self.log_likelihood, self.null_log_likelihood, count, intercepts, valid, **more)


def fit_statistics(
    value: float, null: float, count: int, intercepts: int, valid: bool, *, variances: int = 0, **more: Any
) -> FitStatistics:
    """From the log-likelihoods of a fit with `count` parameters, and of its `intercepts` alone."""
    return FitStatistics(
        parameters=count,
        log_likelihood=finite(value),
        null_log_likelihood=finite(null),
        aic=finite(2 * (count + variances - value)) if valid else None,
        likelihood_ratio_test=chi_squared(2 * (value - null), count - intercepts) if valid else None,
        **more,
    )


def maximise(likelihood: Likelihood, null: Floats, inputs: Floats, column: Ints, groups: Ints) -> Maximum:
    """Climb from the `null` model. Parameter i weighs `inputs[:, column[i]]`, or at -1 is an intercept.

    Where the likelihood rises without end, the group of inputs that runs off fastest gets a normal prior,
    on the scale of Gelman et al. (2008): a switch from 0 to 1, or two standard deviations of a number.
    """
    start = likelihood(null)
    free = independent(start[2])
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    span, group = np.append(high - low, 0)[column], np.append(groups, -1)[column]
    penalised, unit = np.zeros(len(null), dtype=bool), np.zeros(len(null))
    for attempt in range(1, _ROUNDS + 2):
        precision = penalised * np.square(unit / PRIOR_SD)
        parameters, (value, _, information), runaway = _climb(likelihood, null, start, free, precision, span)
        if runaway is None:
            covariance = _covariance(information, precision, free)
            return Maximum(
                parameters, information, covariance, free, penalised & free, value, start[0], precision
            )
        two_valued = ((inputs == low) | (inputs == high)).all(axis=0)
        unit = np.append(np.where(two_valued, high - low, 2 * inputs.std(axis=0)), 0)[column]
        speed = np.abs(runaway) * unit * ~penalised
        fastest = speed >= (speed.max() / 2 if attempt < _ROUNDS else 0)
        penalised |= np.isin(group, group[fastest]) & (column >= 0)
    raise FitError("The likelihood has no maximum that can be found. Look for extreme values, or use ridge.")


def _covariance(information: Floats, precision: Floats | float, free: Bools) -> Floats:
    covariance, block = np.zeros_like(information), np.ix_(free, free)
    covariance[block] = np.linalg.inv((information + precision * np.eye(len(free)))[block])
    return covariance


def independent(gram: Floats) -> Bools:
    """The columns that earlier ones don't determine, by a Cholesky factorisation that skips the others."""
    factor = np.zeros_like(gram)
    floor = 1e-11 * gram.diagonal().max()
    for j in range(len(gram)):
        rest = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > max(floor, 1e-11):
            factor[j:, j] = rest / np.sqrt(rest[0])
    return factor.diagonal() > 0


def _climb(
    likelihood: Likelihood, parameters: Floats, at: Derivatives, free: Bools, precision: Floats, span: Floats
) -> tuple[Floats, Derivatives, Floats | None]:
    """The last parameters and derivatives, and if there is no maximum, the direction of escape.

    On the way to infinity the gain vanishes while each step still moves some patient's score by about 1.
    """
    step, flat = np.zeros(len(parameters)), 0
    for _ in range(_ITERATIONS):
        gradient = at[1] - precision * parameters
        try:
            step[free] = scipy.linalg.cho_solve(
                scipy.linalg.cho_factor((at[2] + np.diag(precision))[np.ix_(free, free)]), gradient[free]
            )
        except (np.linalg.LinAlgError, ValueError):
            break
        gain, movement = step @ gradient, np.abs(step * span).max()
        flat += int(gain < 1e-8)
        if gain < 1e-10 and movement < 1e-3:
            return parameters + step, at, None
        if flat > 3:
            return parameters, at, step if movement > 1e-2 else None
        height = at[0] - precision @ np.square(parameters) / 2
        for share in 0.5 ** np.arange(30):
            trial = parameters + share * step
            there = likelihood(trial)
            if there[0] - precision @ np.square(trial) / 2 >= height - 1e-12 * (1 + abs(height)):
                parameters, at = trial, there
                break
        else:
            break
    return parameters, at, step


def sandwich(covariance: Floats, scores: Floats, patients: Ints) -> Floats:
    """The robust covariance, from each row's contribution to the gradient, summed within patients."""
    _, patient = np.unique(patients, return_inverse=True)
    summed = np.zeros((patient.max() + 1, scores.shape[1]))
    np.add.at(summed, patient, scores)
    influence = summed @ covariance
    return influence.T @ influence


def sandwich_shortfall(
    robust: Floats, model: Floats, design: Floats, cohort: Cohort, separated: bool
) -> Floats:
    """What to add to the `robust` covariance where it has collapsed. On ordinary data, nothing.

    A sandwich reads each error from the residuals. Those vanish under separation, and where a fit passes
    through the few patients who inform it. In such a direction the `model`'s variance stands, raised by as
    much as repeated rows raise any other, and as those patients outweigh the rest. `design` (rows, terms)
    holds the terms of each class's equation.
    """
    spreads, axes = np.linalg.eigh(np.nan_to_num(model))
    kept = spreads > 1e-14 * spreads[-1]
    if not kept.any() or not np.isfinite(robust).all():
        return np.zeros_like(model)
    root, whitening = axes[:, kept] * np.sqrt(spreads[kept]), axes[:, kept] / np.sqrt(spreads[kept])
    ratios, turns = np.linalg.eigh(whitening.T @ robust @ whitening)
    patient, counts = np.unique(cohort.patients, return_inverse=True)[1], cohort.target.counts
    count, directions = patient.max() + 1, root @ turns

    def moves(direction: Floats) -> Floats:
        return counts * np.square(design @ direction.reshape(-1, design.shape[1]).T).sum(axis=1)

    def rests_on_few(direction: Floats) -> bool:
        shares = np.bincount(patient, moves(direction))
        return bool(shares.sum() ** 2 < min(_FEW_PATIENTS, count / 6) * (shares @ shares))

    collapsed = [
        k
        for k in np.flatnonzero(ratios < (1 if separated else _COLLAPSED))
        if separated or rests_on_few(directions[:, k])
    ]
    heavier = [np.average(counts, weights=moves(directions[:, k])) for k in collapsed]
    floor = np.clip(ratios[-1], 1, len(patient) / count)
    floor *= np.maximum(np.divide(heavier, np.average(counts, weights=counts)), 1)
    return directions[:, collapsed] * (floor - ratios[collapsed]) @ directions[:, collapsed].T


def aliased_warnings(terms: Terms, inputs: Ints) -> list[Notice]:
    names = [terms.term(j) for j in np.unique(inputs).tolist()]
    message = f"Left out of the fit, as constant or determined by earlier columns: {quoted(names)}."
    return [Notice(code="aliased_column", message=message, columns=terms.columns(inputs))] if names else []


def separation_warnings(terms: Terms, inputs: Ints, outcome: str = "the outcome") -> list[Notice]:
    names = dict.fromkeys(map(terms.name, inputs.tolist()))
    message = (
        f"For some rows, {outcome} follows perfectly from {quoted(names)}, so the estimates would be "
        f"infinite. They are penalised by a normal prior with a standard deviation of {PRIOR_SD}, and have "
        "no p-values. Check for a leak of the outcome, or merge rare levels."
    )
    return [Notice(code="separation", message=message, columns=terms.columns(inputs))] if names else []
