"""Moving and stretching a model's predictions to fit a cohort (Steyerberg 2019, chapter 20)."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.intervals import refuse_changing
from plurisk.core.errors import FitError, InputError
from plurisk.core.families.inference import Method, Recalibration, Update
from plurisk.core.families.recipe import AverageRecipe, Recipe, finite_predictions, fixed_gaps, fold_seed
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.amounts import log_amounts, smallest_amount
from plurisk.core.metrics.calibration import certainties, log_odds, row_deviances, row_slopes, unrounded
from plurisk.core.metrics.target import Target
from plurisk.core.models.average import Average
from plurisk.core.models.averaging import averaged, gaps_for
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.imported_parts import Points, gives_points
from plurisk.core.models.links import Identity, Sigmoid
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.recalibrated import SMALLEST_RISK, Recalibrated
from plurisk.core.values import Device, Floats, Ints

INNER_FOLDS = 5


def recalibrated(made: Recalibration, parent: PredictionFunction, of_risk: bool) -> PredictionFunction:
    """A regression stays a regression, so that it still has an equation."""
    if (
        not made.logged
        and isinstance(parent, Pipeline)
        and isinstance(own := parent.predictor, Linear)
        and type(parent.link) in (Sigmoid, Identity, Points)
    ):
        predictor = Linear(made.slope * own.weights, made.slope * own.bias + made.intercept)
        return replace(parent, predictor=predictor, link=Sigmoid() if of_risk else Identity())
    return Recalibrated(parent, made.intercept, made.slope, of_risk, made.zero_as, made.one_as, made.logged)


def check_recalibration(parent: Model, method: Method) -> None:
    if parent.classes:
        raise InputError("A model of several classes has no single intercept and slope to recalibrate.")
    if method == "intercept" and gives_points(parent.pipeline):
        raise InputError("Points need a slope as well to become risks. Use the method 'slope'.", "/method")


def recalibrate(
    method: Method, outputs: Floats, target: Target, patients: Ints, points: bool
) -> Recalibration:
    """`outputs` (rows,) are the parent's. `auto` is the closed test of Vergouwe et al. (2017), at 5%."""
    refuse_changing(target, "A recalibration", "/dataset_id")
    target, x, zero_as, one_as = target.by_risk(outputs), outputs, None, None
    if target.skewed:
        x, zero_as = log_amounts(target.y, outputs), smallest_amount(target.y)
    elif target.kind != "continuous" and not points:
        zero_as, one_as = certainties(outputs)
        x = log_odds(unrounded(outputs, zero_as, one_as), SMALLEST_RISK)
    fits: dict[Update, tuple[float, float]] = {}
    if not points:
        fits = {"none": (0.0, 1.0), "intercept": (_fit(target, np.ones((1, len(x))), x)[0], 1.0)}
    if _defines_a_slope(target, x):
        centre, unit = x.mean(), x.std()
        level, slope = _fit(target, np.array([np.ones(len(x)), (x - centre) / unit]), 0 * x)
        fits["slope"] = level - slope * centre / unit, slope / unit
    elif method == "slope" or points:
        raise FitError(
            "These patients, or those outside one fold, define no slope: the predictions are all the same, "
            "or they part the outcomes perfectly. Use more patients"
            + " or the method 'intercept'" * (not points)
            + "."
        )
    deviances = {name: _deviance(target, a + b * x) for name, (a, b) in fits.items()}
    fullest: Update = "slope" if "slope" in fits else "intercept"
    excess = _design_effect(target, fits[fullest][0] + fits[fullest][1] * x, patients)
    p_values = {
        name: float(
            scipy.special.chdtrc(len(fits) - 1 - k, max(deviances[name] - deviances[fullest], 0) / excess)
        )
        for k, name in enumerate(list(fits)[:-1])
    }
    chosen = (
        next((name for name, p in p_values.items() if p >= 0.05), fullest) if method == "auto" else method
    )
    intercept, slope = fits[chosen]
    return Recalibration(
        method=method,
        chosen=chosen,
        intercept=intercept,
        slope=slope,
        deviances=deviances,
        p_values=p_values,
        zero_as=zero_as,
        one_as=one_as,
        logged=target.skewed,
    )


def _defines_a_slope(target: Target, x: Floats) -> bool:
    if target.kind == "continuous":
        return bool(np.ptp(x) > 0)
    cases, others = (x[(target.y == y) & (target.weights > 0)] for y in (1, 0))
    return bool(len(cases) and len(others) and cases.min() < others.max() and others.min() < cases.max())


def _by_least_squares(target: Target) -> bool:
    return target.kind == "continuous" and not target.skewed


def _deviance(target: Target, scores: Floats) -> float:
    if _by_least_squares(target):
        error = np.average((target.y - scores) ** 2, weights=target.sampling_weights)
        return float(target.counts.sum() * np.log(max(float(error), 1e-300)))
    return float(target.weights @ row_deviances(target, scores))


def _fit(target: Target, design: Floats, offset: Floats) -> Floats:
    """Weighted least squares, or a logistic or log-linear regression. `design` is (terms, rows)."""
    if _by_least_squares(target):
        roots = np.sqrt(target.weights)
        return np.linalg.lstsq((design * roots).T, (target.y - offset) * roots)[0].astype(np.float64)
    coefficients = np.zeros(len(design))
    for _ in range(200):
        scores = coefficients @ design + offset
        (pulls, curvatures), current = row_slopes(target, scores), _deviance(target, scores)
        information = (design * (target.weights * curvatures)) @ design.T
        step = np.linalg.pinv(information, hermitian=True) @ design @ (target.weights * pulls)
        if np.abs(step).max() < 1e-10 * (1 + np.abs(coefficients).max()):
            return coefficients + step
        step *= min(1, 5 / np.abs(step).max())
        while _deviance(target, scores + step @ design) > current * (1 + 1e-12):
            step /= 2
        coefficients = coefficients + step
    raise FitError("The recalibration doesn't converge. Check that the cohort has both outcomes.")


def _design_effect(target: Target, scores: Floats, patients: Ints) -> float:
    """How much weights and repeated patients inflate a likelihood ratio (Rao and Scott 1984). Else 1.

    Sampling weights may inflate the slope's variance more than the intercept's, so the larger counts.
    """
    residuals = target.y - scores if _by_least_squares(target) else row_slopes(target, scores)[0]
    patient, pulls = np.unique(patients, return_inverse=True)[1], [residuals]
    if target.is_weighted:
        pulls.append(
            residuals * (scores - np.average(scores, weights=target.weights * residuals**2 + 1e-300))
        )
    effects = [
        np.square(np.bincount(patient, target.weights * own)).sum() / max(target.weights @ own**2, 1e-300)
        for own in pulls
    ]
    # A deviance of amounts has their unit, and is worth a likelihood once it is divided by their dispersion.
    dispersion = (
        target.weights @ residuals**2 / (target.weights @ row_slopes(target, scores)[1])
        if target.skewed
        else 1
    )
    return float(max(*effects, 1) * dispersion) or 1


def mended_average(made: Recalibration, average: Average, of_risk: bool) -> Average:
    """Each member is moved, so that the average stays the mean of its members, and within their range."""
    return Average(tuple(recalibrated(made, member, of_risk) for member in average.members))


@dataclass(frozen=True)
class MendedRecipe:
    """For a consensus that its study recalibrated: the members are refitted, and moved as they were."""

    parent: AverageRecipe
    made: Recalibration

    @property
    def accelerated(self) -> bool:
        return self.parent.accelerated

    def refit(self, cohort: Cohort, seed: int, device: Device) -> Average:
        average = self.parent.refit(cohort, seed, device)
        return mended_average(self.made, average, cohort.target.kind != "continuous")


@dataclass(frozen=True)
class RecalibrationRecipe:
    """If the `parent` `learns` from the same rows, its held-out predictions are what is mended."""

    parent: Recipe
    method: Method
    learns: bool = False

    @property
    def accelerated(self) -> bool:
        return self.parent.accelerated

    def refit(self, cohort: Cohort, seed: int, device: Device) -> PredictionFunction:
        function = self.parent.refit(cohort, seed, device)
        gaps = fixed_gaps(self) or gaps_for(function, cohort)
        outputs = averaged(function, gaps, cohort.matrix)
        if self.learns:
            fold = assign_folds(cohort.target, cohort.patients, INNER_FOLDS, seed)
            for k in np.unique(fold).tolist():
                inner = self.parent.refit(cohort.take(fold != k), fold_seed(seed, k), device)
                outputs[fold == k] = averaged(inner, gaps, cohort.matrix[fold == k])
        outputs = finite_predictions(outputs)[:, 0]
        found = recalibrate(self.method, outputs, cohort.target, cohort.patients, gives_points(function))
        return recalibrated(found, function, cohort.target.kind != "continuous")
