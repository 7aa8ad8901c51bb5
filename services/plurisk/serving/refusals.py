"""Why a model shouldn't serve, by what its own findings say."""

from collections.abc import Sequence

from plurisk.core.cohort.intervals import REPEATED_EVENTS
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.values import Notice, Remedy
from plurisk.findings.assembly import scores_of, with_appraisal
from plurisk.findings.calibration import calibration_finding
from plurisk.findings.signal import any_signal
from plurisk.findings.subjects import Quantity
from plurisk.schemas.models import FittedModel

FORCE = Remedy.question("Answer all the same, for research", force=True)


def refusal_of(models: Sequence[FittedModel], appraisal: Appraisal) -> Notice | None:
    """Of a model, or of a set's members. The first gives the value, and has the `appraisal`."""
    first, scores = models[0], scores_of(models)
    warned = {one.code: one for one in first.warnings}
    if repeated := warned.get(REPEATED_EVENTS):
        return Notice(code=repeated.code, message=f"This model shouldn't serve. {repeated.message}")
    if doubt := warned.get("doubtful_scale"):
        return _refusal(doubt.code, doubt.message, "Import it again on the right scale.", first, appraisal)
    if doubt := warned.get("reversed_score"):
        # More points may mean less risk, as in Braden's scale.
        way_on = "Import it again with the right outcome, or recalibrate it."
        return None if first.gives_points else _refusal(doubt.code, doubt.message, way_on, first, appraisal)
    if not any_signal(scores):
        return no_signal(first, appraisal)
    return None if first.gives_points else miscalibration(first, appraisal)


def no_signal(model: FittedModel, appraisal: Appraisal, of_study: bool = False) -> Notice:
    why = (
        "Its study found no signal. " * of_study
        + "It was not shown to be better than giving everyone the average."
    )
    way_on = (
        "Check it on more patients."
        if model.origin == "imported"
        else "More patients or other features may help."
    )
    return _refusal("no_signal", why, way_on, model, appraisal)


def miscalibration(model: FittedModel, appraisal: Appraisal) -> Notice | None:
    finding = calibration_finding(with_appraisal(scores_of([model])[0], appraisal))
    if finding.code != "miscalibrated":
        return None
    way_on = f"Recalibrate it, by POST /v1/models/{model.id}/recalibrations, and use the result."
    if model.coefficients and model.cohort and "imputed" in model.cohort.missing.treatments:
        way_on += " If its gaps are many, fitting it with missing set to 'multiple' may do better."
    if model.outcome.type == "multiclass" or model.origin == "recalibrated":
        way_on = "Run a study, or fit a model that is penalised or more flexible."
    return _refusal(finding.code, finding.message, way_on, model, appraisal)


def _refusal(code: str, why: str, way_on: str, model: FittedModel, appraisal: Appraisal) -> Notice:
    quantity, average = Quantity.labelled(Phrases.of(model), appraisal.class_), ""
    if appraisal.baseline:
        average = (
            f" The average {quantity.noun} in its cohort is {quantity.show(appraisal.baseline.prediction)}."
        )
    return Notice(code=code, message=f"This model shouldn't serve. {why}{average} {way_on}")


def refused(reason: Notice) -> InputError:
    return InputError(reason.message, remedies=[FORCE])
