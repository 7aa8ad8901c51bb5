"""How a model does within groups of patients."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.errors import InputError
from plurisk.core.evaluate.appraisal import (
    count,
    metric_estimates,
    metric_statistics,
    observed_by_bin,
    observed_estimate,
    single_outcome,
)
from plurisk.core.evaluate.results import AlertGap, Subgroup, SubgroupGap
from plurisk.core.metrics.calibration import mean_prediction
from plurisk.core.metrics.decisions import at_thresholds, flagged_shares
from plurisk.core.metrics.resampling import Samples, Statistic, bootstrap, ratio, symmetric_estimate
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Table, label
from plurisk.core.values import Floats, Ints, Spec

SMALL_SUBGROUP = 30
MAX_SUBGROUP_LEVELS = 50
_MOST_CODES = 10
_ALERTS = ("alert_rate", "sensitivity", "specificity")


class Grouping(Spec):
    """A column to group by. A number with over ten values is cut at its quartiles, or else at `cuts`."""

    column: str
    cuts: list[float] | None = Field(
        None, min_length=1, max_length=MAX_SUBGROUP_LEVELS - 1, description="Each starts a new group."
    )

    def check(self, table: Table, pointer: str) -> None:
        column = table.find(self.column, pointer)
        if column.type == "numeric":
            return
        if self.cuts:
            raise InputError(f"Column '{column.name}' holds no numbers, so it can't have cuts.", pointer)
        if column.distinct > MAX_SUBGROUP_LEVELS:
            raise InputError(
                f"Column '{column.name}' has {column.distinct:,} values, and subgroups may have "
                f"{MAX_SUBGROUP_LEVELS}. Group its values first, or choose another column.",
                pointer,
            )

    def groups(self, table: Table, codes_for_levels: Sequence[str]) -> tuple[Ints, Sequence[str]]:
        """Each row's group, with -1 for missing, and the groups' names."""
        column = table.find(self.column)
        most = MAX_SUBGROUP_LEVELS if column.name in codes_for_levels else _MOST_CODES
        if column.type != "numeric" or (not self.cuts and column.distinct <= most):
            return table.codes(column.name)
        values = table.numbers(column.name)
        cuts = np.unique(self.cuts or np.nanquantile(values, [0.25, 0.5, 0.75], method="higher"))
        if not self.cuts and cuts[0] == np.nanmin(values):
            # Mostly one value, such as 0: that value is the first group.
            cuts = np.unique([values[values > cuts[0]].min(), *cuts[1:]])
        ends = [label(cut) for cut in cuts.tolist()]
        names = [f"<{ends[0]}", *(f"{low} to <{high}" for low, high in pairwise(ends)), f">={ends[-1]}"]
        return np.where(np.isnan(values), -1, np.searchsorted(cuts, values, side="right")), names


def evaluate_subgroup(
    column: str,
    level: str | None,
    target: Target,
    predictions: Floats,
    patients: Ints,
    thresholds: Sequence[float],
    seed: int,
    output: int,
) -> Subgroup:
    """The arrays hold the group's rows alone, so censoring is estimated within the group."""
    target = target.by_risk(predictions)
    single, predicted = single_outcome(target, predictions, output)
    counted = count(single, patients)
    statistics = metric_statistics(target, predictions)
    statistics["observed"] = observed_by_bin(single, np.zeros(len(target), np.int64))
    if thresholds:
        statistics["flagged"] = flagged_shares(single, predicted, thresholds)
    draws = bootstrap(statistics, target, patients, seed)
    return Subgroup(
        **dict(counted),
        column=column,
        level=level,
        small=limiting_count(target, patients) < SMALL_SUBGROUP,
        observed=observed_estimate(draws.pop("observed")[0], single, patients, np.ones(len(target), bool)),
        predicted=mean_prediction(single, predicted)(Samples.whole(single))[0],
        thresholds=at_thresholds(draws.pop("flagged"), thresholds, single.worth(counted.patients))
        if thresholds
        else [],
        metrics=metric_estimates(draws, target, patients),
    )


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
    # Censoring is estimated within each group, which also brings its own sampling weights.
    draws = list(bootstrap(each, Target(target.kind, target.y), patients, seed).values())
    largest = max(range(len(groups)), key=lambda k: (groups[k][0].level is not None, groups[k][0].patients))
    found = []
    for k, (group, _) in enumerate(groups):
        gaps = map(symmetric_estimate, draws[k] - draws[largest])
        gap = SubgroupGap(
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
    metrics = metric_statistics(target := target.by_risk(predictions), predictions)
    flagged = flagged_shares(*single_outcome(target, predictions, output), thresholds)

    def figures(everyone: Samples) -> Floats:
        samples = Samples.followed(target, everyone.counts[rows].T)
        with np.errstate(invalid="ignore", divide="ignore"):
            values = [statistic(samples) for statistic in metrics.values()]
            if thresholds:
                true, false, alerts = flagged(samples)
                for i in range(1, len(true)):
                    values += [alerts[i], ratio(true[i], true[0]), 1 - ratio(false[i], false[0])]
        return np.array(values)

    return figures
