"""Whether a model that serves still works."""

from plurisk.core.cohort.titles import Phrases
from plurisk.core.monitoring.figures import FEWEST_EVENTS, FEWEST_OUTCOMES
from plurisk.core.monitoring.results import Alarm, ShadowTrial
from plurisk.core.monitoring.watching import NEARLY_ALL, WAITING_DAYS
from plurisk.core.values import Finding
from plurisk.core.wording import UNDEFINED, counted, joined, named, number, percent, score, stated
from plurisk.findings.subjects import Quantity
from plurisk.schemas.monitoring import Monitor

_MOST_ALARMS = 10


def monitor_findings(monitor: Monitor, phrases: Phrases, points: bool) -> list[Finding]:
    quantity = Quantity.labelled(phrases, monitor.class_)
    findings = [
        Finding(code=monitor.status, message=_status(monitor, points), values={"judged": monitor.judged})
    ]
    for alarm in monitor.alarms[:_MOST_ALARMS]:
        message = _of_input(alarm, phrases) if alarm.feature else _of_outcomes(alarm, quantity, monitor)
        code = "past_alarm" if alarm.until else "input_alarm" if alarm.feature else "calibration_alarm"
        findings.append(Finding(code=code, message=message, values=alarm.model_dump(mode="json")))
    if message := _awaited(monitor, phrases):
        findings.append(
            Finding(code="outcomes_awaited", message=message, values={"coverage": monitor.coverage})
        )
    if trial := monitor.shadow:
        findings.append(
            Finding(code=f"shadow_{trial.verdict}", message=_of_shadow(trial), values=trial.model_dump())
        )
    return findings


def _status(monitor: Monitor, points: bool) -> str:
    name, kinds = named(monitor.alias), {one.kind for one in monitor.alarms if not one.until}
    if kinds:
        where = joined([f"its {kind}" for kind in ("inputs", "calibration") if kind in kinds])
        message = f"{name} is drifting, in {where}."
    elif monitor.status == "steady" and points:
        message = f"{name} is steady in its inputs. Points promise no risk, so outcomes aren't tested."
    elif monitor.status == "steady":
        message = (
            f"{name} is steady: no drift is shown in its inputs, or in {counted(monitor.judged, 'outcome')} "
            f"of predictions up to {monitor.judged_until}. A small or recent change could go unseen."
        )
    else:
        needed = f"{FEWEST_OUTCOMES} predictions" if points else f"{FEWEST_OUTCOMES} outcomes"
        needed += f", with about {FEWEST_EVENTS} events if it is a risk" * (not points)
        message = (
            f"It is too early to call {name} steady, which takes {needed}. Its target has "
            f"{counted(monitor.answered, 'logged prediction')}, and {monitor.judged:,} can be judged. No "
            "alarm is on."
        )
    return message + " It isn't logging now." * (not monitor.log)


def _when(alarm: Alarm) -> str:
    end = f"to {alarm.until}" if alarm.until else "on"
    return f"From about {alarm.since} {end}, in {counted(alarm.patients, 'patient')}"


def _of_outcomes(alarm: Alarm, quantity: Quantity, monitor: Monitor) -> str:
    def shown(value: float | None) -> str:
        show = {"slope": score, "error": number}.get(alarm.measure, quantity.show)
        return UNDEFINED if value is None else show(value)

    observed, expected = shown(alarm.observed), shown(alarm.expected)
    way = "high" if alarm.measure == "too_high" else "low"
    what = {
        "slope": f"the predictions were too spread out: the calibration slope is {observed}, and should be 1",
        "error": f"the usual error was {observed}, against {expected} in the model's cohort",
    }.get(
        alarm.measure, f"the predictions were too {way}: {expected} on average, where {observed} was observed"
    )
    if alarm.until:
        return f"{_when(alarm)}, {what}. That has passed."
    if any(one.feature and not one.until for one in monitor.alarms):
        return f"{_when(alarm)}, {what}. Check the inputs before you recalibrate."
    return f"{_when(alarm)}, {what}. If the outcomes were reported in full, recalibrate on the log."


def _of_input(alarm: Alarm, phrases: Phrases) -> str:
    feature, level = (
        phrases.feature(alarm.feature or ""),
        named(alarm.level) if alarm.level else "a rare level",
    )
    what, advice = {
        "missing": ("empty or unreadable", "Check its feed."),
        "level": (level, "Check its codes, and whether other patients are being sent."),
    }.get(alarm.measure, (alarm.measure, "Check its unit, and whether other patients are being sent."))
    return (
        f"{_when(alarm)}, {feature} was {what} in {percent(alarm.observed or 0)}, against "
        f"{percent(alarm.expected)} in the model's cohort. {'That has passed.' if alarm.until else advice}"
    )


def _awaited(monitor: Monitor, phrases: Phrases) -> str:
    parts = []
    if waiting := monitor.outcomes - monitor.judged:
        parts.append(
            f"Not counted yet: {counted(waiting, 'outcome')} from days that lack too many others, since the "
            f"first to come in mislead. A day counts with {NEARLY_ALL:.0%} of its outcomes, or after "
            f"{WAITING_DAYS} days with half. Report those without the event too."
            + " Some of each month must be followed to the horizon."
            * (phrases.outcome.type == "time_to_event")
        )
    if monitor.coverage is not None and monitor.coverage < NEARLY_ALL:
        parts.append(
            f"Only {percent(monitor.coverage)} of the judged days' predictions have an outcome. The figures "
            "hold only if the others are like them."
        )
    return " ".join(parts)


def _of_shadow(trial: ShadowTrial) -> str:
    verdict = {
        "better": "is shown to predict better than the target",
        "worse": "is shown to predict worse than the target",
        "undecided": "is not yet shown to be better or worse than the target",
    }[trial.verdict]
    message = f"In {counted(trial.patients, 'patient')}, the shadow {verdict}."
    if trial.difference.low is not None:
        metric = "Brier score" if trial.metric == "brier" else "squared error"
        message += (
            f" Its {metric} less the target's is {stated(trial.difference, number)}, and lower is better."
        )
    if trial.unanswered:
        message += f" It gave no answer for {counted(trial.unanswered, 'row')} that the target answered."
    return message
