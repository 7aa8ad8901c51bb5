"""A question's expectations, checked against its table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.preparation import CohortDesign, PreparedCohort
from plurisk.core.cohort.selection import ChosenColumns
from plurisk.core.errors import InputError
from plurisk.core.expectations import Expectation, as_expectations
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Monotone
from plurisk.core.wording import plain


def settle_expectations(
    table: Table, asked: Sequence[Expectation], outcome: Outcome, chosen: ChosenColumns
) -> list[Expectation]:
    """Spelt as the table spells them. One about a column that is no feature holds by itself."""
    settled = []
    for i, given in enumerate(asked):
        pointer = f"/expectations/{i}"
        name = table.find(given.feature, f"{pointer}/feature").name
        one = given.model_copy(update={"feature": name})
        if name in outcome.columns and name not in chosen.features:
            raise InputError(f"'{name}' is the outcome. Name a feature.", f"{pointer}/feature")
        one.check(name in chosen.categorical, pointer)
        if outcome.type == "multiclass" and not one.excludes:
            raise InputError(
                "The classes' probabilities add up to 1, so they can't all keep a shape. Only 'unused' can "
                "be kept for a multiclass outcome. For a shape, predict one class as a binary outcome.",
                f"{pointer}/shape",
            )
        if one.is_ranged and name in chosen.features:
            _check_range(one, table, pointer)
        settled.append(one)
    for (_, one), (i, other) in combinations(enumerate(settled), 2):
        opposed = one.feature == other.feature and {one.shape, other.shape} == {"increasing", "decreasing"}
        if opposed and max(one.span[0], other.span[0]) < min(one.span[1], other.span[1]):
            raise InputError(
                f"'{one.feature}' is expected both to increase and to decrease over the same values. Give "
                "each a start and an end, or use 'u_shaped' or 'flat'.",
                f"/expectations/{i}",
            )
    return list(dict.fromkeys(settled))


def _check_range(expectation: Expectation, table: Table, pointer: str) -> None:
    values, (start, end) = table.numbers(expectation.feature), expectation.span
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if start >= high or end <= low:
        raise InputError(
            f"'{expectation.feature}' runs from {plain(low)} to {plain(high)}, so no patient lies in that "
            "range. Give it in the column's own unit.",
            pointer,
        )


def with_monotone(design: CohortDesign, monotone: Monotone) -> CohortDesign:
    """A family's own `monotone` binds the draws for gaps and the curves over time, as an expectation does."""
    question = design.question
    named = {found: way for name, way in monotone.items() for found in match(name, question.features or [])}
    stated = list(dict.fromkeys([*question.expectations, *as_expectations(named)]))
    return replace(design, question=question.model_copy(update={"expectations": stated}))


def cohort_with_monotone(prepared: PreparedCohort, monotone: Monotone) -> PreparedCohort:
    design = with_monotone(prepared.design, monotone)
    cohort = replace(prepared.cohort, expectations=design.question.constraints, derived={})
    whole = prepared.sampled_from and cohort_with_monotone(prepared.sampled_from, monotone)
    return PreparedCohort(design, cohort, prepared.conventions, whole)
