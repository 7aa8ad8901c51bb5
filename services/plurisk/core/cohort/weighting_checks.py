"""Whether the rows are a simple random sample, and whether any weights that they have are sound."""

from collections.abc import Collection

import numpy as np

from plurisk.core.cohort.decisions import Decisions, as_sent
from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.cohort.selection import optional_column
from plurisk.core.cohort.weighting import has_surplus_of_cases, weights_in, yes_or_no
from plurisk.core.errors import quoted
from plurisk.core.metrics.target import Target
from plurisk.core.screening.names import NAMES_A_MATCHED_SET, NAMES_A_SUBCOHORT, NAMES_CASES, name_words
from plurisk.core.screening.sampling_weights import is_sampling_weight
from plurisk.core.tables.table import Table, label, match
from plurisk.core.values import Bools, Floats, Remedy
from plurisk.core.wording import by_count, counted, percent

_SIMPLE = "It is as I sent it: the rows are a simple random sample"
_MOST_OFFERED, _FEWEST = 3, 10
_USUAL_PREVALENCES = (0.01, 0.05, 0.1)
# No case-control study takes more than about ten controls for a case.
_LEAST_SHARE_OF_CASES = 0.09
_MOST_OF_ONE_ROW, _MANY_ROWS = 0.25, 100
# Weights matter if they move the outcome's mean by this many of its standard deviations.
_MATTERS = 0.02


def check_weighting(
    table: Table,
    observed: Observed,
    fixed: Collection[str] | None,
    learned: float | None,
    decisions: Decisions,
) -> None:
    """An existing model has `fixed` features, and may have `learned` from a sample with a prevalence."""
    now, target = decisions.now, observed.target
    cases, others = np.zeros((2, table.row_count), dtype=bool)
    if target.kind in ("binary", "time_to_event"):
        cases[observed.known] = target.follow_up.cause == 1 if target.follow_up else target.y == 1
        others = observed.known & ~cases
    settled = {optional_column(table, name) for name in (now.weights, now.patient_id, *now.as_sent)}
    settled |= {*observed.outcome.columns, *(fixed or ())}
    free = [column for column in table.columns if column.name not in settled]
    weights = [column.name for column in free if is_sampling_weight(table, column, cases, others)]
    flags = [column.name for column in free if _marks_a_subcohort(table, column.name, cases, others)]
    listed = {optional_column(table, name) for name in now.features or ()}
    excluded = {optional_column(table, name) for name in now.exclude}
    features = [
        name
        for name in (*weights, *flags)
        if fixed is None and name not in excluded and (name in listed or not now.features)
    ]

    if now.is_weighted:
        if names := [name for name in features if name not in listed]:
            message = f"Left out of the features, for telling only how rows were sampled: {quoted(names)}."
            undo = as_sent(*names, label=f"Use {quoted(names)} too")
            decisions.decide("sampling_columns", message, names, undo, exclude=names)
    elif flags or any(name in features or _matters(table.numbers(name), observed) for name in weights):
        _doubt_the_columns(table, observed, weights, flags, features, decisions)
    elif observed.outcome.columns[0] not in {optional_column(table, name) for name in now.as_sent}:
        _check_case_control(table, observed, learned, decisions)
    if decisions.now.weights is not None:
        _check_weights(table, table.find(decisions.now.weights, "/weights").name, observed, decisions)


def _doubt_the_columns(
    table: Table,
    observed: Observed,
    weights: list[str],
    flags: list[str],
    features: list[str],
    decisions: Decisions,
) -> None:
    names, left_out = [*weights, *flags], {"exclude": features} if features else {}
    remedies = [
        Remedy.question(f"Weigh the rows by '{name}'", weights=name, **left_out)
        for name in weights[:_MOST_OFFERED]
    ]
    if weights:
        code = "undeclared_weights"
        message = (
            f"{quoted(weights)} {by_count(len(weights), 'looks', 'look')} like sampling weights. Unless the "
            "rows are weighted, risks and every other figure are the sample's, and not its population's."
        )
    else:
        code, flag = "case_cohort", flags[0]
        message = (
            f"Hardly a row outside '{flag}' lacks the event, as in a case-cohort sample, whose risks would "
            "be far too high. To use every case, give weights: a column with 1 for each case, and for each "
            "other row the whole cohort's size over the subcohort's."
        )
        remedies.append(Remedy.question(f"Use the rows in '{flag}' alone", weights=flag, **left_out))
        if observed.target.kind == "binary":
            share = float(f"{observed.target.y[weights_in(table, flag)[observed.known] == 1].mean():.3g}")
            message += " Or give the whole cohort's prevalence."
            words = f"Use every case, with the subcohort's prevalence of {percent(share)}"
            remedies.append(Remedy.question(words, prevalence=share, **left_out))
    if features:
        remedies.append(
            Remedy.question(f"Leave out {quoted(features)}, and don't weigh", as_sent=names, **left_out)
        )
    known = {"known_at_prediction": features} if features else {}
    decisions.doubt(code, message, names, *remedies, Remedy.question(_SIMPLE, as_sent=names, **known))


def _matters(weights: Floats, observed: Observed) -> bool:
    target, weights = observed.target, np.nan_to_num(weights[observed.known])
    y = 1.0 * (target.y[:, None] == np.arange(target.outputs)) if target.classes else target.y[:, None]
    if not (both := weights * target.weights).any():
        return False
    moved = np.average(y, axis=0, weights=both) - np.average(y, axis=0, weights=target.weights)
    return bool((np.abs(moved) > _MATTERS * y.std(axis=0)).any())


def _marks_a_subcohort(table: Table, name: str, cases: Bools, others: Bools) -> bool:
    if not NAMES_A_SUBCOHORT.fullmatch(name_words(name)) or (inside := yes_or_no(table, name)) is None:
        return False
    added = (cases & (inside == 0)).sum()
    return bool(
        added >= _FEWEST and (others & (inside == 0)).sum() < added and (others & (inside == 1)).any()
    )


def _check_case_control(
    table: Table, observed: Observed, learned: float | None, decisions: Decisions
) -> None:
    target, column = observed.target, observed.outcome.columns[0]
    if target.kind != "binary":
        return
    share = f"{percent(float(target.y.mean()))} of the rows are cases"
    if learned is not None:
        if not has_surplus_of_cases(target, learned):
            return
        message = (
            f"{share}, and the model is of a population with {percent(learned)}. Either this is a "
            "case-control sample too, which needs its prevalence, or these patients' risk is far from that."
        )
        opening, offered = "", [learned]
    else:
        if target.y.mean() < _LEAST_SHARE_OF_CASES or not (sign := _case_control_sign(table, observed)):
            return
        message = (
            f"{sign}, and {share}, as in a case-control sample. Its risks would be far too high. Give "
            "prevalence, the population's share with the outcome, which the data can't tell: the remedies' "
            "are examples."
        )
        opening, offered = "Only as an example: ", [*_USUAL_PREVALENCES]
    remedies = [
        Remedy.question(f"{opening}{percent(one)} of the population have the outcome", prevalence=one)
        for one in offered
    ]
    decisions.doubt("case_control", message, [column], *remedies, as_sent(column, label=_SIMPLE))


def _case_control_sign(table: Table, observed: Observed) -> str | None:
    column = table.find(observed.outcome.columns[0])
    levels = table.codes(column.name)[1] if column.type == "categorical" else ()
    if {name_words(level).rstrip("s") for level in levels} == {"case", "control"}:
        return f"'{column.name}' holds cases and controls"
    for one in table.columns:
        if NAMES_A_MATCHED_SET.fullmatch(name_words(one.name)) and one.distinct >= _FEWEST:
            sets = table.codes(one.name)[0][observed.known]
            if _has_one_case_each(sets[sets >= 0], observed.target.take(sets >= 0)):
                return f"Each '{one.name}' has one case"
    return f"The outcome is named '{column.name}'" if NAMES_CASES.fullmatch(name_words(column.name)) else None


def _has_one_case_each(sets: np.ndarray, target: Target) -> bool:
    sizes, cases = np.bincount(sets), np.bincount(sets, target.y)
    return bool((sizes > 1).sum() >= _FEWEST and ((cases == 1) & (sizes > 1))[sizes > 0].mean() >= 0.95)


def _check_weights(table: Table, name: str, observed: Observed, decisions: Decisions) -> None:
    weights = weights_in(table, name)[observed.known]
    # In a second cohort, a column that is as it was sent holds no weights, unless it is named.
    kept = {"as_sent": [name]} | ({"weights": name} if decisions.asked.weights else {})
    if match(name, decisions.asked.as_sent):
        return
    if count := int((empty := np.isnan(weights)).sum()):
        message = (
            f"{counted(count, 'row')} with an outcome {by_count(count, 'has', 'have')} no weight in "
            f"'{name}'. Leaving out such rows is right only if they aren't part of the sample."
        )
        remedies = [
            Remedy.question("They aren't part of the sample: give them a weight of 0", blank_means={name: 0}),
            Remedy.question("Each stands for itself: give them a weight of 1", blank_means={name: 1}),
        ] * (table.find(name).type == "numeric")
        if (observed.target.y[empty] == 1).mean() > 0.5 > observed.target.y[~empty].mean():
            remedies.reverse()
        as_is = Remedy.question("It is as I sent it: leave them out", **kept)
        decisions.doubt("missing_weights", message, [name], *remedies, as_is)
    heaviest, total = np.nanmax(weights, initial=0), np.nansum(weights)
    if (weights > 0).sum() >= _MANY_ROWS and heaviest > _MOST_OF_ONE_ROW * total:
        message = (
            f"One row has a weight of {label(heaviest)} in '{name}', which is {percent(heaviest / total)} of "
            "all. Every result would rest on it, and no interval could be trusted."
        )
        gone = {"convert": {name: {"low": heaviest, "high": heaviest, "factor": 1, "offset": -heaviest}}}
        code = Remedy.question("It is a code or an error: leave the row out", **gone)
        decisions.doubt(
            "dominant_weight", message, [name], code, Remedy.question("It is as I sent it", **kept)
        )
