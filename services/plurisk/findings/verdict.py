"""Whether a cohort supports risks for single patients, only a signal, or nothing."""

import math
from collections.abc import Sequence

from plurisk.core.evaluate.sample_size import SampleSize
from plurisk.core.metrics.calibration import SLOPE_TOLERANCE
from plurisk.core.metrics.significance import critical_z, standard_error
from plurisk.core.values import Estimate, Finding, Notice
from plurisk.core.wording import counted, interval, plain, score, sentence, stated
from plurisk.findings.calibration import calibration_finding, calibration_verdict
from plurisk.findings.names import metric_name
from plurisk.findings.signal import has_signal
from plurisk.findings.subjects import ModelScores, Quantity
from plurisk.schemas.studies import Verdict

# Riley's criteria plan for a slope near 1 without a penalty. One that is measured this well needs no plan.
SHOWN_SLOPE = SLOPE_TOLERANCE.close

_UNKNOWN = Estimate(value=None)
# By a warning's code, what would make any cohort look sufficient.
_PROVISOS = {
    "possible_leak": "a feature leaks the outcome",
    "follow_up_as_feature": "a feature leaks the outcome",
    "repeated_patients": "several rows are of one patient",
}


def verdict_of(
    best: ModelScores, consensus: ModelScores, size: SampleSize, second: ModelScores | None = None
) -> Verdict:
    """`best` is the best trial, with its `selection`, and `second` the consensus on a second cohort.

    No bootstrap refit enters, so their number can't.
    """
    if not has_signal(best):
        return "no_signal"
    if second and not_validated(consensus, second):
        return "not_validated"
    return "too_few_patients" if _doubt(best, consensus, size) else "supported"


def not_validated(consensus: ModelScores, second: ModelScores) -> Finding | None:
    """The verdict, if the consensus clearly fails on the `second` cohort. A small one shows no failure."""
    before, after = (one.metrics.get("roc_auc", _UNKNOWN) for one in (consensus, second))
    fall = ((before.value or 0) - (after.value or 0)) / math.hypot(
        *map(standard_error, (before, after)), 1e-9
    )
    calibration = calibration_finding(second)
    if not has_signal(second) and fall > critical_z(2):
        why = f"There its ROC AUC is {stated(after)}, against {interval(before)} out of fold."
        way_on = "Check that the two files measure and code the same things, or study the second by itself."
    elif calibration.code == "miscalibrated":
        why, way_on = (
            calibration.message,
            "Recalibrate it on the patients whom it is to serve, or study those.",
        )
    else:
        return None
    message = f"The consensus fails on the second cohort, so don’t use it as it stands. {why} {way_on}"
    values = {"calibration": calibration.values, "roc_auc": after.model_dump()}
    return Finding.model_validate({"code": "not_validated", "message": message, "values": values})


def _doubt(best: ModelScores, consensus: ModelScores, size: SampleSize) -> str | None:
    """Why single predictions can't be trusted, though there is signal."""
    if not (best.selection and best.selection.has_signal):
        return "the best model ranks patients beyond chance, but wasn’t shown to err less than the average"
    if calibration_verdict(consensus) == "miscalibrated":
        return "the consensus is miscalibrated on patients that it hasn’t seen"
    if not size.enough and not _slope_is_shown(consensus):
        return "there are too few patients for this many features"
    return None


def _slope_is_shown(consensus: ModelScores) -> bool:
    slope = consensus.metrics.get("calibration_slope", _UNKNOWN)
    return SHOWN_SLOPE[0] <= (slope.low or 0) and (slope.high or 2) <= SHOWN_SLOPE[1]


def verdict_finding(
    best: ModelScores,
    consensus: ModelScores,
    size: SampleSize,
    quantity: Quantity,
    warnings: Sequence[Notice],
    second: ModelScores | None = None,
) -> Finding:
    """The verdict, its figures and its rule."""
    verdict, selection = verdict_of(best, consensus, size), best.selection
    if verdict != "no_signal" and second and (failed := not_validated(consensus, second)):
        return failed
    things = {"risk": "risks"}.get(quantity.noun, "predictions")
    average = "the average risk" if quantity.noun == "risk" else "the average"
    figures = "The folds are too small to correct the best model’s score for its having been chosen."
    if selection:
        figures = (
            f"Allowing for its choice among {counted(selection.candidates, 'model')}, the best one’s "
            f"{metric_name(selection.metric, within=True)} is {score(selection.corrected_score.value or 0)}, "
            f"against {score(selection.baseline)} for giving everyone {average}: a gain of "
            f"{stated(selection.gain)}."
        )
    slope = consensus.metrics.get("calibration_slope", _UNKNOWN)
    if verdict == "no_signal":
        message = (
            f"No model was shown to do better than giving everyone {average}. {figures} Signal would need "
            "that interval to lie above 0. So no factor is named, and no prediction should be acted on. With "
            "more patients, a weak signal might yet show."
        )
    else:
        opening = f"these data support {things} for single patients"
        if doubt := _doubt(best, consensus, size):
            opening = f"there is signal, but {things} for single patients can’t be trusted: {doubt}"
        needed = "give no number" if size.needed is None else f"ask for about {size.needed:,}"
        measured = (
            "" if slope.value is None else f", and the consensus’s calibration slope is {interval(slope)}"
        )
        if provisos := dict.fromkeys(_PROVISOS[one.code] for one in warnings if one.code in _PROVISOS):
            opening = f"unless {' or '.join(provisos)}, {opening}"
        message = (
            f"{sentence(opening)}. {figures} There are "
            f"{counted(size.patients or 0, 'patient')}, Riley’s criteria {needed}{measured}. Support needs a "
            "gain above 0, no clear miscalibration, and either that many patients or a slope known to lie "
            f"between {plain(SHOWN_SLOPE[0])} and {plain(SHOWN_SLOPE[1])}."
        )
        if doubt:
            message += " What follows holds for the cohort as a whole."
    values = {
        "selection": selection and selection.model_dump(),
        "patients": size.patients,
        "patients_needed": size.needed,
        "calibration_slope": slope.model_dump(),
    }
    return Finding.model_validate({"code": verdict, "message": message, "values": values})


def row_caveats(verdict: Verdict) -> list[Notice]:
    """What every prediction of a study carries, since its reader may never see the study."""
    messages = {
        "not_validated": "The study's consensus failed on its second cohort. Don't act on this until it is "
        "recalibrated for patients like this one.",
        "too_few_patients": "The study's cohort doesn't support predictions for single patients. Take this "
        "one as rough.",
    }
    return [Notice(code=verdict, message=messages[verdict])] if verdict in messages else []
