"""What ridge and lasso have in common: a path of penalties, and cross-validation to choose among them."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.errors import FitError
from plurisk.core.families.base import Family, Fit
from plurisk.core.families.containment import contained
from plurisk.core.families.export import linear_fit
from plurisk.core.families.inference import Inference
from plurisk.core.families.inner_folds import inner_folds
from plurisk.core.families.ranges import SearchSpace, powers_of_two
from plurisk.core.families.regression.terms import Equation, Terms
from plurisk.core.families.response import Response
from plurisk.core.models.predictors.linear import Linear
from plurisk.core.values import Device, Floats

_PATIENCE = 3


class Penalised(Family):
    """Minimises the summed negative log-likelihood plus a penalty on the standardised weights."""

    search_space: ClassVar[SearchSpace] = {"penalty": powers_of_two(-10, 10)}

    penalty: float | None = Field(None, ge=1e-6, le=1e12, description="By default, cross-validated.")

    @abstractmethod
    def _candidates(self, inputs: Floats, response: Response) -> Floats:
        """Falling penalties, from one that leaves about nothing to one that takes about nothing away."""

    @abstractmethod
    def _path(
        self, inputs: Floats, response: Response, penalties: Floats, *, exact: bool
    ) -> Iterator[Linear]:
        """The fit at each penalty in turn. Unless `exact`, it need only be good enough to compare."""

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        encoder, response = self.encoder(cohort, seed), Response.of(cohort.target)
        inputs = encoder.encode(cohort.matrix)
        penalty = self.penalty or self._cross_validate(cohort, inputs, response, seed)
        known = response.weights > 0
        fitted = next(self._path(inputs[known], response.take(known), np.array([penalty]), exact=True))
        predictor = Linear(fitted.weights * response.unit, fitted.bias * response.unit + response.shift)

        def infer() -> Inference:
            table = np.vstack([predictor.bias, predictor.weights]).T
            contrasts = table if len(table) == 1 else table[1:] - table[0]
            return Terms(cohort, encoder).inference([Equation(parameters) for parameters in contrasts])

        return linear_fit(encoder, predictor, response.link, infer=infer, chosen={"penalty": penalty})

    def _cross_validate(self, cohort: Cohort, inputs: Floats, response: Response, seed: int) -> float:
        """All folds go down the path together, and stop once the held-out loss has turned upward."""
        folds = inner_folds(cohort, response, seed)
        if not folds:
            raise FitError("There are too few patients to choose a penalty by cross-validation. Set penalty.")
        penalties = self._candidates(inputs, response)
        trained = [~rows & (response.weights > 0) for rows in folds]
        # The loss is a sum, so the same shrinkage takes a penalty in proportion to the rows.
        paths = [
            self._path(inputs[rows], response.take(rows), penalties * (1 - held.mean()), exact=False)
            for rows, held in zip(trained, folds, strict=True)
        ]
        held_out = [(inputs[rows], response.take(rows)) for rows in folds]
        losses: list[float] = []
        for fits in zip(*paths, strict=True):
            losses.append(sum(y.loss(fit.scores(x)) for fit, (x, y) in zip(fits, held_out, strict=True)))
            if len(losses) - np.argmin(losses) > _PATIENCE and losses[-1] > 1.005 * min(losses):
                break
        return max(float(f"{penalties[np.argmin(losses)]:.4g}"), 1e-6)
