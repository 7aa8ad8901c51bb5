"""How well models predict, and whether acting on them would help."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from plurisk.core.evaluate.results import Appraisal
from plurisk.core.metrics.decisions import NetBenefit
from plurisk.core.values import Estimate
from plurisk.core.wording import exact_percent, interval, joined, number, percent, score, whole
from plurisk.reports.charts.performance import calibration_chart, net_benefit_chart
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Entry, Figure, Finding, Table, View
from plurisk.reports.roster import MOST_CURVES, Roster
from plurisk.reports.wording import Quantity, metric_guide, metric_name, part_shown

Metrics = Mapping[str, Estimate]
OUT_OF_FOLD = "Out of fold: each patient is scored by a fit that never saw them."
INTERVALS = "Brackets and whiskers are 95% confidence intervals."


def leading_metric(metrics: Metrics) -> str:
    return "roc_auc" if "roc_auc" in metrics else "rmse"


def main_metrics(metrics: Metrics) -> list[str]:
    """The few that fit across a page."""
    wanted = ("roc_auc", "rmse", "brier", "r_squared", "calibration_slope", "accuracy")
    return [name for name in wanted if name in metrics][:3]


def performance_finding(roster: Roster, metrics: Sequence[Metrics], where: str) -> Finding:
    key = leading_metric(metrics[0])
    name, guide = metric_name(key), metric_guide(key)
    values = [value for own in metrics if (value := own[key].value) is not None]
    if not values:
        return Finding("Performance", f"These patients don’t define the {name}.")
    if len(roster) == 1:
        figures = f"is {interval(metrics[0][key])}"
    elif roster.few:
        pairs = zip(roster.names, metrics, strict=True)
        figures = "is " + joined([f"{interval(own[key])} for {model}" for model, own in pairs])
    else:
        figures = f"runs from {score(min(values))} to {score(max(values))} over the {len(roster):,} models"
    return Finding("Performance", f"{where}, the {name} {figures}, where {guide[0].lower()}{guide[1:]}.")


def metrics_table(roster: Roster, metrics: Sequence[Metrics]) -> Table:
    """A few models stand side by side. Many take a row each."""
    if not roster.few:
        keys = main_metrics(metrics[0])
        return Table(
            "Metrics",
            [Column("Model"), *(Column(metric_name(key), score) for key in keys)],
            [[name, *(own[key] for key in keys)] for name, own in zip(roster.names, metrics, strict=True)],
        )
    guided = len(roster) <= 2
    columns = [
        Column("Metric"),
        *(Column(name, score) for name in roster.names),
        *[Column("To read it")] * guided,
    ]
    return Table(
        "Metrics",
        columns,
        [
            [metric_name(key), *(own.get(key) for own in metrics), *[metric_guide(key)] * guided]
            for key in metrics[0]
        ],
    )


def metrics_figure(roster: Roster, metrics: Sequence[Metrics]) -> Figure | None:
    key = leading_metric(metrics[0])
    if len(roster) == 1 or metrics[0][key].value is None:
        return None
    rows = [
        Row(name, [(series, own[key])], interval(own[key]))
        for name, series, own in zip(roster.names[:MOST_ROWS], roster.series, metrics, strict=False)
    ]
    chart = estimates_chart(rows, replace(roster.legend, shown=False), Ruler(metric_name(key)))
    caption = f"{metric_guide(key)}.{part_shown(len(rows), len(roster), 'models')}"
    return Figure(f"{metric_name(key)} by model", caption, [View(chart)])


def appraisal_blocks(roster: Roster, appraisals: Sequence[Appraisal]) -> list[Figure | Table | None]:
    """Calibration, and for risks the decision curve and what happens at each threshold."""
    first = appraisals[0]
    quantity = Quantity.of(roster.outcome, first.class_)
    drawn = list(zip(roster.series[:MOST_CURVES], appraisals, strict=False))
    part = part_shown(len(drawn), len(roster), "models")
    each = list(zip(roster.names[:MOST_CURVES], appraisals, strict=False))
    points = Table(
        "Calibration",
        [Column("Model"), Column("Rows", whole), Column("Predicted", number), Column("Observed", number)],
        [(name, p.rows, p.predicted, p.observed) for name, own in each for p in own.calibration.curve],
    )
    calibration = Figure(
        "Calibration and discrimination" if quantity.is_share else "Calibration",
        "Patients are grouped by their prediction. Groups on the diagonal fare as predicted."
        + (" An ROC curve nearer the top left corner separates patients better." if quantity.is_share else "")
        + part,
        [View(calibration_chart(drawn, roster.legend, quantity), points)],
    )
    if not first.net_benefit:
        return [calibration]
    benefits = Table(
        "Net benefit",
        [Column("Model"), *(Column(title, number) for title in ("Threshold", "Net benefit", "Treat all"))],
        [(name, p.threshold, p.model, p.treat_all) for name, own in each for p in own.net_benefit],
    )
    benefit = Figure(
        "Net benefit",
        "True cases found for each patient, less the false alarms weighted by the threshold. "
        f"A model helps where its curve lies above both treating all and treating none.{part}",
        [View(net_benefit_chart(drawn, roster.legend), benefits)],
    )
    return [calibration, benefit, _thresholds_table(each, roster.few, part) if first.thresholds else None]


def _thresholds_table(each: Sequence[tuple[str, Appraisal]], few: bool, part: str) -> Table:
    """A few models are set side by side at each threshold. Of a crowd, the page prints the base model."""
    several = len(each) > 1
    shares = {
        "alert_rate": "Flagged",
        "sensitivity": "Sensitivity",
        "specificity": "Specificity",
        "positive_predictive_value": "Positive predictive value",
        "negative_predictive_value": "Negative predictive value",
    }
    pairs = [(name, at) for name, own in each for at in own.thresholds]
    rows: list[list[Entry]] = [
        [at.threshold, *[name] * several, *(getattr(at, share) for share in shares)]
        for name, at in (sorted(pairs, key=lambda pair: pair[1].threshold) if few else pairs)
    ]
    columns = [Column("Threshold", exact_percent), *[Column("Model")] * several]
    columns += [Column(title, percent) for title in shares.values()]
    caption = f"A patient is flagged when their risk is at or above the threshold.{part}"
    most = MOST_ROWS if few else min(len(each[0][1].thresholds), MOST_ROWS)
    return Table("At each threshold", columns, rows, caption, most)


def appraisal_findings(appraisal: Appraisal, subject: str) -> list[Finding]:
    """`subject` names the model within a sentence."""
    calibration, faults = appraisal.calibration, []
    for estimate, ideal, below, above in (
        (calibration.intercept, 0, "too high on average", "too low on average"),
        (calibration.slope, 1, "too extreme", "too close to the average"),
    ):
        if (
            estimate.low is not None
            and estimate.high is not None
            and not estimate.low <= ideal <= estimate.high
        ):
            faults.append(below if estimate.high < ideal else above)
    verdict = f"are {joined(faults)}" if faults else "show no clear miscalibration"
    if calibration.slope.low is None and not faults:
        verdict = "can’t be checked for calibration on these patients"
    text = f"The predictions of {subject} {verdict}. The slope is {interval(calibration.slope)}"
    if calibration.observed_expected:
        text += f" and observed / expected is {interval(calibration.observed_expected)}"
    findings = [Finding("Calibration", f"{text}, where 1 is ideal.")]
    if appraisal.net_benefit:
        findings.append(Finding("Usefulness", _usefulness(appraisal.net_benefit, subject)))
    return findings


def _usefulness(curve: Sequence[NetBenefit], subject: str) -> str:
    def helps(point: NetBenefit) -> bool:
        """Where few are flagged the curve wanders about zero, so its interval must clear that."""
        beats_all = (point.model.value or 0) > (point.treat_all.value or 0) + 1e-9
        return beats_all and (point.model.low or 0) > 0

    run = max((list(points) for helping, points in groupby(curve, helps) if helping), key=len, default=[])
    if len(run) < 2:
        return f"Over no range of thresholds does {subject} clearly beat treating all and treating none."
    span = f"from {exact_percent(run[0].threshold)} to {exact_percent(run[-1].threshold)}"
    return (
        f"Acting on {subject} is estimated to beat both treating all and treating none at thresholds {span}."
    )
