"""Whether a model still works as it did."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import Change, Drift, DriftKind, Period
from plurisk.core.values import Finding
from plurisk.core.wording import Format, by_count, counted, joined, named, number, percent, score, sentence
from plurisk.findings.names import metric_name
from plurisk.findings.subjects import ModelScores, Quantity

_KINDS: dict[DriftKind, str] = {
    "outcome_rate": "the outcome",
    "calibration": "calibration",
    "discrimination": "discrimination",
    "inputs": "the inputs",
}


def drift_findings(
    model: ModelScores, periods: Sequence[Period], drift: Drift | None, quantity: Quantity, phrases: Phrases
) -> list[Finding]:
    if drift is None or not periods:
        return []
    series = f"{counted(len(periods), drift.period)} from {periods[0].period} to {periods[-1].period}"
    if drift.detected:
        code, kinds = "drift", joined([_KINDS[kind] for kind in drift.kinds])
        changes = " ".join(_change(one, quantity, phrases) for one in drift.changes)
        message = (
            f"Over the {series}, {model.name} shows drift in {kinds}. {changes} Each date is the split that "
            "fits best: a change may have begun earlier, or been gradual."
        )
        if "calibration" in drift.kinds:
            message += (
                " A recalibration may mend the risks, and uses the patients since the change."
                * quantity.is_share
            )
    elif drift.tested:
        code, kinds = "no_drift_shown", joined([_KINDS[kind] for kind in drift.tested], "or")
        message = (
            f"Over the {series}, no drift was shown for {model.name}, in {kinds}. A small or recent change "
            "could go unseen."
        )
    else:
        code, message = (
            "drift_untested",
            f"The {series} hold too few patients to test {model.name} for drift.",
        )
    untested = [
        kind for kind in _KINDS if kind not in drift.tested and (kind != "calibration" or not model.points)
    ]
    if drift.tested and untested:
        message += f" These data don't allow a test of {joined([_KINDS[kind] for kind in untested], 'or')}."
    if waiting := [one.period for one in periods if not one.complete]:
        which = joined(waiting) if len(waiting) <= 3 else f"{len(waiting):,} {drift.period}s"
        message += (
            f" In {which}, too few outcomes are known so far, so only "
            f"{by_count(len(waiting), 'its', 'their')} inputs were tested."
        )
    values = {"model_id": model.id, **drift.model_dump(mode="json")}
    return [Finding(code=code, message=message, values=values)]


def _change(change: Change, quantity: Quantity, phrases: Phrases) -> str:
    show: Format = score
    if change.feature is not None:
        feature, show = phrases.feature(change.feature), number if change.measure == "mean" else percent
        what = {
            "mean": f"the mean of {feature}",
            "missing": f"the share of rows without a known value of {feature}",
            "share": f"the share of rows where {feature} is {named(change.level or '')}",
        }[change.measure]
    elif change.measure == "observed":
        what, show = f"the observed {quantity.noun if quantity.is_share else 'mean'}", quantity.show
    elif change.measure == "correlation":
        what = "the correlation of predictions with outcomes"
    else:
        what = metric_name(change.measure, within=True)
        what = what if change.measure == "observed_expected" else f"the {what}"
    if change.before is None or change.after is None:
        return sentence(f"{what} changed at {change.since}.")
    return f"From {change.since}, {what} is {show(change.after)}, against {show(change.before)} before."
