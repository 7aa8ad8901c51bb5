"""How a sample stands for its population: by a column of weights, or by the outcome's prevalence."""

import math

import numpy as np
from pydantic import Field

from plurisk.core.cohort.results import Sampling
from plurisk.core.errors import InputError
from plurisk.core.metrics.significance import logit
from plurisk.core.metrics.target import Target
from plurisk.core.screening.corrections import as_entries
from plurisk.core.screening.names import SAYS_NO, name_words
from plurisk.core.tables.table import Table, label, match
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy, Spec
from plurisk.core.wording import percent

_WIDEST_RATIO = 1e9
# Cases are in surplus where their odds are this many times the population's.
_SURPLUS = 2


class Weighting(Spec):
    weights: str | None = Field(
        None,
        description="A column of sampling weights: how many of the population each row stands for, in any "
        "unit. A row with 0 is left out.",
    )
    prevalence: float | None = Field(
        None,
        ge=1e-6,
        le=1 - 1e-6,
        description="For a case-control sample: the population's share with the outcome, such as 0.02 for "
        "2%.",
    )

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None or self.prevalence is not None

    def inherited(self, own: "Weighting", *undo: Remedy) -> list[Notice]:
        """What there is to say where a second cohort is weighted so, unasked, for a model of its `own`."""
        notices = []
        if self.weights:
            message = f"The rows are weighted by '{self.weights}', as the model's own were."
            notices.append(Notice(code="weighted", message=message, columns=[self.weights], remedies=[*undo]))
        elif own.weights:
            message = f"The dataset has no column '{own.weights}', so its rows aren't weighted by one."
            notices.append(Notice(code="unweighted", message=message, columns=[own.weights]))
        return notices

    @property
    def surplus(self) -> str:
        return (
            "The rows have cases in surplus, so they are taken for a case-control sample with the same "
            f"prevalence, {percent(self.prevalence or 0)}."
        )

    def has_weight(self, table: Table) -> Bools:
        """Of a corrected table's rows. A second cohort need not have the column."""
        if self.weights is None or not match(self.weights, (column.name for column in table.columns)):
            return np.ones(table.row_count, dtype=bool)
        return weights_in(table, self.weights) > 0

    def weighted(self, target: Target, table: Table, rows: Ints | Bools) -> Target:
        """The `target` is of these `rows` of a corrected table, which all have a weight."""
        if not self.is_weighted:
            return target
        if self.prevalence is not None:
            _check_prevalence(target)
        weights = np.ones(len(target)) if self.weights is None else weights_in(table, self.weights)[rows]
        return target.weighted(weights, self.prevalence)


def describe_sampling(weighting: Weighting, target: Target) -> Sampling | None:
    if not target.is_weighted:
        return None
    means: list[float | None] = [None, None]
    if target.kind != "multiclass" and target.weights.any():
        own = target.follow_up.censoring_weights(np.ones(len(target))) if target.follow_up else None
        means = [float(np.average(target.y, weights=by)) for by in (own, target.weights)]
    return Sampling(
        weights=weighting.weights,
        prevalence=weighting.prevalence,
        weight_ratio=target.counts.max() / target.counts.min(),
        outcome_in_sample=means[0],
        outcome_in_population=means[1],
    )


def weights_in(table: Table, name: str) -> Floats:
    """With NaN for an empty cell. A column of yes and no gives 1 and 0."""
    column = table.find(name, "/weights")
    if (marks := yes_or_no(table, column.name)) is not None:
        return marks
    if column.type != "numeric":
        raise InputError(
            f"Weights are numbers, and column '{column.name}' was read as {column.type}.", "/weights"
        )
    weights = table.numbers(column.name)
    if len(below := weights[weights < 0]):
        (codes,) = as_entries(column.name, [(below.min(), below.max())])
        raise InputError(
            f"Column '{column.name}' holds {label(below[0])}, and a weight can't be below 0. If that is a "
            f'code for no weight, add "{codes}" to missing_in.',
            "/weights",
        )
    if not len(above := weights[weights > 0]):
        raise InputError(f"No row has a weight above 0 in '{column.name}'.", "/weights")
    if above.max() / _WIDEST_RATIO > above.min():
        raise InputError(
            f"The weights in '{column.name}' run from {above.min():.3g} to {above.max():.3g}, which is more "
            "than a billion times as much. Look for a code or a typing error.",
            "/weights",
        )
    return weights


def yes_or_no(table: Table, name: str) -> Floats | None:
    """1, 0 or NaN in each row, if the column holds just such a pair of values."""
    column = table.find(name)
    if column.distinct != 2 or column.type not in ("numeric", "categorical"):
        return None
    if column.type == "numeric":
        values = table.numbers(name)
        return values if np.nanmin(values) == 0 and np.nanmax(values) == 1 else None
    codes, levels = table.codes(name)
    denials = [k for k, level in enumerate(levels) if SAYS_NO.fullmatch(name_words(level))]
    return np.where(codes < 0, np.nan, codes != denials[0]) if len(denials) == 1 else None


def _check_prevalence(target: Target) -> None:
    if target.kind != "binary":
        raise InputError(
            f"prevalence is for a binary outcome, and this is {target.kind}. Give a column of weights "
            "instead: for each row, one over its chance of being sampled.",
            "/prevalence",
            [Remedy.question("Take the rows as a simple random sample", prevalence=None)],
        )
    if not 0 < target.y.sum() < len(target):
        raise InputError("prevalence needs both cases and controls among the rows used.", "/prevalence")


def has_surplus_of_cases(target: Target, prevalence: float | None) -> bool:
    """Whether these rows look like a case-control sample of a population with this prevalence."""
    if prevalence is None or target.kind != "binary" or not 0 < (cases := target.y.sum()) < len(target):
        return False
    error = math.sqrt(1 / cases + 1 / (len(target) - cases))
    surplus = (logit(cases / len(target)) - logit(prevalence)) * (1 if prevalence < 0.5 else -1)
    return surplus > max(math.log(_SURPLUS), 3 * error)
