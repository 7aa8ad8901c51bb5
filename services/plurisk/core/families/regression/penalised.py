"""What ridge, lasso and gam have in common: a path of penalties, and cross-validation to choose one."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import FitError, InputError
from plurisk.core.families.base import Fit, Pathwise, SearchSpace, contained, powers_of_two
from plurisk.core.families.constraints import weight_signs
from plurisk.core.families.inference import Inference, ratio_name_of
from plurisk.core.families.inner_folds import inner_folds
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.hazards.cox_response import CoxResponse
from plurisk.core.families.regression.term_settings import TermSettings
from plurisk.core.families.regression.terms import Terms
from plurisk.core.families.response import Response, linear_fit
from plurisk.core.families.shortlist import Shortlisting
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort
from plurisk.core.models.incidence import CumulativeIncidence
from plurisk.core.models.links import Link
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Device, Floats, Ints, Notice

_PATIENCE = 3
# How many times as large a weight the penalty lets a feature have, if something is expected of it.
FAVOUR = 2.0

Likelihood = Literal["horizon", "cox"]
Loss = Response | CoxResponse


class Penalised(Pathwise, Shortlisting):
    """Minimises the summed negative log-likelihood plus a penalty on the standardised weights."""

    constrainable: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {"penalty": powers_of_two(-10, 10)}

    penalty: float | None = Field(None, ge=1e-6, le=1e12, description="By default, cross-validated.")
    likelihood: Likelihood = Field(
        "horizon",
        description="For a time to event: logistic at the horizon, or Cox's, which gives survival curves.",
    )

    @abstractmethod
    def _candidates(self, inputs: Floats, response: Loss) -> Floats:
        """Falling penalties, from one that leaves about nothing to one that takes about nothing away."""

    @abstractmethod
    def _path(
        self, inputs: Floats, response: Loss, penalties: Floats, signs: Ints, *, exact: bool
    ) -> Iterator[Linear]:
        """The fit at each penalty in turn. Unless `exact`, it need only be good enough to compare.

        The first score's weights keep their inputs' `signs`, where those aren't 0.
        """

    @property
    def by_partial_likelihood(self) -> bool:
        return self.likelihood == "cox"

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        if self.likelihood == "cox" and design.target.follow_up is None:
            raise InputError("Cox's likelihood needs a time_to_event outcome.", "/likelihood")

    @contained()
    def fit_path(self, path: Sequence[Self], cohort: Cohort, seed: int, device: Device) -> list[Fit]:
        cohort = self.shortlisted(cohort)
        encoder, response = self.encoder(cohort, seed), self._response(cohort)
        encoder = self._favouring(encoder, cohort.constrained) if cohort.constrained else encoder
        inputs, known = encoder.encode(cohort.matrix), response.counted
        signs = np.zeros(inputs.shape[1], dtype=np.int64) if self.reduce else weight_signs(cohort, encoder)
        penalties = [
            one.penalty or self._cross_validate(cohort, inputs, response, signs, seed) for one in path
        ]
        fits = self._path(
            inputs[known], response.take(known), np.array(penalties), signs, exact=len(path) == 1
        )
        return [
            self._finished(
                cohort,
                encoder,
                Linear(fit.weights * response.unit, fit.bias * response.unit + response.shift),
                response.link_for(fit.scores(inputs)),
                penalty,
            )
            for fit, penalty in zip(fits, penalties, strict=True)
        ]

    def _favouring(self, encoder: Encoder, named: Sequence[int]) -> Encoder:
        """A feature that an expert names is likely to matter, and its sign already holds it in check."""
        return replace(encoder, scale=encoder.scale / np.where(np.isin(encoder.source, named), FAVOUR, 1))

    def _response(self, cohort: Cohort) -> Loss:
        follow_up = cohort.target.follow_up
        return (
            CoxResponse.of(follow_up)
            if follow_up and self.likelihood == "cox"
            else Response.of(cohort.target)
        )

    def _finished(
        self, cohort: Cohort, encoder: Encoder, predictor: Linear, link: Link, penalty: float
    ) -> Fit:
        def infer() -> Inference:
            terms, table = Terms(cohort, encoder), np.vstack([predictor.bias, predictor.weights]).T
            if isinstance(link, CumulativeIncidence):
                name = "cause-specific hazard ratio" if len(table) > 1 else "hazard ratio"
                return terms.inference([FittedParameters(table[0, 1:], intercept=False)], ratio_name=name)
            contrasts = table if len(table) == 1 else table[1:] - table[0]
            odds = ratio_name_of(cohort.target)
            return terms.inference(
                [FittedParameters(parameters) for parameters in contrasts], ratio_name=odds
            )

        warnings: list[Notice] = self.term_warnings(cohort, encoder) if isinstance(self, TermSettings) else []
        return linear_fit(
            encoder, predictor, link, infer=infer, chosen={"penalty": penalty}, warnings=warnings
        )

    def _cross_validate(
        self, cohort: Cohort, inputs: Floats, response: Loss, signs: Ints, seed: int
    ) -> float:
        """All folds go down the path together, and stop once the held-out loss has turned upward."""
        folds = inner_folds(cohort, response, seed)
        if not folds:
            raise FitError("There are too few patients to choose a penalty by cross-validation. Set penalty.")
        penalties = self._candidates(inputs, response)
        trained = [~rows & response.counted for rows in folds]
        # The loss is a sum, so the same shrinkage takes a penalty in proportion to the rows.
        paths = [
            self._path(inputs[rows], response.take(rows), penalties * (1 - held.mean()), signs, exact=False)
            for rows, held in zip(trained, folds, strict=True)
        ]
        held_out = [(inputs[rows], response.take(rows)) for rows in folds]
        losses: list[float] = []
        for fits in zip(*paths, strict=True):
            losses.append(sum(y.loss(fit.scores(x)) for fit, (x, y) in zip(fits, held_out, strict=True)))
            if len(losses) - np.argmin(losses) > _PATIENCE and losses[-1] > 1.005 * min(losses):
                break
        return max(float(f"{penalties[np.argmin(losses)]:.4g}"), 1e-6)
