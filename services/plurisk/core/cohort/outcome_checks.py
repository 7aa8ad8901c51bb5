"""Outcomes that would give a wrong answer as they stand: reversed, half empty, or repeated for each visit."""

from collections.abc import Sequence

import numpy as np
import scipy

from plurisk.core.cohort.decisions import Decisions, as_sent
from plurisk.core.cohort.outcome.event_codes import Meanings, each_code, level_of, spelled
from plurisk.core.cohort.outcome.kinds import Binary, Multiclass, Outcome, TimeToEvent, occurring
from plurisk.core.errors import InputError
from plurisk.core.records.description import follow_up_unit
from plurisk.core.records.durations import MICROS, length, length_in_words
from plurisk.core.records.for_models import event_behind, too_recent
from plurisk.core.records.recipe import EventOutcome
from plurisk.core.screening.names import (
    MAY_SAY_CENSORED,
    NAMES_A_SURVIVOR,
    NAMES_A_VISIT,
    name_words,
)
from plurisk.core.screening.repeats import comparable
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Ints, Notice, Remedy
from plurisk.core.wording import counted, plain, share_of

_UNKNOWN = "It is as I sent it: their outcome is unknown, so leave them out"
_FEWEST_ROWS = 5
# Half a month is then 2% of the time.
_LONG_DAYS = 730
_FALSE_ALARMS = 0.01
# Of the rows without an outcome: the share that is doubted if they resemble one outcome, and whatever they
# are.
_SOME_BLANK, _MANY_BLANK = 0.05, 0.25


def check_censoring_flag(table: Table, outcome: TimeToEvent, decisions: Decisions) -> None:
    """Whether 1 is the event. Those who last to the end of a study are censored, and else a name may tell."""
    outcome = outcome.model_copy(update={"event": table.find(outcome.event, "/outcome/event").name})
    (codes, levels), stated = occurring(*table.codes(outcome.event)), outcome.positive is not None
    one, zero, time = level_of(1, levels), level_of(0, levels), outcome.times(table)
    if zero is None or one is None or outcome.event in decisions.asked.as_sent or np.isnan(time).all():
        return
    if stated and spelled(each_code(outcome.positive), levels) != [one]:
        return
    last, ones = (time == np.nanmax(time)) & (codes >= 0), codes == levels.index(one)
    many, name = last.sum() >= max(10, len(time) / 20), name_words(outcome.event)
    if many and ones[last].mean() >= 0.9 and ones[~last].mean() <= 0.6:
        why = f"In '{outcome.event}', nearly all who were followed longest have '{one}'."
    elif (
        stated
        or (many and ones[last].mean() <= 0.1)
        or not (MAY_SAY_CENSORED.fullmatch(name) or NAMES_A_SURVIVOR.fullmatch(name))
    ):
        return
    else:
        why = f"The outcome's column is named '{outcome.event}'."
    others = [level for level in levels if level != zero]
    decisions.doubt(
        "censoring_flag",
        f"{why} So '{one}' may mean censored and '{zero}' the event. Say which is the event, in "
        "outcome.positive.",
        [outcome.event],
        Meanings(zero, others, []).remedy(),
        Remedy.question(
            f"It is as I sent it: '{one}' is the event", outcome={"positive": one}, as_sent=[outcome.event]
        ),
    )


def check_missing_times(table: Table, outcome: TimeToEvent, decisions: Decisions) -> None:
    """Rows without a time are left out, which moves the risks if they are mostly of one kind."""
    (codes, levels), time = table.codes(outcome.event), outcome.times(table)
    lost = [k for k, level in enumerate(levels) if level in (outcome.censored or ())]
    censored, untimed = np.isin(codes, lost), np.isnan(time)
    ended, zeros = (codes >= 0) & ~censored, censored.sum() >= _FEWEST_ROWS and (time[censored] == 0).all()
    lacking = [int(((untimed | (zeros & censored)) & rows).sum()) for rows in (censored, ended)]
    totals = [int(censored.sum()), int(ended.sum())]
    if not any(lacking) or not all(totals) or outcome.time in decisions.asked.as_sent:
        return
    shares = np.divide(lacking, totals)
    if (
        np.ptp(shares) < 0.05
        or scipy.stats.fisher_exact([lacking, np.subtract(totals, lacking)]).pvalue >= _FALSE_ALARMS
    ):
        return
    remedies, too = [as_sent(outcome.time, label="It is as I sent it: leave those rows out")], "low"
    if shares[0] > shares[1]:
        too = "high"
        if outcome.start is None and len(lost) == 1:
            longest = float(np.nanmax(table.numbers(outcome.time)))
            rule = {"column": outcome.event, "level": levels[lost[0]], "value": longest}
            also = {"missing_in": [f"{outcome.time}:0"]} if zeros else {}
            label = f"Those censored rows were followed to the end, at {plain(longest)}"
            remedies.insert(0, Remedy.question(label, inapplicable={outcome.time: rule}, **also))
    message = (
        f"'{outcome.time}' gives no time for {share_of(lacking[0], totals[0], 'censored row')} and "
        f"{share_of(lacking[1], totals[1], 'event')}. Without those rows, the risks would be too {too}. "
        "Fill in the time of each event or last contact."
    )
    decisions.doubt("missing_times", message, [outcome.time], *remedies)


def check_whole_months(table: Table, outcome: TimeToEvent, decisions: Decisions) -> None:
    """A month without a day is stored as its first, which moves a short follow-up by a large share."""
    if outcome.start is None:
        return
    dates = {name: table.days(name) for name in (outcome.start, outcome.time)}
    lengths = dates[outcome.time] - dates[outcome.start]
    known = ~np.isnan(lengths)
    if known.sum() < _FEWEST_ROWS or np.median(lengths[known]) > _LONG_DAYS:
        return
    for name, days in dates.items():
        day = np.unique(days[known]).astype("datetime64[D]")
        if (
            len(day) > 2
            and (day == day.astype("datetime64[M]")).all()
            and name not in decisions.asked.as_sent
        ):
            message = (
                f"'{name}' holds only first days of months, so a follow-up may be off by a month, and half "
                f"of them are at most {plain(np.median(lengths[known]), 3)} days. Give whole dates."
            )
            label = "It is as I sent it: count from and to the first days"
            decisions.doubt("dates_without_days", message, [name], as_sent(name, label=label))


def check_blank_outcomes(
    table: Table, outcome: Outcome, features: Sequence[str], decisions: Decisions, due: Bools | None = None
) -> None:
    """An export often leaves the outcome empty for those who didn't have it. Only `due` rows count."""
    if isinstance(outcome, Multiclass):
        _check_blank_classes(table, outcome, decisions, due)
    if not isinstance(outcome, Binary | TimeToEvent):
        return
    name = outcome.columns[isinstance(outcome, TimeToEvent)]
    codes, levels = occurring(*table.codes(name))
    rows = np.ones(len(codes), dtype=bool) if due is None else due
    if isinstance(outcome, Binary) and (extracted := event_behind(table, name)):
        _check_short_follow_up(table, extracted, rows, decisions)
        return
    rows = rows & ~np.isnan(outcome.times(table)) if isinstance(outcome, TimeToEvent) else rows
    blank, events = rows & (codes < 0), each_code(outcome.positive)
    event = np.isin(codes, [k for k, one in enumerate(levels) if one in events])
    if blank.sum() < max(_FEWEST_ROWS, _SOME_BLANK * rows.sum()) or name in decisions.asked.as_sent:
        return
    lean = _lean(table, features, blank, event, (codes >= 0) & ~event)
    if blank.sum() < _MANY_BLANK * rows.sum() and not lean:
        return
    others = [
        one for one in levels if one not in events and one in (getattr(outcome, "censored", None) or levels)
    ]
    meanings = [("no event", one) for one in others[:1]] + [("the event", events[0])]
    remedies = [
        Remedy.question(f"An empty '{name}' means {what}", blank_means={name: code})
        for what, code in meanings[:: -1 if lean > 0 else 1]
    ]
    like = f" In their features, they resemble those with{'out' * (lean < 0)} the event." * bool(lean)
    message = (
        f"'{name}' is empty in {share_of(int(blank.sum()), int(rows.sum()), 'row')}.{like} If that depends "
        "on the outcome, leaving them out would make every risk wrong."
    )
    decisions.doubt("missing_outcome", message, [name], *remedies, as_sent(name, label=_UNKNOWN))


def _check_short_follow_up(table: Table, event: EventOutcome, due: Bools, decisions: Decisions) -> None:
    """An extraction's flag is empty where follow-up was short, which never means no."""
    (name, time, happened), within = event.columns, length_in_words(length(event.within))
    if (recent := too_recent(table, name)).any():
        message = (
            f"{share_of(int(recent.sum()), len(recent), 'row')} lie within {within} of the end of the "
            "records. Only their events could be known, so all of them are left out."
        )
        decisions.notices.append(Notice(code="too_recent", message=message, columns=[name]))
    rows = due & ~recent & table.complete([happened])
    blank = rows & ~table.complete([name])
    if blank.sum() < max(_FEWEST_ROWS, _SOME_BLANK * rows.sum()) or name in decisions.asked.as_sent:
        return
    horizon = length(event.within) / MICROS[follow_up_unit(event)]
    timed = {"type": "time_to_event", "time": time, "event": happened, "horizon": horizon}
    message = (
        f"'{name}' is empty in {share_of(int(blank.sum()), int(rows.sum()), 'row')}, which were followed "
        f"for less than {within}. Leaving them out would overstate every risk."
    )
    first = Remedy.question(
        "Study the time to the event", outcome=timed | dict.fromkeys(["column", "positive", "negative"])
    )
    decisions.doubt("missing_outcome", message, [name], first, as_sent(name, label=_UNKNOWN))


def _lean(table: Table, features: Sequence[str], blank: Bools, event: Bools, spared: Bools) -> int:
    """1 or -1 if the blank rows lie beyond chance to one side of the others, along what tells the event."""
    step = -(-len(blank) // 20_000)
    blank, event, spared, score = blank[::step], event[::step], spared[::step], 0.0
    if not (event.any() and spared.any() and blank.any()):
        return 0
    for name in features[:100]:
        ranks = scipy.stats.rankdata(comparable(table, table.find(name))[::step], nan_policy="omit")
        ranks = np.nan_to_num(ranks - np.nanmean(ranks)) if (ranks == ranks).any() else np.zeros(len(ranks))
        score += ranks * (ranks[event].mean() - ranks[spared].mean()) / max(ranks.var(), 1e-9)
    scores, known = np.broadcast_to(score, len(blank)), event | spared
    error = scores.std() * np.sqrt(1 / blank.sum() + 1 / known.sum())
    gap = scores[blank].mean() - scores[known].mean()
    return int(np.sign(gap)) if abs(gap) > 2.5 * error else 0


def check_visits(
    table: Table,
    outcome: TimeToEvent,
    patients: Ints,
    features: Sequence[str],
    decisions: Decisions,
) -> None:
    """Visits that each repeat the whole follow-up count one event many times, from the wrong moment."""
    asked, time = decisions.asked, outcome.times(table)
    order = np.argsort(patients, kind="stable")
    again = np.flatnonzero(np.diff(patients[order]) == 0)
    first, second = order[again], order[again + 1]
    if asked.first_visit or outcome.landmark or outcome.entry or outcome.time in asked.as_sent:
        return
    if len(again) < max(_FEWEST_ROWS, len(time) / 20) or (time[first] == time[second]).mean() < 0.95:
        return
    clocks = []
    for column in [one for one in table.columns if one.type in ("numeric", "date")][:500]:
        values = comparable(table, column)
        rises = np.mean(values[second] > values[first])
        changes = np.mean((values[second] != values[first]) & (values[first] == values[first]))
        if column.name not in outcome.columns and changes > 0.9:
            named = bool(NAMES_A_VISIT.fullmatch(name_words(column.name)))
            if named or rises > 0.95:
                clocks.append((rises > 0.95, named, _is_landmark(table, outcome, column.name), column.name))
    names = [name for *_, name in sorted(clocks, key=lambda one: one[:3], reverse=True)]
    remedies = [
        Remedy.question(f"Use each patient's first row, by '{one}'", first_visit=one) for one in names[:1]
    ]
    remedies += [
        Remedy.question(f"Count each row's follow-up from its visit, in '{one}'", outcome={"landmark": one})
        for *_, fits, one in sorted(clocks, reverse=True)
        if fits
    ][:1]
    if not names and all(
        (table.codes(one)[0][first] == table.codes(one)[0][second]).all() for one in features[:50]
    ):
        return  # they are copies, and count once
    message = (
        f"{counted(len(again), 'row')} repeat their patient's '{outcome.time}', as visits do that each "
        "carry the follow-up from enrolment. Each event would count at every visit, and the risks would "
        "be wrong. Use each patient's first row, with first_visit, or count time from each visit, with "
        "outcome.landmark."
    )
    decisions.doubt("visits_share_follow_up", message, [outcome.time], *remedies, as_sent(outcome.time))


def _is_landmark(table: Table, outcome: TimeToEvent, name: str) -> bool:
    """A time on the scale of follow-up: only events end it sooner, and the latest come near its end."""
    try:
        left = outcome.model_copy(update={"landmark": name}).times(table)
    except InputError:
        return False
    late = left < 0
    if late.mean() > _MANY_BLANK or (outcome.causes(table)[0][late] == 0).any():
        return False
    return bool(
        np.nanmin(left / np.maximum(outcome.times(table), 1e-9)) < 0.5
        and np.nanmean(left) < 0.9 * np.nanmean(outcome.times(table))
    )


def _check_blank_classes(table: Table, outcome: Multiclass, decisions: Decisions, due: Bools | None) -> None:
    column = table.find(outcome.column)
    blank = (table.codes(column.name)[0] < 0)[slice(None) if due is None else due]
    if blank.sum() < max(_FEWEST_ROWS, _MANY_BLANK * len(blank)) or column.name in decisions.asked.as_sent:
        return
    code, remedies = 0 if column.type == "numeric" else "none", [as_sent(column.name, label=_UNKNOWN)]
    if not column.ordered:
        options = {"blank_means": {column.name: code}, "outcome": {"classes": None}}
        remedies.insert(0, Remedy.question(f"An empty '{column.name}' means '{code}'", **options))
    message = (
        f"'{column.name}' is empty in {share_of(int(blank.sum()), len(blank), 'row')}. If that stands for a "
        "class, leaving them out would make every probability wrong."
    )
    decisions.doubt("missing_outcome", message, [column.name], *remedies)
