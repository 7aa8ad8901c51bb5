"""A model's figures in each period, and the gaps between subgroups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plurisk.core.evaluate.results import Change, ModelEvaluation, Period
from plurisk.core.values import Estimate
from plurisk.core.wording import Format, exact_percent, named, number, percent, plain, score, whole
from plurisk.findings.names import metric_name
from plurisk.findings.subjects import FEW, Quantity
from plurisk.reports.charts.over_time import periods_chart
from plurisk.reports.layout import Column, Figure, Section, Table, View

# The figures of a smaller group come close to being its patients' own.
FEWEST_PATIENTS = 10

_UNDEFINED = Estimate(value=None)


@dataclass(frozen=True)
class _Measure:
    """`key` is its name in a `Change`, and `ideal` is drawn as a line."""

    key: str
    title: str
    of: Callable[[Period], Estimate]
    show: Format = score
    ideal: float | None = None


def over_time_section(
    names: Sequence[str], entries: Sequence[ModelEvaluation], quantity: Quantity
) -> Section | None:
    """Of a few models, or else of the first."""
    pairs = list(zip(names, entries, strict=True))[: None if len(entries) <= FEW else 1]
    if (drift := entries[0].drift) is None or not entries[0].periods:
        return None
    blocks: list[Figure | Table | None] = []
    for name, entry in pairs:
        periods = [one for one in entry.periods if one.patients >= FEWEST_PATIENTS]
        whose, changes = f": {name}" * (len(entries) > 1), entry.drift.changes if entry.drift else []
        for title, choice, measures, first in _figures(entry, quantity):
            views = [view for one in measures if (view := _view(periods, one, changes))]
            blocks += [Figure(title + whose, "", views, choice, min(first, len(views) - 1))] if views else []
    text = (
        f"By {drift.period} of {named(drift.column)}. Whiskers are each period’s own 95% interval, so about "
        "one in twenty misses by chance. The test for drift allows for that, and an orange line marks "
        "where it puts a change. A period whose outcomes aren't all in has only its predictions."
    )
    text += f" Any {drift.period} of fewer than {FEWEST_PATIENTS} patients is left out, for privacy."
    return Section("Over time", blocks, text)


def _figures(entry: ModelEvaluation, quantity: Quantity) -> list[tuple[str, str, list[_Measure], int]]:
    def metric(key: str, ideal: float | None = None) -> _Measure:
        return _Measure(key, metric_name(key), lambda one: one.metrics.get(key, _UNDEFINED), score, ideal)

    def alerts(k: int) -> _Measure:
        title = f"Alert rate at {_threshold(entry, thresholds[k])}"
        return _Measure("", title, lambda one: one.thresholds[k].alert_rate, percent)

    thresholds = [one.threshold for one in entry.periods[0].thresholds]
    noun, show = ("risk", percent) if quantity.is_share else ("mean", number)
    level = metric("observed_expected", 1) if quantity.is_share else metric("calibration_intercept", 0)
    return [
        ("The outcome", "", [_Measure("observed", f"Observed {noun}", lambda one: one.observed, show)], 0),
        ("Calibration", "Metric", [level, metric("calibration_slope", 1)], 0),
        ("Discrimination", "Metric", [metric("roc_auc" if quantity.is_share else "r_squared")], 0),
        ("Alerts", "Threshold", [alerts(k) for k in range(len(thresholds))], _most_telling(entry)),
    ]


def _threshold(entry: ModelEvaluation, threshold: float) -> str:
    """Only risks have a net benefit."""
    return exact_percent(threshold) if entry.net_benefit else f"{plain(threshold)} points"


def _most_telling(entry: ModelEvaluation) -> int:
    """The threshold nearest the average risk, or the cut-off that flags about as many as have the event."""
    average = entry.baseline.prediction if entry.baseline else 0
    places = [one.threshold if entry.net_benefit else one.alert_rate.value or 0 for one in entry.thresholds]
    return min(range(len(places)), key=lambda k: abs(places[k] - average), default=0)


def _view(periods: Sequence[Period], measure: _Measure, changes: Sequence[Change]) -> View | None:
    series = {measure.title: [measure.of(one) for one in periods]}
    if all(estimate.value is None for estimate in series[measure.title]):
        return None
    if measure.key == "observed" and any(one.predicted.value is not None for one in periods):
        series["Mean prediction"] = [one.predicted for one in periods]
    since = next((change.since for change in changes if change.measure == measure.key), None)
    chart = periods_chart(periods, series, measure.show, measure.ideal, since)
    columns = [Column("Period"), Column("Patients", whole), Column("Events", whole)]
    table = Table(
        measure.title,
        columns + [Column(title, measure.show) for title in series],
        [
            [one.period, one.patients, one.events, *(own[k] for own in series.values())]
            for k, one in enumerate(periods)
        ],
        most=len(periods),
    )
    return View(chart, table, measure.title)


def gaps_table(name: str, entry: ModelEvaluation) -> Table | None:
    groups = [
        (group, group.gap) for group in entry.subgroups if group.gap and group.patients >= FEWEST_PATIENTS
    ]
    if not groups:
        return None
    wanted = ("roc_auc", "observed_expected", "rmse", "calibration_intercept")
    keys = [
        key for key in wanted if any(gap.metrics.get(key, _UNDEFINED).value is not None for _, gap in groups)
    ][:2]
    thresholds = groups[0][1].thresholds
    nearest = [_most_telling(entry)] if thresholds else []
    columns = [
        Column("Group"),
        Column("Size", remark=True),
        Column("Less"),
        *(Column(metric_name(key), score) for key in keys),
    ]
    for k in nearest:
        at = _threshold(entry, thresholds[k].threshold)
        columns += [Column(f"Sensitivity at {at}", score), Column(f"Alert rate at {at}", score)]
    rows = [
        [
            f"{group.column}: {group.level or 'missing'}",
            "Too few to rely on" * group.small,
            gap.reference,
            *(gap.metrics[key] for key in keys),
            *(one for k in nearest for one in (gap.thresholds[k].sensitivity, gap.thresholds[k].alert_rate)),
        ]
        for group, gap in groups
    ]
    caption = (
        f"For {name}: each group less the largest of its column, with a 95% interval from the same samples "
        "of patients. Each interval stands alone, and groups at different risk will differ in their alerts."
    )
    return Table("Gaps between groups", columns, rows, caption)
