"""Whether the risks hold at each of a model's further horizons."""

from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import AtHorizon
from plurisk.core.values import Finding
from plurisk.core.wording import interval, percent, stated
from plurisk.findings.calibration import calibration_finding, calibration_verdict
from plurisk.findings.subjects import ModelScores


def miscalibrated_horizons(horizons: Sequence[AtHorizon]) -> list[float]:
    scores = {one.horizon: ModelScores("", "", one.metrics) for one in horizons}
    return [at for at, own in scores.items() if calibration_verdict(own, len(scores)) == "miscalibrated"]


def horizon_findings(model: ModelScores, horizons: Sequence[AtHorizon], phrases: Phrases) -> list[Finding]:
    """The main horizon has the usual findings."""
    findings = []
    for one in () if model.changing else horizons:
        if one.horizon == getattr(phrases.outcome, "horizon", None):
            continue
        within, values = phrases.within(one.horizon), {"model_id": model.id, "horizon": one.horizon}
        if one.observed.value is None:
            message, verdict = f"Follow-up is too short to judge the risk {within}.", None
        else:
            own = replace(model, metrics=one.metrics, calibration_curve=(), out_of_fold=False)
            calibration = calibration_finding(own, len(horizons), " for that time")
            message, verdict = (
                f"The observed risk {within} is {stated(one.observed, percent)}, and the ROC AUC "
                f"{interval(one.metrics['roc_auc'])}. {calibration.message}",
                calibration.code,
            )
        values |= {"calibration": verdict}
        findings.append(Finding.model_validate({"code": "horizon", "message": message, "values": values}))
    return findings
