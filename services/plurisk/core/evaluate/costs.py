"""Setting other predictions against a reference's, for the same patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.evaluate.appraisal import average_prediction, observed_by_bin, single_outcome
from plurisk.core.evaluate.cost_results import CalibrationChange, Margin
from plurisk.core.evaluate.groups.subgroups import MAX_SUBGROUP_LEVELS, Grouping
from plurisk.core.metrics.paired import Measured, paired_loss
from plurisk.core.metrics.resampling import Samples, Statistic, bootstrap, symmetric_estimate
from plurisk.core.metrics.scoring import proper_loss, row_terms
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.tables.table import Table
from plurisk.core.values import Floats, Ints

# The share of the reference's gain that doing without a feature, or keeping an expectation, may cost.
MARGIN = 0.1


def row_losses(target: Target, predictions: Floats) -> Floats:
    """Log loss or, for a number, squared error or deviance."""
    return row_terms(proper_loss(target), target, predictions)


@dataclass(frozen=True)
class Reference:
    """`predictions` are out of fold, and `output` is the class that thresholds and calibration are for."""

    prepared: PreparedCohort
    predictions: Floats
    output: int = 0

    @cached_property
    def losses(self) -> Floats:
        return row_losses(self.prepared.cohort.target, self.predictions)

    def margin(self, share: float) -> Margin:
        target = self.prepared.cohort.target
        average = np.tile(average_prediction(target), (len(target), 1))
        gain = Samples.whole(target).mean(row_losses(target, average) - self.losses).item()
        metric = "mean_squared_error" if (loss := proper_loss(target)) == "rmse" else loss
        return Margin(metric=metric, gain=gain, share=share, value=share * max(gain, 0))

    def cost(self, other: Floats) -> Measured:
        cohort = self.prepared.cohort
        return paired_loss(row_losses(cohort.target, other) - self.losses, cohort.target, cohort.patients)

    def decisions_differ(self, other: Floats, threshold: float | None) -> float | None:
        """Without a threshold, the decision between several classes is the likeliest."""
        both = np.array([self.predictions, other])
        if threshold is None and both.shape[2] == 1:
            return None
        own, theirs = both.argmax(axis=2) if threshold is None else both[..., self.output] >= threshold
        return float(np.average(own != theirs, weights=self.prepared.cohort.target.sampling_weights))

    def calibration_changes(
        self, other: Floats, table: Table, groupings: Sequence[Grouping]
    ) -> list[CalibrationChange]:
        question, changes = self.prepared.question, list[CalibrationChange]()
        table = question.applied_to(table)
        for column, grouping in {table.find(one.column).name: one for one in groupings}.items():
            if (own := table.find(column)).type != "numeric" and own.distinct > MAX_SUBGROUP_LEVELS:
                continue
            codes, levels = grouping.groups(table, question.categorical)
            codes = codes[self.prepared.design.rows]
            for code in np.unique(codes).tolist():
                rows, level = np.flatnonzero(codes == code), levels[code] if code >= 0 else None
                changes += filter(None, [self._change(other, rows, column, level)])
        return changes

    def _change(self, other: Floats, rows: Ints, column: str, level: str | None) -> CalibrationChange | None:
        target, patients = self.prepared.cohort.target.take(rows), self.prepared.cohort.patients[rows]
        single, before = single_outcome(target, self.predictions[rows], self.output)

        def means(samples: Samples) -> Floats:
            return np.array([before, other[rows, self.output]]) @ samples.counts / samples.counts.sum(axis=0)

        statistics: dict[str, Statistic] = {"observed": observed_by_bin(single, 0 * rows), "means": means}
        draws = bootstrap(statistics, target, patients, self.prepared.question.seed)
        (observed,), (first, second) = draws["observed"], draws["means"]
        if not np.isfinite(observed[0]):
            return None
        return CalibrationChange(
            column=column,
            level=level,
            patients=count_distinct(patients),
            observed=observed[0],
            predicted_before=first[0],
            predicted_after=second[0],
            gap_before=symmetric_estimate(observed - first),
            gap_after=symmetric_estimate(observed - second),
        )
