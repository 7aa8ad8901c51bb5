"""Support vector machines with a Gaussian kernel, and calibrated probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import FitError
from plurisk.core.families.base import Family, Fit, SearchSpace, contained, powers_of_two
from plurisk.core.families.inner_folds import inner_folds
from plurisk.core.families.regression.ridge import logistic_path
from plurisk.core.families.response import Response
from plurisk.core.limits import Limit, Limits
from plurisk.core.matrix import Cohort
from plurisk.core.models.links import Calibrated, Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.kernel import Kernel, gaussian
from plurisk.core.values import Bools, Device, Floats, Notice

_COSTS = (0.25, 1.0, 4.0, 16.0, 64.0)
# Up to here the whole kernel matrix takes 290 MB, and BLAS makes it ten times faster than libsvm does.
_GRAM_ROWS = 6_000
_STEPS_PER_ROW = 200
# A machine that learned nothing still scores each fold a little differently. This keeps that from counting.
_CALIBRATION_PENALTY = 0.01


class SupportVectorMachine(Family):
    """One machine for each class against the rest, or support vector regression for a number."""

    search_space: ClassVar[SearchSpace] = {"cost": powers_of_two(-10, 10), "gamma": powers_of_two(-10, 10)}

    family: Literal["svm"] = "svm"
    cost: float | None = Field(None, ge=1e-6, le=1e6, description="By default, cross-validated.")
    gamma: float | None = Field(None, ge=1e-9, le=1e6, description="By default 1 / (4 × inputs).")
    epsilon: float = Field(0.1, ge=0, le=1, description="For a number: the error that is free, in SDs.")

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        limits.enforce(Limit.SVM_ROWS, len(design.rows), "rows for an SVM", "/family")

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        encoder, whole = self.encoder(cohort, seed), Response.of(cohort.target, logged=False)
        known = whole.weights > 0
        inputs, response = encoder.encode(cohort.matrix[known]), whole.take(known)
        gamma = self.gamma or float(f"{0.25 / inputs.shape[1]:.4g}")
        problem = _Problem(inputs, response, gamma, self.epsilon)
        cost, link = self._tune(problem, [rows[known] for rows in inner_folds(cohort, whole, seed)])
        machines = problem.solve(np.ones(len(inputs), dtype=bool), cost)
        precomputed = problem.gram is not None

        def predict(matrix: Floats) -> Floats:
            rows = encoder.encode(matrix)
            scores = _scores(machines, gaussian(rows, inputs, gamma) if precomputed else rows)
            return link(scores * response.unit + response.shift)

        def export() -> Pipeline:
            weights = np.zeros((len(inputs), len(machines)))
            for k, machine in enumerate(machines):
                weights[machine.support_, k] = machine.dual_coef_[0] * response.unit
            bias = (
                np.concatenate([machine.intercept_ for machine in machines]) * response.unit + response.shift
            )
            # A fit without support vectors keeps one of no weight, so that no array is empty.
            support = np.flatnonzero(weights.any(axis=1)) if weights.any() else np.array([0])
            return Pipeline(encoder, Kernel(inputs[support], weights[support], bias, gamma), link)

        message = "The SVM's solver stopped before it converged. A lower cost makes its problem easier."
        stopped = any(machine.fit_status_ for machine in machines)
        warnings = [Notice(code="not_converged", message=message)] if stopped else []
        return Fit(predict, export, chosen={"cost": cost, "gamma": gamma}, warnings=warnings)

    def _tune(self, problem: "_Problem", folds: list[Bools]) -> tuple[float, Link]:
        """The cost, raised until the held-out loss turns upward, and the calibration of its scores."""
        if self.cost and problem.response.is_numeric:
            return self.cost, problem.response.link
        scored = np.any(folds, axis=0)
        if not folds or not problem.response.take(scored).has_every_class:
            raise FitError(
                "An SVM is calibrated on held-out patients, and a class has too few to hold one out."
            )
        response, tried = problem.response.take(scored), []
        for cost in [self.cost] if self.cost else _COSTS:
            scores = np.zeros(problem.response.y.shape)
            for rows in folds:
                scores[rows] = _scores(problem.solve(~rows, cost), problem.seen(rows, ~rows))
            tried.append((*_calibrate(scores[scored], response), cost))
            if len(tried) > 1 and tried[-1][0] > tried[-2][0]:
                break
        _, link, cost = min(tried, key=lambda each: each[0])
        return cost, link


@dataclass(frozen=True)
class _Problem:
    inputs: Floats
    response: Response
    gamma: float
    epsilon: float

    @cached_property
    def gram(self) -> Floats | None:
        return gaussian(self.inputs, self.inputs, self.gamma) if len(self.inputs) <= _GRAM_ROWS else None

    def seen(self, rows: Bools, trained: Bools) -> Floats:
        """These rows, as machines that were fitted to the `trained` ones read them."""
        return self.inputs[rows] if self.gram is None else self.gram[rows].compress(trained, axis=1)

    def solve(self, rows: Bools, cost: float) -> list[Any]:
        from sklearn.svm import SVC, SVR

        settings = {"C": cost, "gamma": self.gamma, "max_iter": 100_000 + _STEPS_PER_ROW * len(rows)}
        kernel = "rbf" if self.gram is None else "precomputed"
        seen, response = self.seen(rows, rows), self.response.take(rows)
        if response.is_numeric:
            machine = SVR(kernel=kernel, epsilon=self.epsilon, **settings)
            return [machine.fit(seen, response.y[:, 0], response.weights)]
        return [
            SVC(kernel=kernel, **settings).fit(seen, y, _balanced(y, response.weights)) for y in response.y.T
        ]


def _balanced(y: Floats, weights: Floats) -> Floats:
    """Both classes weigh the same in all. Otherwise the hinge loss is least for a machine that calls no one
    a case, and ranks them by accident. The calibration that follows restores the true shares.
    """
    share = weights @ y / weights.sum()
    return weights / (2 * np.where(y == 1, share, 1 - share))


def _scores(machines: list[Any], seen: Floats) -> Floats:
    return np.column_stack([getattr(each, "decision_function", each.predict)(seen) for each in machines])


def _calibrate(scores: Floats, response: Response) -> tuple[float, Link]:
    """The loss of out-of-fold scores once they are calibrated, and the link that does it."""
    if response.is_numeric:
        return response.loss(scores), response.link
    centre = scores.mean(axis=0)
    centred = scores - centre
    weights, bias = next(logistic_path(centred, response, np.array([_CALIBRATION_PENALTY]), exact=True))
    return response.loss(centred @ weights + bias), Calibrated(weights, bias - centre @ weights)
