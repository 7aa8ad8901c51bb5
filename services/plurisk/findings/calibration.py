"""Whether predictions are right in size, in three answers: good, bad, or too imprecise to judge."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from plurisk.core.metrics.calibration import OBSERVED_OVER_EXPECTED_TOLERANCE, SLOPE_TOLERANCE
from plurisk.core.metrics.significance import critical_z, logit, z_score
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import by_count, interval, joined, number, percent, sentence, stated
from plurisk.findings.subjects import FEW, ModelScores, names_of

Verdict = Literal["calibrated", "miscalibrated", "calibration_imprecise"]
_UNKNOWN = Estimate(value=None)
# A group of patients is off if its odds differ from those predicted by half as much again.
_GROUP_OFF = math.log(1.5)
_NEARLY_PARTED = 0.998


@dataclass(frozen=True)
class Check:
    """An estimate is close if it lies in `close`, and is known to be if its interval lies in `safe`."""

    estimate: Estimate
    ideal: float
    close: tuple[float, float]
    safe: tuple[float, float]
    faults: tuple[str, str]

    def fault(self, tests: float) -> str | None:
        """What is wrong, if it is both beyond chance and large enough to matter."""
        value = self.estimate.value
        if value is None or self.close[0] <= value <= self.close[1]:
            return None
        return (
            self.faults[value > self.ideal]
            if abs(z_score(self.estimate, self.ideal)) > critical_z(tests)
            else None
        )

    @property
    def passed(self) -> bool:
        value, low, high = self.estimate.value, self.estimate.low, self.estimate.high
        if value is None or low is None or high is None:
            return False
        return self.close[0] <= value <= self.close[1] and self.safe[0] <= low and high <= self.safe[1]


def by_difference(metrics: Mapping[str, Estimate]) -> bool:
    """Whether the level is judged by the mean error, as a plain number's is, and not by a ratio."""
    return "rmse" in metrics and "observed_expected" not in metrics


def level_check(model: ModelScores) -> Check:
    """Observed over expected or, for a plain number, the mean error beside the RMSE."""
    faults = ("too high on average", "too low on average")
    if not by_difference(model.metrics):
        return Check(
            model.metrics.get("observed_expected", _UNKNOWN), 1, *OBSERVED_OVER_EXPECTED_TOLERANCE, faults
        )
    unit = model.metrics["rmse"].value or 0
    error = model.metrics.get("calibration_intercept", _UNKNOWN)
    return Check(error, 0, (-0.15 * unit, 0.15 * unit), (-0.25 * unit, 0.25 * unit), faults)


def _nearly_parted(model: ModelScores) -> bool:
    """Any risks short of certainty then look timid, and no recalibration should make them certain."""
    return (model.metrics.get("roc_auc", _UNKNOWN).value or 0) > _NEARLY_PARTED


def _slope_check(model: ModelScores) -> Check:
    slope = model.metrics.get("calibration_slope", _UNKNOWN)
    # Predictions that hardly vary differ mostly by fold, and a fold's average runs against its own outcomes.
    if (slope.value or 0) < 0 and (slope.high or 0) - (slope.low or 0) > 2:
        slope = _UNKNOWN
    if (slope.value or 0) > 1 and _nearly_parted(model):
        slope = _UNKNOWN
    return Check(slope, 1, *SLOPE_TOLERANCE, ("too extreme", "too close to the average"))


def _faults(model: ModelScores, among: int) -> list[str]:
    faults = [
        fault for check in (level_check(model), _slope_check(model)) if (fault := check.fault(2 * among))
    ]
    if faults or "rmse" in model.metrics or _nearly_parted(model):
        return faults
    # The right level and slope can hide a bend. These tests share a fifth of the usual chance.
    curve = model.calibration_curve
    return [
        f"too {'low' if seen > point.predicted else 'high'} near {percent(point.predicted, 0)}, where "
        f"{percent(seen, 0)} was observed"
        for point in curve
        if (seen := point.observed.value) is not None
        and abs(logit(seen) - logit(point.predicted)) > _GROUP_OFF
        and abs(seen - point.predicted) > 0.02
        and abs(z_score(point.observed, point.predicted)) > critical_z(5 * len(curve) * among)
    ][:2]


def calibration_verdict(model: ModelScores, among: int = 1) -> Verdict:
    """`among` counts the models that are judged together."""
    if _faults(model, among):
        return "miscalibrated"
    return (
        "calibrated" if level_check(model).passed and _slope_check(model).passed else "calibration_imprecise"
    )


def calibration_finding(model: ModelScores, among: int = 1, of: str = "") -> Finding:
    """`of` follows "the predictions", as in " of class 2"."""
    verdict, whose = calibration_verdict(model, among), f"predictions of {model.name}{of}"
    slope, level = model.metrics.get("calibration_slope", _UNKNOWN), level_check(model).estimate
    figures = []
    if slope.value is not None:
        figures.append(f"the calibration slope is {stated(slope)}")
    if level.value is not None and not by_difference(model.metrics):
        figures.append(f"observed / expected is {(interval if figures else stated)(level)}")
    detail = f" {sentence(joined(figures))}, where 1 is ideal." if figures else ""
    if level.value is not None and by_difference(model.metrics):
        detail += f" The mean of observed less predicted is {interval(level, number)}."
    message = {
        "calibrated": f"The {whose} are adequately calibrated.",
        "miscalibrated": f"The {whose} are {joined(_faults(model, among))}.",
        "calibration_imprecise": f"These data are too imprecise to judge whether the {whose} are calibrated.",
    }[verdict]
    if _faults(model, among) == ["too extreme"]:
        message += " The high ones are too high, and the low ones too low."
    checks = (level_check(model), _slope_check(model))
    if verdict == "calibration_imprecise" and any(
        abs(z_score(c.estimate, c.ideal)) > critical_z() for c in checks
    ):
        detail += " That hints at a fault, which is too small or too unsure to claim among so many checks."
    if verdict == "calibrated" and model.out_of_fold:
        detail += " Out of fold the average is right for almost any model: only other patients can test it."
    values = {"model_id": model.id, "slope": slope.model_dump(), "level": level.model_dump()}
    return Finding.model_validate({"code": verdict, "message": message + detail, "values": values})


def calibration_findings(models: Sequence[ModelScores], of: str = "") -> list[Finding]:
    """One for each of a few models. Of more, the first model's and a count."""
    models = [model for model in models if not (model.points or model.changing)]
    if not models or "calibration_slope" not in models[0].metrics:
        return []
    if len(models) <= FEW:
        return [calibration_finding(model, len(models), of) for model in models]
    verdicts = {model.id: calibration_verdict(model, len(models)) for model in models}
    bad, good, unsure = (
        [model for model in models if verdicts[model.id] == verdict]
        for verdict in ("miscalibrated", "calibrated", "calibration_imprecise")
    )
    parts = [
        f"{'all' if len(group) == len(models) else format(len(group), ',')} "
        f"{by_count(len(group), 'is', 'are')} {words}"
        for group, words in (
            (good, "adequately calibrated"),
            (unsure, "too imprecisely measured to judge"),
            (bad, "miscalibrated" + (f": {names_of(bad)}" if len(bad) < len(models) else "")),
        )
        if group
    ]
    tally = Finding(
        code="calibration_of_models",
        message=f"Of the {len(models):,} models, {joined(parts)}.",
        values={"verdicts": {**verdicts}},
    )
    return [calibration_finding(models[0], len(models), of), tally]
