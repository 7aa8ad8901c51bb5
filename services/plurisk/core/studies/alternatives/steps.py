"""What each step of the ladder gives up against the consensus, on the same patients and folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.evaluate.appraisal import single_outcome
from plurisk.core.evaluate.cost_results import Margin
from plurisk.core.evaluate.costs import Reference, row_losses
from plurisk.core.metrics.decisions import flagged_shares, net_benefit_draws
from plurisk.core.metrics.paired import paired_loss
from plurisk.core.metrics.resampling import bootstrap, symmetric_estimate
from plurisk.core.studies.alternatives.folds import FoldRung
from plurisk.core.studies.alternatives.ladder import Rung
from plurisk.core.studies.results import Performance, Step
from plurisk.core.values import Estimate, Floats

# As shares of the consensus's gain: the most that a swap may be found to lose, and its interval to reach.
STAND_IN_LOSS, STAND_IN_REACH = 0.02, 0.1


@dataclass(frozen=True)
class Yardstick:
    """`consensus` is its out-of-fold predictions, and `output` the class that the threshold is for."""

    prepared: PreparedCohort
    consensus: Floats
    threshold: float | None
    output: int
    share: float

    @cached_property
    def margin(self) -> Margin:
        return self._reference.margin(self.share)

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self.prepared, self.consensus, self.output)

    def net_benefit(self, predictions: Floats) -> Estimate | None:
        cohort = self.prepared.cohort
        if self.threshold is None or cohort.target.kind == "continuous":
            return None
        flagged = flagged_shares(*single_outcome(cohort.target, predictions, self.output), [self.threshold])
        draws = bootstrap({"flagged": flagged}, cohort.target, cohort.patients, self.prepared.question.seed)
        return symmetric_estimate(net_benefit_draws(draws["flagged"], [self.threshold])[0])

    def step(
        self, own: Performance, predictions: Floats, rung: Rung, folds: Sequence[FoldRung], cost: float | None
    ) -> Step:
        """`rung.features` are in the order of the model's."""
        cohort, margin = self.prepared.cohort, self.margin
        names = [feature.name for feature in cohort.features]
        added = np.empty((1 + len(rung.swaps), len(cohort)))
        added[0] = row_losses(cohort.target, predictions) - self._reference.losses
        for fold, part in enumerate(folds):
            added[1:, self.prepared.held_out(fold)] = part.swap_losses
        loss, *swapped = (paired_loss(one, cohort.target, cohort.patients).estimate for one in added)
        stand_ins: dict[str, list[str]] = {}
        for (out, into), lost in zip(rung.swaps, swapped, strict=True):
            if _at_most(lost.value, STAND_IN_LOSS * margin.gain) and _at_most(
                lost.high, STAND_IN_REACH * margin.gain
            ):
                stand_ins.setdefault(names[out], []).append(names[into])
        counts = Counter(j for part in folds for j in sorted(set(part.pipeline.encoder.source.tolist())))
        return Step(
            **dict(own),
            form=rung.form,
            features=[names[j] for j in rung.features],
            cost=cost,
            loss=loss,
            as_good=margin.holds(loss),
            decisions_differ=None
            if self.threshold is None
            else self._reference.decisions_differ(predictions, self.threshold),
            chosen={names[j]: counts[j] / len(folds) for j in (*rung.features, *dict(counts.most_common()))},
            stand_ins=stand_ins,
        )


def _at_most(value: float | None, most: float) -> bool:
    return value is not None and most > 0 and value <= most
