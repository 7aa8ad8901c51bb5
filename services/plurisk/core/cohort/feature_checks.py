"""What to know about a cohort before trusting any model of it. Messages never quote a patient's values."""

import numpy as np

from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.selection import MAX_LEVELS, as_categories, excluding
from plurisk.core.errors import quoted
from plurisk.core.matrix import Cohort, candidate_parameters
from plurisk.core.screening.copies import evenly_spaced, repeated_rows
from plurisk.core.screening.leaks import find_leaks
from plurisk.core.screening.non_measurements import likely_codes, likely_follow_up
from plurisk.core.values import Floats, Notice
from plurisk.core.wording import by_count, counted, listed

EVENTS_PER_PARAMETER = 10


def screen(prepared: PreparedCohort) -> list[Notice]:
    leak = _possible_leak(prepared)
    leaking = leak.columns if leak else []
    found = (
        leak,
        _follow_up_as_feature(prepared, leaking),
        _duplicate_rows(prepared.cohort),
        _likely_code(prepared, leaking),
        extreme_values(prepared.cohort),
    )
    return [notice for notice in found if notice is not None]


def _possible_leak(prepared: PreparedCohort) -> Notice | None:
    if not (leaks := find_leaks(prepared.cohort, prepared.design.fold)):
        return None
    each = (
        f"'{name}' has {leak.measure} of {leak.strength:.2f} for {leak.gives}" for name, leak in leaks.items()
    )
    message = (
        f"{counted(len(leaks), 'column')} nearly {by_count(len(leaks), 'gives', 'give')} the outcome on "
        f"{by_count(len(leaks), 'its', 'their')} own: {listed(each)}. Exclude a column that is derived from "
        "the outcome, or isn't yet known when the prediction is made."
    )
    remedies = (
        [excluding(prepared.question, list(leaks))] if len(leaks) < len(prepared.cohort.features) else []
    )
    return Notice(code="possible_leak", message=message, columns=list(leaks), remedies=remedies)


def _follow_up_as_feature(prepared: PreparedCohort, leaking: list[str]) -> Notice | None:
    timed, cohort = prepared.cohort.target.follow_up is not None, prepared.cohort
    if not (names := [name for name in likely_follow_up(cohort) if not (timed and name in leaking)]):
        return None
    message = (
        f"{quoted(names)} may be the length of follow-up. That isn't known when a prediction is made, and "
        f"it depends on the outcome. If so, exclude {by_count(len(names), 'it', 'them')}"
        f"{'' if timed else ', or use a time_to_event outcome'}."
    )
    remedies = [excluding(prepared.question, names)] if len(names) < len(cohort.features) else []
    return Notice(code="follow_up_as_feature", message=message, columns=names, remedies=remedies)


def _likely_code(prepared: PreparedCohort, leaking: list[str]) -> Notice | None:
    cohort, question = prepared.cohort, prepared.question
    if not (names := [name for name in likely_codes(cohort) if name not in leaking]):
        return None
    message = (
        f"{quoted(names)} may hold codes, but {by_count(len(names), 'is', 'are')} used as "
        f"{by_count(len(names), 'a quantity', 'quantities')}, as if 3 were more than 2. A trend or a ratio "
        f"for each unit of a code means nothing. If so, list {by_count(len(names), 'it', 'them')} in "
        "categorical or in exclude."
    )
    levels = [len(np.unique(cohort.matrix[:, j])) for j, f in enumerate(cohort.features) if f.name in names]
    remedies = [as_categories(question, names)] if sum(levels) <= min(len(cohort) / 5, MAX_LEVELS) else []
    remedies += [excluding(question, names)] if len(names) < len(cohort.features) else []
    return Notice(code="likely_code", message=message, columns=names, remedies=remedies)


def few_events(
    prepared: PreparedCohort, parameters: int | None = None, whole_follow_up: bool = False
) -> list[Notice]:
    """`parameters` is how many the model estimates: by default, one for each encoded column.

    A fit to the `whole_follow_up`, as by Cox's likelihood, uses the events after the horizon too.
    """
    cohort = prepared.whole.cohort
    target, patients = cohort.target, cohort.patients
    parameters = candidate_parameters(cohort.features) if parameters is None else parameters
    count, needed = limiting_count(target, patients), EVENTS_PER_PARAMETER * parameters
    if whole_follow_up and target.follow_up:
        count, who = len(np.unique(patients[target.follow_up.cause == 1])), "with the event during follow-up"
    elif target.kind in ("binary", "time_to_event"):
        which = "with" if count == len(np.unique(patients[target.y == 1])) else "known to be without"
        who = f"{which} the event{' by the horizon' if target.follow_up else ''}"
    else:
        who = "in the rarest class" if target.kind == "multiclass" else "in all"
    if count >= needed:
        return []
    message = (
        f"The fit has {counted(count, 'patient')} {who} for {counted(parameters, 'parameter')}, where "
        f"{needed:,} would be the usual least. Expect unstable explanations and, without a penalty, "
        "overfitting."
    )
    return [Notice(code="few_events", message=message, columns=prepared.question.outcome.columns)]


def _duplicate_rows(cohort: Cohort) -> Notice | None:
    copies, original = repeated_rows(cohort)
    if not (count := int(copies.sum())):
        return None
    strangers = int((copies & (cohort.patients != cohort.patients[original])).sum())
    advice = (
        f"{strangers:,} of them {by_count(strangers, 'counts', 'count')} as another patient, so may sit in "
        "another fold and flatter the scores. Remove them, or give patient_id."
        if strangers
        else "Each belongs to the same patient, so stays in one fold, but weighs twice in the fit."
    )
    message = (
        f"{counted(count, 'row')} {by_count(count, 'repeats', 'repeat')} an earlier row in every feature and "
        f"the outcome. {advice}"
    )
    return Notice(code="duplicate_rows", message=message)


def extreme_values(cohort: Cohort) -> Notice | None:
    counts = {
        feature.name: count
        for feature, values in zip(cohort.features, cohort.matrix.T, strict=True)
        if feature.levels is None and (count := _extreme_count(values))
    }
    if not counts:
        return None
    names = sorted(counts, key=lambda name: -counts[name])
    total, each = sum(counts.values()), listed((f"{counts[name]:,} in '{name}'" for name in names), 20)
    message = (
        f"{counted(total, 'value')} {by_count(total, 'lies', 'lie')} far from all the usual ones: {each}. "
        "Such values are used as they are. Look for typing errors, other units and codes for missing."
    )
    return Notice(code="extreme_values", message=message, columns=names)


def _extreme_count(values: Floats) -> int:
    """Values over five times the width of the middle 90% beyond it.

    Laboratory values and costs have long right tails, so a high value must also be far out among the
    logarithms of the positive values.
    """
    ordered = np.sort(evenly_spaced(values))
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if len(ordered) < 20:
        return 0
    low, high = _middle(ordered)
    if low == high:
        return 0
    floor, ceiling = low - 5 * (high - low), high + 5 * (high - low)
    if low >= 0:
        least, most = _middle(ordered[ordered > 0])
        ceiling = max(ceiling, most * min(most / least, 1e100) ** 1.5)
    return int(((values < floor) | (values > ceiling)).sum())


def _middle(ordered: Floats) -> tuple[float, float]:
    tail = len(ordered) // 20
    return float(ordered[tail]), float(ordered[-1 - tail])
