"""Cox's proportional hazards, with one regression for each cause."""

from functools import cache
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plurisk.core.cohort.intervals import has_dependent_rows
from plurisk.core.families.base import TIME_TO_EVENT
from plurisk.core.families.inference import RatioName
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.hazards.baselines import (
    BaselineError,
    Robust,
    jump_weights,
    score_spread,
)
from plurisk.core.families.regression.hazards.horizon import HazardRegression
from plurisk.core.families.regression.hazards.proportional_hazards import drift_tests
from plurisk.core.families.regression.hazards.risk_sets import Ties, causes_of
from plurisk.core.families.regression.hazards.strata import Strata
from plurisk.core.families.regression.likelihood import (
    aliased_warnings,
    maximise,
    separation_warnings,
)
from plurisk.core.families.regression.solution import ScoreSpread, Solution, Summary
from plurisk.core.families.regression.term_settings import by_position
from plurisk.core.families.regression.terms import Terms
from plurisk.core.metrics.target import Target
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, OutcomeKind


class Cox(HazardRegression):
    """Unpenalised partial likelihood. The hazard ratios are those of the event of interest."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = TIME_TO_EVENT

    family: Literal["cox"] = "cox"
    ties: Ties = "efron"
    strata: str | None = Field(
        None, description="A category whose levels each get their own baseline hazard."
    )

    @property
    def by_partial_likelihood(self) -> bool:
        return True

    def coded_columns(self) -> dict[str, str]:
        return super().coded_columns() | ({} if self.strata is None else {"/strata": self.strata})

    def _ratio_name(self, target: Target) -> RatioName:
        competing = target.follow_up is not None and (target.follow_up.cause > 1).any()
        return "cause-specific hazard ratio" if competing else "hazard ratio"

    def _solve(self, terms: Terms, inputs: Floats) -> Solution:
        cohort, follow_up = terms.cohort, terms.cohort.target.follow_up
        assert follow_up is not None
        position = None if self.strata is None else next(iter(by_position({self.strata: 0}, cohort)), None)
        strata, column = Strata.of(terms, position, inputs), np.arange(inputs.shape[1])
        null, groups = np.zeros(len(column)), terms.groups(len(column))
        sets = [strata.risk_sets(follow_up, cause, self.ties) for cause in causes_of(follow_up)]
        models = [strata.likelihood(own, inputs) for own in sets]
        maxima = [maximise(model, null, inputs, column, groups) for model in models]
        best = maxima[0]
        predictor = Linear(np.column_stack([each.parameters for each in maxima]), np.zeros(len(maxima)))
        predictor = strata.numbered(predictor)
        scores = predictor.scores(inputs)
        link = strata.link(follow_up, sets, scores)

        def summarise() -> Summary:
            exact = [best.polished(models[0]), *maxima[1:]]
            dependent = has_dependent_rows(cohort) or cohort.target.is_weighted
            robust = self.robust or dependent

            @cache
            def residuals(k: int) -> Robust | None:
                if not robust:
                    return None
                own = models[k].score_residuals(maxima[k].parameters, len(cohort))
                return Robust.of(exact[k], own, inputs, cohort)

            def spread(k: int) -> ScoreSpread:
                baselines = []
                for part, rows in zip(sets[k], strata.rows, strict=True):
                    weights = jump_weights(link, scores[rows].mean(axis=0), part.time[part.events], k == 0)
                    baselines.append(BaselineError.of(part, inputs, scores[:, k], weights))
                own = exact[k]
                return score_spread(
                    own.parameters, own.covariance, baselines, strata.indicators, residuals(k)
                )

            covariance = (residuals(0) or exact[0]).covariance
            return Summary(
                FittedParameters(best.parameters, covariance, best.free, best.penalised, intercept=False),
                lambda: [spread(k) for k in range(len(maxima))],
                robust,
                best.statistics(0, dependent, events=int((follow_up.cause == 1).sum())),
                drift_tests(models[0], exact[0], terms, follow_up),
            )

        warnings = aliased_warnings(terms, np.setdiff1d(column[~best.free], strata.columns))
        warnings += separation_warnings(terms, column[best.penalised])
        competing = np.flatnonzero(sum(other.penalised for other in maxima[1:]))
        warnings += separation_warnings(terms, competing, "a competing event")
        return Solution(predictor, link, warnings + strata.warnings(follow_up), summarise)
