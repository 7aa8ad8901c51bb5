"""Cox's model with a network for the log hazard ratio (Faraggi and Simon 1995)."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from plurisk.core.families.base import TIME_TO_EVENT
from plurisk.core.families.networks.gradient import Layered
from plurisk.core.families.networks.losses import Loss, PartialLikelihood
from plurisk.core.families.regression.hazards.risk_sets import RiskSets, Ties, causes_of, incidence_link
from plurisk.core.families.response import Response
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import FollowUp
from plurisk.core.models.links import Link, Sigmoid
from plurisk.core.values import Bools, Floats, OutcomeKind


class NeuralCox(Layered):
    """One output for each cause, on shared hidden layers, trained over full risk sets."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = TIME_TO_EVENT

    family: Literal["neural_cox"] = "neural_cox"
    ties: Ties = "efron"

    @property
    def by_partial_likelihood(self) -> bool:
        return True

    def _arranged(self, cohort: Cohort) -> Cohort:
        return _in_canonical_order(cohort)

    def _response(self, cohort: Cohort) -> Response:
        """Only for holding out rows: each side needs an event of interest, at any time."""
        happened = _follow_up(cohort).cause[:, None] == 1
        return Response(happened.astype(np.float64), np.ones(len(cohort)), Sigmoid())

    def _can_hold_out(self, response: Response, rows: Bools) -> bool:
        return bool(response.y[rows].any() and response.y[~rows].any())

    def _start(self, cohort: Cohort, response: Response) -> Floats:
        return np.zeros(len(causes_of(_follow_up(cohort))))

    def _loss(self, cohort: Cohort, response: Response, runs: Bools) -> Loss:
        return PartialLikelihood.of([self._risk_sets(cohort, rows) for rows in runs], runs)

    def _link(self, cohort: Cohort, response: Response, scores: Callable[[Floats], Floats]) -> Link:
        return incidence_link(_follow_up(cohort), self._risk_sets(cohort, slice(None)), scores(cohort.matrix))

    def _risk_sets(self, cohort: Cohort, rows: Bools | slice) -> list[RiskSets]:
        follow_up = _follow_up(cohort)
        return [RiskSets.of(follow_up.take(rows), cause, self.ties) for cause in causes_of(follow_up)]


def _follow_up(cohort: Cohort) -> FollowUp:
    assert cohort.target.follow_up is not None
    return cohort.target.follow_up


def _in_canonical_order(cohort: Cohort) -> Cohort:
    """Sorted by content, so that not even the patients held out for early stopping depend on row order."""
    follow_up = _follow_up(cohort)
    ordered = cohort.take(np.lexsort((*cohort.matrix.T, follow_up.cause, follow_up.time)))
    _, first_row, patient = np.unique(ordered.patients, return_index=True, return_inverse=True)
    return replace(ordered, patients=first_row[patient], derived=cohort.once("canonical", dict))
