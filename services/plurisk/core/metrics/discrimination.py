"""How well risks rank patients: the area under the ROC curve, and concordance over follow-up."""

from typing import NamedTuple

import numpy as np

from plurisk.core.metrics.resampling import Samples, Statistic, ratio
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.values import Bools, Floats, Ints


def roc_auc(event: Bools, risk: Floats) -> Statistic:
    """The weighted share of (case, non-case) pairs in which the case has the higher risk. Ties count half."""
    from plurisk.core.metrics.kernels import ranked_pairs

    order = np.argsort(risk)
    ordered_risk, ordered_event = risk[order], event[order]
    return lambda samples: ratio(*ranked_pairs(order, ordered_risk, ordered_event, samples.weights))


class Association(NamedTuple):
    roc_auc: float
    z: float


def rank_association(values: Floats, target: Target) -> Association:
    """Whether cases have the higher values, by Mann and Whitney's test. It needs no compiled kernel."""
    weights = target.weights
    if not 0 < weights @ target.y < weights.sum():
        return Association(0.5, 0)
    position = np.unique(values, return_inverse=True)[1]
    sizes, share = np.bincount(position, weights) / weights.sum(), weights @ target.y / weights.sum()
    ranks = (sizes.cumsum() - sizes / 2)[position] - 0.5
    total, spread = weights * ranks @ (target.y - share), np.linalg.norm(weights * ranks)
    variance = share * (1 - share)
    if target.is_weighted:  # such weights may depend on the outcome
        spread = np.linalg.norm(weights * ranks * (target.y - share)) / np.sqrt(variance)
    return Association(0.5 + total / weights.sum() / variance, total / (spread * np.sqrt(variance) or 1))


def concordance(follow_up: FollowUp, risk: Floats, *, to_horizon: bool = False) -> Statistic:
    """The share of comparable pairs in which the patient with the event has the higher risk.

    An event is comparable with everyone followed for longer, censored at its very time, or who had a
    competing event, but with nobody who enters later. This is Harrell's C over all follow-up. With
    `to_horizon` only events by the horizon count, and pairs are weighted for censoring, which is Uno's C, or
    Wolbers' under competing events.
    """
    from plurisk.core.metrics.kernels import swept_pairs

    rank = np.unique(risk, return_inverse=True)[1] + 1
    time, event, competing = follow_up.time, follow_up.cause == 1, follow_up.cause > 1
    cases = follow_up.event_by_horizon if to_horizon else event

    # A sweep is a list of steps, in which a case meets all the rows that have entered before.
    def sweep(entering: Bools, clock: Floats, way: int, enters_first: Bools) -> tuple[Ints, Bools]:
        rows = np.concatenate([np.flatnonzero(cases), np.flatnonzero(entering)])
        meets = np.arange(len(rows)) < cases.sum()
        order = np.lexsort(
            (
                np.where(meets, 1, np.where(enters_first[rows], 0, 2)),
                way * np.where(meets, time[rows], clock[rows]),
            )
        )
        return rows[order], meets[order]

    everyone = np.ones_like(event)
    followed_longer = sweep(everyone, time, -1, follow_up.cause == 0)
    yet_to_come = None if follow_up.entry is None else sweep(everyone, follow_up.entry, -1, everyone)
    competed_earlier = sweep(competing, time, 1, competing) if competing.any() else None

    def statistic(samples: Samples) -> Floats:
        counts = samples.counts
        weights = samples.weights if to_horizon else counts
        # To be seen, a pair with someone followed for longer needs both uncensored up to the event.
        squared = weights**2 / np.where(counts, counts, 1) if to_horizon else counts
        pairs = swept_pairs(*followed_longer, rank, squared, counts)
        if yet_to_come:
            pairs -= swept_pairs(*yet_to_come, rank, squared, counts)
        if competed_earlier:
            pairs += swept_pairs(*competed_earlier, rank, weights, weights)
        return ratio(pairs[0], pairs[1])

    return statistic
