"""Figures from one tally: calibration, discrimination, alerts, shifts, and a shadow's trial."""

import numpy as np
import scipy

from plurisk.core.evaluate.results import Shift
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.monitoring.baseline import INPUT_BINS
from plurisk.core.monitoring.results import ShadowTrial
from plurisk.core.monitoring.tallies import (
    ANSWERED,
    ERRORS,
    EXPECTED,
    KNOWN,
    OBSERVED,
    REPORTED,
    SQUARES,
    VOLUME,
    Tally,
)
from plurisk.core.values import Estimate, Floats

UNDEFINED = Estimate(value=None)
# A verdict needs so many outcomes, and so many events and others among them.
FEWEST_OUTCOMES, FEWEST_EVENTS = 200, 20

_FEWEST_TO_FIT = 5
_LEAST_SHIFT = 0.1
# The confidence sequence is narrowest near 1,000 patients (Waudby-Smith and others 2024).
_RHO_SQUARED, _ALPHA = 8.2 / 1000, 0.05


def wilson(share: Floats | float, count: Floats | float) -> tuple[Floats, Floats]:
    pull = Z_95**2 / np.maximum(count, 1e-9)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def log_odds(tally: Tally) -> Floats:
    """Of the mean prediction in each bin, among the known."""
    known, expected = tally.bins[..., KNOWN, :], tally.bins[..., EXPECTED, :]
    return scipy.special.logit((expected / known.clip(1)).clip(1e-5, 1 - 1e-5))


def observed_mean(tally: Tally) -> float:
    """With censoring, by Aalen and Johansen's estimator in its actuarial form."""
    censored, events, rivals = tally.endings
    if not censored.any():
        return tally.count(OBSERVED) / tally.count(KNOWN)
    left = censored + events + rivals
    at_risk = (tally.totals[REPORTED] - left.cumsum() + left - censored / 2).clip(0.5)
    free = np.cumprod(np.append(1, 1 - (events + rivals) / at_risk))[:-1]
    return float(free @ (events / at_risk))


def censoring_offset(tally: Tally) -> float:
    """An early event escapes censoring, and survival may not. That raises the known's log odds by this."""
    events, known = tally.count(OBSERVED), tally.count(KNOWN)
    if not (tally.endings[0].any() and 0 < events < known):
        return 0
    return float(scipy.special.logit(events / known) - scipy.special.logit(observed_mean(tally)))


def observed_estimate(tally: Tally) -> Estimate:
    if not (known := tally.count(KNOWN)):
        return UNDEFINED
    mean = observed_mean(tally)
    if tally.baseline.scale != "number":
        return Estimate.of(mean, *map(float, np.clip(wilson(mean, known), 0, 1)))
    return _normal(
        mean, max(tally.totals[SQUARES] / known - mean**2, 0) / (known - 1) if known > 1 else np.nan
    )


def metrics_of(tally: Tally) -> dict[str, Estimate]:
    baseline, known, observed = tally.baseline, tally.count(KNOWN), observed_estimate(tally)
    if baseline.scale == "number":
        if known < 2:
            return dict.fromkeys(["calibration_intercept", "rmse", "r_squared"], UNDEFINED)
        gap, loss = (
            (tally.count(OBSERVED) - tally.count(EXPECTED)) / known,
            max(tally.totals[ERRORS], 0) / known,
        )
        spread = tally.totals[SQUARES] / known - observed_mean(tally) ** 2
        return {
            "calibration_intercept": _normal(gap, max(loss - gap**2, 0) / (known - 1)),
            "rmse": Estimate.of(np.sqrt(loss)),
            "r_squared": Estimate.of(1 - loss / spread if spread > 0 else np.nan),
        }
    if baseline.scale == "points":
        return {"roc_auc": _auc(tally)}
    mean = tally.count(EXPECTED) / max(known, 1)
    ratio = Estimate(**{end: one / mean if one is not None and mean > 0 else None for end, one in observed})
    odds, ones = log_odds(tally), np.ones(tally.bins.shape[-1])
    return {
        "observed_expected": ratio,
        "calibration_intercept": _last_coefficient(tally, ones[:, None], odds + censoring_offset(tally)),
        "calibration_slope": _last_coefficient(tally, np.column_stack([ones, odds]), 0 * ones),
        "roc_auc": _auc(tally),
    }


def _normal(value: float, variance: float) -> Estimate:
    return Estimate.of(value, value - Z_95 * np.sqrt(variance), value + Z_95 * np.sqrt(variance))


def _fewer_outcome(tally: Tally) -> float:
    return min(tally.count(OBSERVED), tally.count(KNOWN) - tally.count(OBSERVED))


def _last_coefficient(tally: Tally, design: Floats, offset: Floats) -> Estimate:
    """Of a logistic regression on the bins, by Newton's method in steps of at most 1."""
    known, events, coefficients = tally.bins[KNOWN], tally.bins[OBSERVED], np.zeros(design.shape[1])
    for _ in range(50 * (_fewer_outcome(tally) >= _FEWEST_TO_FIT)):
        risk = scipy.special.expit(offset + design @ coefficients)
        information = design.T @ (design * (known * risk * (1 - risk))[:, None])
        if np.linalg.det(information) < 1e-6:
            break
        step = np.linalg.solve(information, design.T @ (events - known * risk))
        coefficients += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            return _normal(coefficients[-1], np.linalg.inv(information)[-1, -1])
    return UNDEFINED


def _auc(tally: Tally) -> Estimate:
    """With DeLong's variance, on the scale of log odds. A bin's patients are tied."""
    if _fewer_outcome(tally) < _FEWEST_TO_FIT:
        return UNDEFINED
    cases = tally.bins[OBSERVED, :: -1 if tally.baseline.lower_is_riskier else 1]
    others = tally.bins[KNOWN, :: -1 if tally.baseline.lower_is_riskier else 1] - cases
    beaten, beating = (
        (others.cumsum() - others / 2) / others.sum(),
        1 - (cases.cumsum() - cases / 2) / cases.sum(),
    )
    area = cases @ beaten / cases.sum()
    if not 0 < area < 1:
        return Estimate.of(area)
    pairs = (cases, beaten), (others, beating)
    variance = sum(own @ (share - area) ** 2 / own.sum() / (own.sum() - 1) for own, share in pairs)
    reach = Z_95 * np.sqrt(variance) / (area * (1 - area))
    return Estimate.of(area, *scipy.special.expit(scipy.special.logit(area) + np.array([-reach, reach])))


def alert_rate(tally: Tally, threshold: float | None) -> float | None:
    """Exact at an edge. Between two, risks and numbers are taken to lie evenly, and points at the lower."""
    baseline, counts = tally.baseline, tally.bins[ANSWERED]
    if threshold is None or not counts.sum():
        return None
    below = counts.cumsum() / counts.sum()
    if baseline.scale != "points":
        return float(1 - np.interp(threshold, baseline.edges, below[:-1]))
    if baseline.lower_is_riskier:
        return float(below[np.searchsorted(baseline.edges, threshold, side="right")])
    return float(1 - below[np.searchsorted(baseline.edges, threshold)])


def shifts_of(tally: Tally) -> list[Shift]:
    baseline, volume, shifts = tally.baseline, tally.totals[VOLUME], []
    for one, own, cohort in zip(baseline.inputs, tally.inputs, np.array(baseline.bins), strict=True):
        known, gaps = (
            own[:INPUT_BINS].sum(),
            own[:INPUT_BINS] / max(own[:INPUT_BINS].sum(), 1) - cohort / cohort.sum(),
        )
        distance = np.abs(gaps).sum() / 2 if one.cuts is None else np.abs(gaps.cumsum()).max()
        missing, before = 1 - known / volume, 1 - cohort.sum() / baseline.rows
        # About what chance gives once in a hundred.
        chance = 1.63 * np.sqrt(1 / np.array([max(known, 1), volume]) + 1 / cohort.sum())
        shifted = np.array([distance * bool(known), abs(missing - before)]) > np.maximum(chance, _LEAST_SHIFT)
        shifts.append(
            Shift(
                feature=one.name,
                distance=distance if known else None,
                standardized_difference=own[-1] / known if known and one.cuts else None,
                missing_in_training=before,
                missing_in_cohort=missing,
                shifted=shifted.any(),
            )
        )
    return sorted(
        shifts, key=lambda one: -max(one.distance or 0, abs(one.missing_in_cohort - one.missing_in_training))
    )


def shadow_trial(shadow_id: str, judged: Tally, unanswered: int) -> ShadowTrial:
    """By an asymptotic confidence sequence for the mean difference in squared error."""
    is_number, counts = judged.baseline.scale == "number", judged.shadow[:, 0]
    count, loss, difference = counts.sum(), None, UNDEFINED
    if count:
        weights = np.exp([0, -censoring_offset(judged)])
        weights *= count / (weights @ counts)
        loss, mean = weights @ judged.shadow[:, 1:3] / count
        difference = Estimate.of(mean)
    if count >= FEWEST_OUTCOMES and (is_number or counts.min() >= FEWEST_EVENTS):
        squares = judged.shadow[:, 3] - 2 * mean * judged.shadow[:, 2] + mean**2 * counts
        grown = count * _RHO_SQUARED + 1
        width = 2 * grown / (count**2 * _RHO_SQUARED) * np.log(np.sqrt(grown) / _ALPHA)
        # The floor keeps rounding from telling two equal models apart.
        reach = np.sqrt(max(weights**2 @ squares, 0) / count * width) + 1e-9 * (loss or 0)
        difference = Estimate.of(mean, mean - reach, mean + reach)
    return ShadowTrial(
        shadow_id=shadow_id,
        verdict="better"
        if (difference.high or 0) < 0
        else "worse"
        if (difference.low or 0) > 0
        else "undecided",
        patients=count,
        unanswered=unanswered,
        metric="squared_error" if is_number else "brier",
        target_loss=loss,
        difference=difference,
    )
