"""How far each subgroup's figures lie from those of its column's largest."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.evaluate.appraisal import single_outcome
from plurisk.core.evaluate.estimates import metric_statistics
from plurisk.core.evaluate.results import Subgroup
from plurisk.core.evaluate.time_results import AlertGap, Gap
from plurisk.core.metrics.decisions import flagged_shares
from plurisk.core.metrics.resampling import Samples, Statistic, bootstrap, ratio, symmetric_estimate
from plurisk.core.metrics.target import Target
from plurisk.core.values import Floats, Ints

_ALERTS = ("alert_rate", "sensitivity", "specificity")


def with_gaps(
    groups: Sequence[tuple[Subgroup, Ints]],
    target: Target,
    predictions: Floats,
    patients: Ints,
    thresholds: Sequence[float],
    seed: int,
    output: int,
) -> list[Subgroup]:
    """`groups` are one column's, each with its rows. The whole cohort is resampled, which pairs them."""
    if len(groups) < 2:
        return [group for group, _ in groups]
    each = {
        str(k): _of_group(target.take(rows), predictions[rows], rows, thresholds, output)
        for k, (_, rows) in enumerate(groups)
    }
    # Censoring is estimated within each group, so the cohort's own weights are not needed.
    draws = list(bootstrap(each, Target(target.kind, target.y), patients, seed).values())
    largest = max(range(len(groups)), key=lambda k: (groups[k][0].level is not None, groups[k][0].patients))
    found = []
    for k, (group, _) in enumerate(groups):
        gaps = map(symmetric_estimate, draws[k] - draws[largest])
        gap = Gap(
            reference=groups[largest][0].level,
            metrics={name: next(gaps) for name in group.metrics},
            thresholds=[AlertGap(threshold=t, **{name: next(gaps) for name in _ALERTS}) for t in thresholds],
        )
        found.append(group if k == largest else group.model_copy(update={"gap": gap}))
    return found


def _of_group(
    target: Target, predictions: Floats, rows: Ints, thresholds: Sequence[float], output: int
) -> Statistic:
    """The metrics, and then the `_ALERTS` at each threshold."""
    metrics = metric_statistics(target, predictions)
    flagged = flagged_shares(*single_outcome(target, predictions, output), thresholds)

    def figures(everyone: Samples) -> Floats:
        samples = Samples.of(target, everyone.counts[rows].T)
        if target.follow_up is not None:  # follow-up may run out before the horizon
            samples.weights[:, samples.weights.sum(axis=0) < samples.counts.sum(axis=0) - 0.5] = 0
        with np.errstate(invalid="ignore", divide="ignore"):
            values = [statistic(samples) for statistic in metrics.values()]
            if thresholds:
                true, false, alerts = flagged(samples)
                for i in range(1, len(true)):
                    values += [alerts[i], ratio(true[i], true[0]), 1 - ratio(false[i], false[0])]
        return np.array(values)

    return figures
