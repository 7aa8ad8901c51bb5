"""How well models predict, and whether acting on them would help."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from plurisk.core.evaluate.results import Appraisal, AverageModel
from plurisk.core.values import Estimate
from plurisk.core.wording import exact_percent, interval, listed, number, percent, plain, score, whole
from plurisk.findings.names import metric_guide, metric_name
from plurisk.findings.signal import leading_metric
from plurisk.findings.subjects import Quantity
from plurisk.reports.charts.performance import calibration_chart, net_benefit_chart
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Entry, Figure, Table, View, part_shown
from plurisk.reports.roster import MOST_CURVES, Roster
from plurisk.reports.sections.smooth_calibration import smooth_calibration_figure

Metrics = Mapping[str, Estimate]
OUT_OF_FOLD = "Out of fold: each patient is scored by a fit that never saw them."
_SHARES = {
    "alert_rate": "Flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "positive_predictive_value": "Positive predictive value",
    "negative_predictive_value": "Negative predictive value",
}
_MOST_COLUMNS = 6
INTERVALS = "Brackets and whiskers are 95% confidence intervals."


def how_judged(roster: Roster) -> str:
    """Of models on their own dataset."""
    brought = [
        name for name, model in zip(roster.names, roster.models, strict=True) if model.origin == "imported"
    ]
    if not brought:
        return OUT_OF_FOLD
    others = f" For the others: {OUT_OF_FOLD[0].lower()}{OUT_OF_FOLD[1:]}" * (len(brought) < len(roster))
    return f"Nothing was fitted for {listed(brought)}: every patient is scored as the model stands.{others}"


def main_metrics(metrics: Metrics) -> list[str]:
    """The few that fit across a page."""
    wanted = (
        "roc_auc",
        *(["concordance", "scaled_deviance", "calibration_slope"] if "deviance" in metrics else []),
        "rmse",
        "scaled_brier" if "scaled_brier" in metrics else "brier",
        "r_squared",
        "calibration_slope",
        "accuracy",
    )
    return [name for name in wanted if name in metrics][:3]


def metrics_table(roster: Roster, metrics: Sequence[Metrics], baseline: AverageModel | None = None) -> Table:
    """A few models stand side by side, and many take a row each. The `baseline` comes last."""
    names = [*roster.names, *["The average for all"] * bool(baseline)]
    each: list[Mapping[str, Entry]] = [*metrics, *([baseline.metrics] if baseline else [])]
    caption = "The average for all gives every patient the same prediction." if baseline else ""
    if not roster.few:
        keys = main_metrics(metrics[0])
        return Table(
            "Metrics",
            [Column("Model"), *(Column(metric_name(key), score) for key in keys)],
            [[name, *map(own.get, keys)] for name, own in zip(names, each, strict=True)],
            f"{guide_to(keys)} {caption}".strip(),
        )
    columns = [Column("Metric"), Column("To read it", remark=True), *(Column(name, score) for name in names)]
    rows: list[list[Entry]] = [
        [metric_name(key), metric_guide(key), *(own.get(key) for own in each)] for key in metrics[0]
    ]
    return Table("Metrics", columns, rows, caption)


def guide_to(keys: Sequence[str]) -> str:
    """How to read these metrics, for a table that has one in each column."""
    return " ".join(
        f"{metric_name(key)}: {guide[0].lower()}{guide[1:]}." for key in keys if (guide := metric_guide(key))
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
    scores = [(name, own[key]) for name, own in zip(roster.names, metrics, strict=False)]
    table = Table("Metrics", [Column("Model"), Column(metric_name(key), score)], scores)
    return Figure(f"{metric_name(key)} by model", caption, [View(chart, whole=table)])


def appraisal_blocks(roster: Roster, appraisals: Sequence[Appraisal]) -> list[Figure | Table | None]:
    """Calibration, and for risks the decision curve and what happens at each threshold."""
    risks = [
        (model, own) for model, own in zip(roster.models, appraisals, strict=False) if not model.gives_points
    ]
    if len(risks) < len(appraisals):
        cut_offs = [
            _cut_offs_table(name, own, model.lower_is_riskier)
            for name, model, own in zip(roster.names[:MOST_CURVES], roster.models, appraisals, strict=False)
            if model.gives_points and own.thresholds
        ]
        blocks = risks and appraisal_blocks(Roster([model for model, _ in risks]), [own for _, own in risks])
        return [*(blocks or []), *cut_offs]
    if any(all(point.observed.value is None for point in own.calibration.curve) for own in appraisals):
        return []
    first = appraisals[0]
    quantity = Quantity.labelled(roster.phrases, first.class_)
    drawn = list(zip(roster.lines, appraisals, strict=False))
    part = part_shown(len(drawn), len(roster), "models")
    each = list(zip(roster.names[:MOST_CURVES], appraisals, strict=False))
    points = Table(
        "Calibration",
        [Column("Model"), Column("Rows", whole), Column("Predicted", number), Column("Observed", number)],
        [(name, p.rows, p.predicted, p.observed) for name, own in each for p in own.calibration.curve],
    )
    with_curves = Table(
        points.title,
        [*points.columns, Column("Sensitivity", number), Column("Specificity", number)],
        [(*row, None, None) for row in points.rows]
        + [
            (name, None, None, None, p.sensitivity, p.specificity)
            for name, own in each
            for p in own.roc_curve
        ],
    )
    calibration = Figure(
        "Calibration and discrimination" if quantity.is_share else "Calibration",
        "Patients are grouped by their prediction. Groups on the diagonal fare as predicted."
        + (" An ROC curve nearer the top left corner separates patients better." if quantity.is_share else "")
        + part,
        [
            View(
                calibration_chart(drawn, roster.line_legend, quantity),
                points,
                whole=with_curves if first.roc_curve else None,
            )
        ],
    )
    smooth = smooth_calibration_figure(each, quantity.noun, quantity.is_share)
    if not first.net_benefit:
        return [calibration, smooth]
    benefits = Table(
        "Net benefit",
        [Column("Model"), *(Column(title, number) for title in ("Threshold", "Net benefit", "Treat all"))],
        [(name, p.threshold, p.model, p.treat_all) for name, own in each for p in own.net_benefit],
    )
    benefit = Figure(
        "Net benefit",
        "True cases found for each patient, less the false alarms weighted by the threshold. A model helps "
        "where its curve lies above both treating all and treating none, but a small lead may be "
        f"chance.{part}",
        [View(net_benefit_chart(drawn, roster.line_legend), benefits)],
    )
    return [
        calibration,
        smooth,
        benefit,
        _benefits_table(each, roster.few, part) if first.thresholds else None,
        _thresholds_table(each, roster.few, part) if first.thresholds else None,
    ]


def _benefits_table(each: Sequence[tuple[str, Appraisal]], few: bool, part: str) -> Table:
    """A few models take a column each, and a crowd's a row each."""
    first = each[0][1]
    curve = {point.threshold: point for point in first.net_benefit}
    thresholds = [at.threshold for at in first.thresholds]
    names = [*(name for name, _ in each), "Treat all"]
    benefits = [[at.net_benefit for at in own.thresholds] for _, own in each]
    benefits.append([curve[one].treat_all for one in thresholds])
    caption = (
        "Treating none scores 0. A net benefit of 0.050 is worth five more true cases found among 100 "
        f"patients, with no more false alarms.{part}"
    )
    if few or len(thresholds) > _MOST_COLUMNS:
        columns = [Column("Threshold", exact_percent), *(Column(name, score) for name in names)]
        rows: list[Sequence[Entry]] = list(zip(thresholds, *benefits, strict=True))
    else:
        columns = [Column("Model"), *(Column(f"At {exact_percent(one)}", score) for one in thresholds)]
        rows = [[name, *own] for name, own in zip(names, benefits, strict=True)]
    return Table("Net benefit at each threshold", columns, rows, caption)


def _cut_offs_table(name: str, appraisal: Appraisal, lower_is_riskier: bool) -> Table:
    columns = [Column("Points", plain), *(Column(title, percent) for title in _SHARES.values())]
    rows = [[at.threshold, *(getattr(at, share) for share in _SHARES)] for at in appraisal.thresholds]
    caption = f"{name} flags a patient with these points or {'fewer' if lower_is_riskier else 'more'}."
    return Table("At each cut-off", columns, rows, caption, most=len(rows))


def _thresholds_table(each: Sequence[tuple[str, Appraisal]], few: bool, part: str) -> Table:
    """A few models are set side by side at each threshold. Of a crowd, the page prints the base model."""
    several = len(each) > 1
    pairs = [(name, at) for name, own in each for at in own.thresholds]
    rows: list[list[Entry]] = [
        [at.threshold, *[name] * several, *(getattr(at, share) for share in _SHARES)]
        for name, at in (sorted(pairs, key=lambda pair: pair[1].threshold) if few else pairs)
    ]
    columns = [Column("Threshold", exact_percent), *[Column("Model")] * several]
    columns += [Column(title, percent) for title in _SHARES.values()]
    caption = f"A patient is flagged when their risk is at or above the threshold.{part}"
    most = MOST_ROWS if few else min(len(each[0][1].thresholds), MOST_ROWS)
    return Table("At each threshold", columns, rows, caption, most)
