"""What is done about features that are codes, leaks or nested, and what is left to say of the rest."""

from collections.abc import Collection

import numpy as np

from plurisk.core.cohort.decisions import Decisions, as_sent
from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.selection import MAX_LEVELS
from plurisk.core.errors import quoted
from plurisk.core.matrix import Cohort, candidate_parameters
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.screening.copies import evenly_spaced
from plurisk.core.screening.leaks import find_leaks
from plurisk.core.screening.non_measurements import inapplicable_gaps, likely_codes, likely_follow_up
from plurisk.core.values import Floats, Notice, Remedy
from plurisk.core.wording import by_count, counted, listed

EVENTS_PER_PARAMETER = 10


def check_codes(cohort: Cohort, decisions: Decisions, measured: Collection[str] = ()) -> None:
    """A code is a category, or is left out if it has too many levels to learn from."""
    names = [name for name in likely_codes(cohort) if name not in {*decisions.asked.as_sent, *measured}]
    levels = {
        f.name: len(np.unique(cohort.matrix[:, j])) for j, f in enumerate(cohort.features) if f.name in names
    }
    few = [name for name in names if levels[name] <= min(len(cohort) / 5, MAX_LEVELS)]
    for some, option, what in (
        (few, "categorical", "each value is a level of its own"),
        ([name for name in names if name not in few], "exclude", "with so many of them is no feature"),
    ):
        if some and (option == "categorical" or len(some) < len(cohort.features)):
            message = (
                f"{quoted(some)} {by_count(len(some), 'holds', 'hold')} codes and not quantities, so {what}."
            )
            undo = as_sent(*some, label="They are quantities")
            decisions.decide(
                "codes_as_levels" if some is few else "identifier", message, some, undo, **{option: some}
            )


def check_nested(cohort: Cohort, decisions: Decisions, measured: Collection[str] = ()) -> None:
    """A gap in a summary of what was `measured` means only that nothing was."""
    asked = decisions.asked
    for name, rule in inapplicable_gaps(cohort).items():
        if name not in (*asked.as_sent, *asked.inapplicable, *measured) and rule.column not in measured:
            message = (
                f"'{name}' is missing wherever '{rule.column}' is '{rule.level}', so it doesn't apply "
                "there, and counts as 0, here and in predictions."
            )
            undo = as_sent(name, label="It just isn't known")
            decisions.decide(
                "inapplicable", message, [name, rule.column], undo, inapplicable={name: rule.model_dump()}
            )


def check_leaks(whole: PreparedCohort, columns: int, decisions: Decisions) -> None:
    """`columns` counts the table's, so that leaving some out doesn't move the bar for the others."""
    cohort, known = whole.cohort, decisions.asked.known_at_prediction
    timed = cohort.target.follow_up is not None
    leaks = {name: one.evidence for name, one in find_leaks(cohort, whole.design.fold, columns).items()}
    times = [name for name in likely_follow_up(cohort) if not (timed and name in leaks)]
    if stated := [name for name in known if name in (*leaks, *times)]:
        message = (
            f"{quoted(stated)} nearly {by_count(len(stated), 'gives', 'give')} the outcome. The results "
            "hold only if that is known when a risk is asked for, as the request says."
        )
        decisions.notices.append(Notice(code="taken_as_known", message=message, columns=stated))
    times = [name for name in times if name not in known]
    leaks = {name: evidence for name, evidence in leaks.items() if name not in (*known, *times)}
    each = "; ".join(f"'{name}' {evidence}" for name, evidence in list(leaks.items())[:20])
    messages = {
        "possible_leak": f"The outcome may leak into the features: {each}.",
        "follow_up_as_feature": f"{quoted(times)} may be the length of follow-up, which depends on the "
        f"outcome{'' if timed else ', and belongs in a time_to_event outcome'}.",
    }
    for (code, message), names in zip(messages.items(), (list(leaks), times), strict=True):
        if names:
            one = len(names) == 1
            leave = [Remedy.question(f"Leave out {quoted(names)}", exclude=names)]
            keep = Remedy.question(
                f"It is as I sent it: {quoted(names)} {'is' if one else 'are'} known in time",
                known_at_prediction=names,
            )
            message += (
                f" Exclude {'it' if one else 'them'}, or list in known_at_prediction what is known when a "
                "risk is asked for."
            )
            decisions.doubt(
                code, message, names, *leave * (len(leaks) + len(times) < len(cohort.features)), keep
            )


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
        count, who = count_distinct(patients[target.follow_up.cause == 1]), "with the event during follow-up"
    elif target.kind in ("binary", "time_to_event"):
        which = "with" if count == count_distinct(patients[target.y == 1]) else "known to be without"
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
        f"{counted(total, 'value')} {by_count(total, 'lies', 'lie')} far from the usual ones: {each}. They "
        "could be real, so are used as they are."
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
