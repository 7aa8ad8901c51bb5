"""Cox's proportional hazards, with one regression for each cause."""

from typing import ClassVar, Literal

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.families.base import TIME_TO_EVENT, Fit
from plurisk.core.families.containment import contained
from plurisk.core.families.export import linear_fit
from plurisk.core.families.inference import FeatureTest, Inference, ProportionalHazards
from plurisk.core.families.regression.likelihood import (
    Maximum,
    aliased_warnings,
    independent,
    maximise,
    sandwich,
    separation_warnings,
)
from plurisk.core.families.regression.risk_sets import (
    PartialLikelihood,
    RiskSets,
    Ties,
    causes_of,
    incidence_link,
)
from plurisk.core.families.regression.terms import Equation, Terms, chi_squared
from plurisk.core.families.regression.unpenalised import Regression, repeats_patients
from plurisk.core.metrics.target import FollowUp, OutcomeKind
from plurisk.core.models.predictors.linear import Linear
from plurisk.core.values import Device, Floats, Ints


class Cox(Regression):
    """Unpenalised partial likelihood. The hazard ratios are those of the event of interest."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = TIME_TO_EVENT

    family: Literal["cox"] = "cox"
    ties: Ties = "efron"

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        follow_up = cohort.target.follow_up
        assert follow_up is not None
        terms, inputs = self._prepare(cohort, seed)
        column = np.arange(inputs.shape[1])
        null, groups = np.zeros(len(column)), terms.groups(len(column))
        sets = [RiskSets.of(follow_up, cause, self.ties) for cause in causes_of(follow_up)]
        models = [PartialLikelihood(own, inputs.take(own.order, axis=0)) for own in sets]
        maxima = [maximise(model, null, inputs, column, groups) for model in models]
        model, best = models[0], maxima[0]

        @contained()
        def infer() -> Inference:
            repeated, covariance = repeats_patients(cohort), best.covariance
            if self.robust or repeated:
                scores = model.score_residuals(best.parameters)
                covariance = sandwich(covariance, scores, cohort.patients[model.sets.order])
            return terms.inference(
                [Equation(best.parameters, covariance, best.free, best.penalised)],
                standard_errors="robust" if self.robust or repeated else "model",
                fit_statistics=best.statistics(0, repeated, events=len(model.sets.events)),
                proportional_hazards=_proportional_hazards(model, best, terms, follow_up),
            )

        warnings = aliased_warnings(terms, column[~best.free])
        warnings += separation_warnings(terms, column[best.penalised])
        competing = np.flatnonzero(sum(other.penalised for other in maxima[1:]))
        warnings += separation_warnings(terms, competing, "a competing event")
        predictor = Linear(np.column_stack([each.parameters for each in maxima]), np.zeros(len(maxima)))
        link = incidence_link(follow_up, sets, predictor.scores(inputs))
        return linear_fit(terms.encoder, predictor, link, infer=infer, warnings=warnings)


def _proportional_hazards(
    model: PartialLikelihood, best: Maximum, terms: Terms, follow_up: FollowUp
) -> ProportionalHazards:
    """The score test of Grambsch and Therneau (1994) on the Kaplan-Meier time scale, as R's cox.zph.

    A penalised coefficient is held at its estimate, and isn't tested.
    """
    tested = np.flatnonzero(best.free & ~best.penalised)
    block = np.ix_(tested, tested)
    gradient, mixed, squared = model.drift(best.parameters, _kaplan_meier_clock(model.sets, follow_up))
    variance = squared[block] - mixed[block] @ np.linalg.solve(best.information[block], mixed[block])

    def test(among: Ints) -> dict[str, float | None]:
        if len(among):
            among = among[independent(variance[np.ix_(among, among)])]
        own = gradient[tested[among]]
        statistic = float(own @ np.linalg.solve(variance[np.ix_(among, among)], own))
        return dict(chi_squared(statistic, len(among)))

    groups = terms.groups(len(best.free))[tested]
    parts = [] if terms.encoder.reduction else [np.flatnonzero(groups == g) for g in np.unique(groups)]
    features = [FeatureTest(feature=terms.name(tested[part[0]]), **test(part)) for part in parts]
    return ProportionalHazards(overall=test(np.arange(len(tested))), features=features)


def _kaplan_meier_clock(sets: RiskSets, follow_up: FollowUp) -> Floats:
    """For each event, one minus the Kaplan-Meier estimate just before it."""
    times, tie, deaths = np.unique(sets.time[sets.events], return_inverse=True, return_counts=True)
    at_risk = len(follow_up.time) - np.searchsorted(np.sort(follow_up.time), times)
    return 1 - np.append(1, np.cumprod(1 - deaths / at_risk))[tie]
