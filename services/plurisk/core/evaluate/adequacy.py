"""Whether a cohort has the patients that its model needs, judged by what the model explains out of fold."""

import math
from typing import Any

import numpy as np

from plurisk.core.evaluate.sample_size import (
    SampleSize,
    SampleSizePlan,
    max_r_squared,
    plan_sample_size,
    r_squared_name,
)
from plurisk.core.matrix import Cohort, candidate_parameters
from plurisk.core.metrics import scoring
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.metrics.weighted import count_distinct, variance
from plurisk.core.models.function import PredictionFunction
from plurisk.core.values import Floats
from plurisk.core.wording import counted, score

_SMALLEST = 1e-9
_FAR_MORE = 5


def model_sample_size(
    cohort: Cohort, function: PredictionFunction, predictions: Floats, patients: int | None = None
) -> SampleSize:
    """A model's splines and interactions count as parameters, and behind a reduction only its components."""
    parameters = candidate_parameters(cohort.features)
    if len(function.pipelines) == 1:
        encoder = function.pipelines[0].encoder
        inputs = encoder.encode(cohort.matrix[:1]).shape[1]
        parameters = inputs if encoder.reduction else max(inputs, parameters)
    return cohort_sample_size(
        cohort, predictions, parameters, whole_follow_up=function.curve_span is not None, patients=patients
    )


def cohort_sample_size(
    cohort: Cohort,
    predictions: Floats,
    parameters: int | None = None,
    *,
    whole_follow_up: bool = False,
    patients: int | None = None,
) -> SampleSize:
    """`predictions` are out of fold, (rows, outputs).

    Events after the horizon count only with `whole_follow_up`, for a model that learns from them. If the
    cohort is a sample, `patients` counts all that it was drawn from.

    The criteria are for a simple random sample. With weights, they are put in patients who are sampled as
    these were: unequal weights ask for more, and a surplus of cases for fewer.
    """
    target, patients = cohort.target, patients or count_distinct(cohort.patients)
    follow_up = target.follow_up
    if follow_up and not whole_follow_up:
        follow_up = follow_up.until(follow_up.horizon)
    # Intervals are parts of one follow-up, whereas each visit has a whole one.
    parts = len(target) / count_distinct(cohort.patients) if follow_up and follow_up.entry is not None else 1
    # These inputs come from data, so a request's bounds don't apply.
    plan = SampleSizePlan.model_construct(
        parameters=parameters or candidate_parameters(cohort.features), **_outcome(target, follow_up, parts)
    )
    r_squared = (
        _hazard_r_squared(follow_up, predictions[:, 0], parts)
        if follow_up
        else _r_squared(target, predictions)
    )
    highest = max_r_squared(plan)
    usable = min(r_squared, highest * (1 - _SMALLEST)) if r_squared >= _SMALLEST else None
    size = _as_sampled(plan_sample_size(plan.model_copy(update={"r_squared": usable})), target)
    assert size.needed
    basis = f"{counted(size.parameters, 'parameter')} and {r_squared_name(target.kind)} of {score(r_squared)}"
    found: dict[str, Any] = {"patients": patients, "r_squared": r_squared, "r_squared_source": "out_of_fold"}
    if usable is None:
        message = (
            f"Riley's criteria give no sample size for {basis} out of fold. By that measure the model "
            "explains nothing in patients it wasn't fitted to, as happens without signal and also with "
            "overfitting. Had it explained 15% of the most possible, they would ask for "
            f"{counted(size.needed, 'patient')}. There are {patients:,}."
        )
        found |= {"needed": None, "enough": False, "criteria": []}
        return size.model_copy(update=found | {"message": message})
    message = (
        f"There are {counted(patients, 'patient')}, and Riley's criteria ask for {size.needed:,}"
        f"{' who are sampled as these were' * target.is_weighted}, with {basis}. That R² is this "
        "cohort's own, out of fold, so the figure is rough"
        + ("." if patients >= size.needed else ", and too high where the model overfits.")
    )
    usual = _as_sampled(plan_sample_size(plan), target).needed
    if usual and size.needed > _FAR_MORE * max(usual, patients):
        message += (
            " So near 0, it makes the figure all but meaningless. For a model that explains 15% of the most "
            f"possible, they ask for {usual:,}."
        )
    return size.model_copy(update=found | {"enough": patients >= size.needed, "message": message})


def _as_sampled(size: SampleSize, target: Target) -> SampleSize:
    worth = target.counts.mean()
    criteria = [one.model_copy(update={"needed": math.ceil(one.needed / worth)}) for one in size.criteria]
    return size.model_copy(update={"criteria": criteria, "needed": max(one.needed for one in criteria)})


def _outcome(target: Target, follow_up: FollowUp | None, parts: float) -> dict[str, Any]:
    weights, rows = target.sampling_weights, len(target)
    if follow_up:
        entry = np.zeros(rows) if follow_up.entry is None else follow_up.entry
        mean = max(float(np.average(follow_up.time - entry, weights=weights)), _SMALLEST)
        rate = max(float(np.average(follow_up.cause == 1, weights=weights)), _SMALLEST) / mean
        return {"rate": rate, "mean_follow_up": parts * mean, "horizon": follow_up.horizon - entry.min()}
    mean = float(np.average(target.y, weights=weights))
    if target.kind == "continuous":
        return {
            "mean": mean,
            "standard_deviation": math.sqrt(variance(target.y, weights) * rows / (rows - 1)),
        }
    if target.kind == "binary":
        return {"prevalence": mean}
    return {"prevalences": _shares(target).tolist()}


def _shares(target: Target) -> Floats:
    return np.bincount(np.unique(target.y, return_inverse=True)[1], target.counts) / target.counts.sum()


def _r_squared(target: Target, predictions: Floats) -> float:
    if target.kind == "continuous":
        return float(
            1 - scoring.score("rmse", target, predictions) ** 2 / variance(target.y, target.sampling_weights)
        )
    shares = _shares(target)
    return float(-np.expm1(2 * (scoring.score("log_loss", target, predictions) + shares @ np.log(shares))))


def _hazard_r_squared(follow_up: FollowUp, risk: Floats, parts: float) -> float:
    """From the partial likelihood, with Breslow's ties, of the hazards that the risks imply.

    A patient with a competing event stays at risk while likely to be uncensored, as in Fine and Gray's model,
    since the risks are cumulative incidences. With late entry that chance isn't known, and the patient
    leaves.
    """
    hazard = -np.log1p(-np.clip(risk, _SMALLEST, 1 - _SMALLEST))
    times, position = np.unique(follow_up.time, return_inverse=True)
    event, competing, counts = (
        follow_up.cause == 1,
        (follow_up.cause > 1) & (follow_up.entry is None),
        follow_up.counts,
    )

    def at_each_time(values: Floats) -> Floats:
        return np.bincount(position, counts * values, len(times)).astype(np.float64)

    def followed(values: Floats) -> Floats:
        return follow_up.at_risk(times, counts * values)

    ones = np.ones(len(risk))
    censored = at_each_time(ones * (follow_up.cause == 0) * competing.any())
    exposed = followed(ones) - at_each_time(ones) + censored
    uncensored = np.cumprod(np.append(1, 1 - censored / np.where(censored, exposed, 1))[:-1])

    def log_likelihood(hazards: Floats) -> float:
        gone = at_each_time(hazards * competing) / uncensored
        at_risk = followed(hazards) + uncensored * (np.cumsum(gone) - gone)
        return float(counts[event] @ np.log(hazards[event] / at_risk[position[event]]))

    return float(-np.expm1(-2 * parts * (log_likelihood(hazard) - log_likelihood(ones)) / counts.sum()))
