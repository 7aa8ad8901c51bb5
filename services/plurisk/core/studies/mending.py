"""Recalibrating a consensus on its own out-of-fold predictions."""

from dataclasses import replace
from itertools import islice

import numpy as np
import scipy

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.families.inference import Recalibration
from plurisk.core.families.recalibration import mended_average, recalibrate, recalibrated
from plurisk.core.families.recipe import FixedRecipe, cross_validate
from plurisk.core.families.training import Trained
from plurisk.core.metrics.resampling import draw_counts
from plurisk.core.metrics.scoring import row_terms
from plurisk.core.metrics.target import Target
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.links import Softmax
from plurisk.core.models.readiness import made_ready
from plurisk.core.models.recalibrated import SMALLEST_RISK
from plurisk.core.values import Bools, Floats, Ints

UNCHANGED = Recalibration(method="slope", chosen="none", intercept=0, slope=1, deviances={}, p_values={})


def mended(consensus: Trained, prepared: PreparedCohort, seed: int) -> tuple[Trained, Recalibration]:
    """Each fold is moved as the other folds ask, and each refit as a resample asks, so intervals hold it."""
    model, validation, cohort = consensus.model, consensus.validation, prepared.cohort
    of_risk = cohort.target.kind != "continuous"

    def fitted_to(rows: Bools | Ints | slice) -> Recalibration:
        outputs, target = validation.predictions[rows], cohort.target.take(rows)
        if target.kind == "multiclass":
            return _temperature(outputs, target)
        made = recalibrate("slope", outputs[:, 0], target, cohort.patients[rows], points=False)
        # A slope below 0 would turn every curve upside down.
        return made if made.slope > 0 else UNCHANGED

    def moved(made: Recalibration, average: PredictionFunction) -> Average:
        assert isinstance(average, Average)
        return mended_average(made, average, of_risk)

    if isinstance(spread := model.uncertainty, BootstrapSpread):
        counts = islice(draw_counts(cohort.patients, seed, len(spread.refits), block=1), 1, None)
        each = (fitted_to(np.repeat(np.arange(len(cohort)), own[0].astype(np.int64))) for own in counts)
        refits = (recalibrated(own, one, of_risk) for own, one in zip(each, spread.refits, strict=True))
        spread = replace(spread, refits=tuple(refits))
    made = fitted_to(slice(None))
    model = replace(model, pipeline=moved(made, model.pipeline), uncertainty=spread)
    model = made_ready(model, prepared, model.gaps)
    folds = {k: moved(fitted_to(validation.fold != k), one) for k, one in enumerate(validation.pipelines)}
    validation = cross_validate(prepared, FixedRecipe(model.pipeline), seed, "cpu", folds)
    return replace(consensus, model=model, validation=validation), made


def _temperature(probabilities: Floats, target: Target) -> Recalibration:
    """One slope for all classes' log probabilities (Guo et al. 2017)."""
    logs = np.log(probabilities.clip(SMALLEST_RISK))

    def deviance(slope: float) -> float:
        return float(2 * target.weights @ row_terms("log_loss", target, Softmax()(slope * logs)))

    best = scipy.optimize.minimize_scalar(deviance, bounds=(0, 20), method="bounded")
    deviances = {"none": deviance(1), "slope": float(best.fun)}
    return UNCHANGED.model_copy(update={"chosen": "slope", "slope": float(best.x), "deviances": deviances})
