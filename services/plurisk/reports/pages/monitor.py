"""What an alias's log shows, period by period."""

from collections.abc import Callable, Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.monitoring.results import WatchedPeriod
from plurisk.core.values import Estimate
from plurisk.core.wording import Format, counted, exact_percent, named, number, percent, plain, score, whole
from plurisk.findings.names import metric_name
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.over_time import periods_chart
from plurisk.reports.layout import EVERY_ROW, Column, Entry, Figure, Report, Section, Table, View, by_topic
from plurisk.schemas.monitoring import Monitor

Series = dict[str, Callable[[WatchedPeriod], Estimate | float | None]]

_IDEALS = {"observed_expected": 1, "calibration_slope": 1, "calibration_intercept": 0}
_MOST_INPUTS = 20


def monitor_report(monitor: Monitor, phrases: Phrases, points: bool) -> Report:
    quantity = Quantity.labelled(phrases, monitor.class_)
    own = [one for one in monitor.periods if one.target_id == monitor.target_id]
    return Report(
        kind="Monitor",
        title=f"The alias {named(monitor.alias)}: {monitor.status.replace('_', ' ')}",
        subtitle=[f"The {phrases.title}", counted(monitor.answered, "prediction"), monitor.target_id],
        findings=by_topic(monitor.findings),
        warnings=[],
        sections=[
            Section(
                "Outcomes",
                _outcome_figures(monitor, own, quantity, points),
                "Whiskers are each period’s own 95% interval, so about one in twenty misses by chance. The "
                "status comes from a sequential test, which allows for that and for every look. An orange "
                "line marks where it puts a change.",
            ),
            Section("Inputs", _input_figures(monitor, own, phrases)),
            Section("Periods", [_table(monitor, quantity, points)] if monitor.periods else []),
        ],
    )


def _view(
    monitor: Monitor,
    periods: Sequence[WatchedPeriod],
    label: str,
    series: Series,
    show: Format,
    feature: str | None = None,
    ideal: float | None = None,
) -> list[View]:
    """None if there is nothing to draw."""
    values = {
        title: [one if isinstance(one, Estimate) else Estimate(value=one) for one in map(of, periods)]
        for title, of in series.items()
    }
    if all(one.value is None for one in next(iter(values.values()))):
        return []
    starts = [one.since for one in monitor.alarms if one.feature == feature and not one.until]
    since = next((one.period for one in periods[::-1] if starts and one.start <= starts[0]), None)
    columns = [Column("Period"), *(Column(title, show) for title in values)]
    table = Table(label, columns, list(zip([one.period for one in periods], *values.values(), strict=True)))
    return [View(periods_chart(periods, values, show, ideal, since), table, label)]


def _outcome_figures(
    monitor: Monitor, periods: Sequence[WatchedPeriod], quantity: Quantity, points: bool
) -> list[Figure]:
    level: Series = {"Observed": lambda one: one.observed}
    level |= {} if points else {"Mean prediction": lambda one: one.predicted}
    observed = _view(monitor, periods, "Observed", level, percent if quantity.is_share else number)
    metrics = [
        view
        for key in (periods[0].metrics if periods else ())
        for of in [lambda one, key=key: one.metrics[key]]
        for view in _view(
            monitor, periods, metric_name(key), {metric_name(key): of}, score, None, _IDEALS.get(key)
        )
    ]
    figures = [Figure("Observed and predicted", "", observed), Figure("Performance", "", metrics, "Metric")]
    return [one for one in figures if one.views]


def _input_figures(monitor: Monitor, periods: Sequence[WatchedPeriod], phrases: Phrases) -> list[Figure]:
    shifts = {(one.period, shift.feature): shift for one in periods for shift in one.shifts}
    names = [
        *(one.feature for one in monitor.alarms if one.feature),
        *(s.feature for one in periods[-1:] for s in one.shifts),
    ]

    def of(name: str) -> Series:
        return {
            "Shift in its values": lambda one: shifts[one.period, name].distance or 0,
            "Empty or unreadable": lambda one: shifts[one.period, name].missing_in_cohort,
        }

    views = [
        view
        for name in [*dict.fromkeys(names)][:_MOST_INPUTS]
        for view in _view(
            monitor, [one for one in periods if one.shifts], phrases.heading(name), of(name), percent, name
        )
    ]
    caption = (
        "A shift is the share of patients who would have to move for the values to be spread as in the "
        "model’s cohort. Chance alone gives about 5% in a period of 250 patients, and more in a smaller one."
    )
    return [Figure("Each input, against the model’s cohort", caption, views, "Input")] if views else []


def _table(monitor: Monitor, quantity: Quantity, points: bool) -> Table:
    is_risk = quantity.is_share and not points
    threshold = monitor.threshold
    at = "" if threshold is None else f" at {(exact_percent if is_risk else plain)(threshold)}"
    columns = [
        Column("Period"),
        Column("Target", remark=True),
        Column("Rows", whole),
        Column("Withheld", percent),
    ]
    columns += [
        Column(f"Alerts{at}", percent),
        Column("Outcomes judged", whole),
        Column("Observed", quantity.show),
    ]
    columns += [Column("Predicted", quantity.show if not points else number), Column("Shifted inputs")]
    rows: list[list[Entry]] = [
        [
            *(one.period, None if one.target_id == monitor.target_id else "An earlier target"),
            *(one.volume, one.withheld, one.alert_rate, one.judged, one.observed, one.predicted),
            ", ".join([shift.feature for shift in one.shifts if shift.shifted][:5]),
        ]
        for one in monitor.periods[::-1]
    ]
    return Table("The latest first", columns, rows, most=EVERY_ROW)
