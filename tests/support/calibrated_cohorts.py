"""Cohorts whose true calibration curve is known."""

import numpy as np

from plurisk.core.evaluate.smooth_calibration import Smoother
from plurisk.core.metrics.resampling import bootstrap
from plurisk.core.metrics.target import FollowUp, Target


def true_curve(predicted):
    """The predictions are too extreme, and too low."""
    return 1 / (1 + np.exp(-(0.2 + 0.8 * np.log(predicted / (1 - predicted)))))


def miscalibrated(kind, size, seed):
    """The target, the predictions and the patients. `repeated` has each patient three times."""
    rng = np.random.default_rng(seed)
    predicted = 1 / (1 + np.exp(-rng.normal(-1.7, 1.2, size)))
    risk, patients = true_curve(predicted), np.arange(size)
    event = rng.random(size) < risk
    if kind == "continuous":
        return Target(kind, risk + rng.normal(0, 0.1 + risk / 2)), predicted, patients
    if kind == "binary":
        return Target(kind, 1.0 * event), predicted, patients
    if kind == "repeated":
        return Target("binary", np.repeat(1.0 * event, 3)), np.repeat(predicted, 3), np.repeat(patients, 3)
    # The others die first, or have the event after the horizon.
    death, censoring = rng.exponential(2, size), rng.exponential(2, size)
    time = np.where(event, rng.random(size), death)
    cause = np.where(event | (death > 1), 1, 2) * (time <= censoring)
    return Target.of_follow_up(FollowUp(np.minimum(time, censoring), cause, 1.0)), predicted, patients


def smooth_curve(target, predicted, patients):
    """Rows of the prediction, the observed value, and its low and high."""
    smoother = Smoother.fit(target, predicted, patients)
    points = smoother.points(bootstrap({"smooth": smoother.shift}, target, patients, 0)["smooth"])
    return np.array([[p.predicted, p.observed.value, p.observed.low, p.observed.high] for p in points])


def coverage(kind, size, runs):
    """For each point of the curve, the share of cohorts in which the band holds the truth."""
    curves = np.array([smooth_curve(*miscalibrated(kind, size, seed)) for seed in range(runs)])
    truth = true_curve(curves[..., 0])
    return ((curves[..., 2] <= truth) & (truth <= curves[..., 3])).mean(axis=0)
