"""How a model does within groups of patients."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pydantic import Field

from plurisk.core.cohort.classes import limiting_count
from plurisk.core.errors import InputError
from plurisk.core.evaluate.appraisal import count, observed_by_bin, observed_estimate, single_outcome
from plurisk.core.evaluate.estimates import metric_estimates, metric_statistics
from plurisk.core.evaluate.results import Subgroup
from plurisk.core.metrics.decisions import at_thresholds, flagged_shares
from plurisk.core.metrics.resampling import bootstrap
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Table, label
from plurisk.core.values import Floats, Ints, Spec

SMALL_SUBGROUP = 30
MAX_SUBGROUP_LEVELS = 50

_MOST_CODES = 10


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
        predicted=predicted.mean(),
        thresholds=at_thresholds(draws.pop("flagged"), thresholds, counted.patients) if thresholds else [],
        metrics=metric_estimates(draws, target, patients),
    )
