"""What follows from acting on risks: accuracy at thresholds, and net benefit (Vickers and Elkin 2006)."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.metrics.resampling import (
    Z_95,
    Samples,
    Statistic,
    ratio,
    share_estimate,
    symmetric_estimate,
)
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import population
from plurisk.core.values import Estimate, Floats, Result, finite

DECISION_CURVE = tuple(percent / 100 for percent in range(1, 100))

_ROC_POINTS = 101


class NetBenefit(Result):
    """Net true positives for each patient, if those at or above the threshold are treated."""

    threshold: float
    model: Estimate
    treat_all: Estimate
    treat_none: float = 0.0
    over_treat_all: Estimate | None = Field(
        None,
        description="The model less treating all, paired. These intervals hold at all thresholds at once.",
    )
    over_treat_none: Estimate | None = Field(None, description="The same, against treating none.")


class AtThreshold(Result):
    """A patient is flagged when their risk is at or above the threshold. For points, it is a cut-off."""

    threshold: float
    sensitivity: Estimate
    specificity: Estimate
    positive_predictive_value: Estimate
    negative_predictive_value: Estimate
    alert_rate: Estimate
    net_benefit: Estimate


class RocPoint(Result):
    sensitivity: float
    specificity: float
    threshold: float | None = Field(
        None, description="The risk, or the points, from which patients are flagged."
    )


def flagged_shares(target: Target, risk: Floats, thresholds: Sequence[float]) -> Statistic:
    """The shares of the cohort that are true positives, false positives and alerts: (3, 1 + thresholds).

    `thresholds` ascend, and the first entry is for flagging everyone.
    """
    from plurisk.core.metrics.kernels import group_sums

    band, bands = np.searchsorted(thresholds, risk, side="right"), len(thresholds) + 1
    others, everyone = 1 - target.y, np.ones(len(target))

    def shares(samples: Samples) -> Floats:
        parts = [(target.y, samples.weights), (others, samples.weights), (everyone, samples.counts)]
        sums = np.array([group_sums(band, bands, values, weights) for values, weights in parts])
        above = sums[:, ::-1].cumsum(axis=1)[:, ::-1]
        known = above[0, 0] + above[1, 0]
        return ratio(above, np.array([known, known, above[2, 0]])[:, None])

    return shares


def net_benefit_draws(shares: Floats, thresholds: Sequence[float], *, treat_all: bool = False) -> Floats:
    """(thresholds, draws), from the draws of `flagged_shares`."""
    odds = np.array([threshold / (1 - threshold) for threshold in thresholds])[:, None]
    true, false, _ = shares[:, :1] if treat_all else shares[:, 1:]
    return true - odds * false


def decision_curve(
    shares: Floats, thresholds: Sequence[float], patients: Floats | float = np.inf
) -> list[NetBenefit]:
    """`patients` is the effective size of the cohort, or its two of `Target.worth`."""
    model, everyone = (net_benefit_draws(shares, thresholds, treat_all=all_) for all_ in (False, True))
    gains = np.array([model - everyone, model])
    # Where the model sets only a few patients apart, their outcomes may all agree, and resampling then
    # finds no doubt. So the variance is at least what it would be if their risk were the threshold.
    flagged, odds = shares[0, 1:, 0] + shares[1, 1:, 0], np.array(thresholds) / (1 - np.array(thresholds))
    for_events, for_others = np.broadcast_to(patients, 2)
    least = odds / (1 + odds) * (1 / for_events + odds / for_others)
    margins = _joint_margins(gains, np.array([1 - flagged, flagged]).clip(0) * least)
    return [
        NetBenefit(
            threshold=threshold,
            model=symmetric_estimate(model[i]),
            treat_all=symmetric_estimate(everyone[i]),
            over_treat_all=_around(gains[0, i, 0], margins[0, i]),
            over_treat_none=_around(gains[1, i, 0], margins[1, i]),
        )
        for i, threshold in enumerate(thresholds)
    ]


def _joint_margins(draws: Floats, least_variances: Floats) -> Floats:
    """Half-widths that hold for all of (..., draws) at once, from each sample's largest studentised error."""
    errors = draws[..., 1:] - draws[..., :1]
    errors = errors[..., np.isfinite(errors).all(axis=(0, 1))]
    if 2 * errors.shape[-1] < draws.shape[-1]:
        return np.full(least_variances.shape, np.nan)
    spread = np.sqrt(np.maximum((errors**2).mean(axis=-1), least_variances))
    largest = (np.abs(errors) / np.maximum(spread, 1e-9)[..., None]).max(axis=(0, 1))
    return max(Z_95, np.quantile(largest, 0.95)) * spread


def _around(value: float, margin: float) -> Estimate:
    return Estimate.of(value, value - margin, value + margin)


def at_thresholds(shares: Floats, thresholds: Sequence[float], worth: Floats) -> list[AtThreshold]:
    """`worth` is the cohort's, by `Target.worth`."""
    for_events, for_others = worth
    cases, others, everyone = shares[:, 0]
    results = []
    for i, benefit in enumerate(net_benefit_draws(shares, thresholds)):
        true, false, alerts = shares[:, i + 1]
        cleared, missed = others - false, cases - true
        fractions = {
            "sensitivity": (true, cases, for_events),
            "specificity": (others - false, others, for_others),
            "positive_predictive_value": (true, true + false, for_others if true[0] else for_events),
            "negative_predictive_value": (
                cleared,
                cleared + missed,
                for_events if cleared[0] else for_others,
            ),
            "alert_rate": (alerts, everyone, worth.min()),
        }
        estimates = {
            name: share_estimate(ratio(part, whole), patients * whole[0])
            for name, (part, whole, patients) in fractions.items()
        }
        results.append(
            AtThreshold(threshold=thresholds[i], net_benefit=symmetric_estimate(benefit), **estimates)
        )
    return results


def roc_curve(target: Target, risk: Floats) -> list[RocPoint]:
    """From flagging everyone to flagging no one, in even steps of the cases and of the cohort."""
    steps = np.linspace(0, 1, _ROC_POINTS // 2 + 1)
    of_cases = np.where(target.y == 1, risk, np.nan)
    groups = [own for risks in (risk, of_cases) if len(own := population(risks, target.sampling_weights))]
    if len(cuts := np.unique(risk)) > _ROC_POINTS:
        cuts = np.unique([np.quantile(risks, steps, method="lower") for risks in groups])
    true, false, _ = flagged_shares(target, risk, [*cuts, np.inf])(Samples.whole(target))[:, 1:, 0]
    if not (true[0] > 0 and false[0] > 0):
        return []
    return [
        RocPoint(sensitivity=found / true[0], specificity=1 - wrong / false[0], threshold=finite(cut))
        for found, wrong, cut in zip(true, false, [*cuts, np.inf], strict=True)
    ]


def check_threshold(kind: str, threshold: float | None, pointer: str = "/threshold") -> None:
    """`kind` is the outcome's. A number's threshold is on its own scale."""
    if threshold is not None and kind != "continuous" and not 0 < threshold < 1:
        raise InputError("A threshold is a risk above 0 and below 1: write 20% as 0.2.", pointer)
