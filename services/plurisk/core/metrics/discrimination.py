"""How well risks rank patients: the area under the ROC curve, and concordance over follow-up."""

import numpy as np
from numba import njit

from plurisk.core.metrics.resampling import Samples, Statistic, ratio
from plurisk.core.metrics.target import FollowUp
from plurisk.core.values import Bools, Floats, Ints


def roc_auc(event: Bools, risk: Floats) -> Statistic:
    """The weighted share of (case, non-case) pairs in which the case has the higher risk. Ties count half."""
    order = np.argsort(risk)
    ordered_risk, ordered_event = risk[order], event[order]
    return lambda samples: ratio(*_ranked_pairs(order, ordered_risk, ordered_event, samples.weights))


def concordance(follow_up: FollowUp, risk: Floats, *, to_horizon: bool = False) -> Statistic:
    """The share of comparable pairs in which the patient with the event has the higher risk.

    An event is comparable with everyone followed for longer, censored at its very time, or who had a
    competing event. This is Harrell's C over all follow-up. With `to_horizon` only events by the horizon
    count, and pairs are weighted for censoring, which is Uno's C, or Wolbers' under competing events.
    """
    rank = np.unique(risk, return_inverse=True)[1] + 1
    time, event, competing = follow_up.time, follow_up.cause == 1, follow_up.cause > 1
    cases = follow_up.event_by_horizon if to_horizon else event

    # A sweep is a list of steps, in which a case meets all the rows that have entered before.
    def sweep(entering: Bools, clock: Floats, enters_first: Bools) -> tuple[Ints, Bools]:
        rows = np.concatenate([np.flatnonzero(cases), np.flatnonzero(entering)])
        meets = np.arange(len(rows)) < cases.sum()
        order = np.lexsort((np.where(meets, 1, np.where(enters_first[rows], 0, 2)), clock[rows]))
        return rows[order], meets[order]

    followed_longer = sweep(np.ones_like(event), -time, follow_up.cause == 0)
    competed_earlier = sweep(competing, time, competing) if competing.any() else None

    def statistic(samples: Samples) -> Floats:
        counts = samples.counts
        weights = samples.weights if to_horizon else counts
        # To be seen, a pair with someone followed for longer needs both uncensored up to the event.
        squared = weights**2 / np.maximum(counts, 1) if to_horizon else counts
        pairs = _swept_pairs(*followed_longer, rank, squared, counts)
        if competed_earlier:
            pairs += _swept_pairs(*competed_earlier, rank, weights, weights)
        return ratio(pairs[0], pairs[1])

    return statistic


@njit(nogil=True, cache=True)
def _ranked_pairs(order: Ints, risk: Floats, event: Bools, weights: Floats) -> tuple[Floats, Floats]:
    """For each sample, the weight of the pairs ranked rightly, and of all pairs."""
    width = weights.shape[1]
    right, cases, below = np.zeros(width), np.zeros(width), np.zeros(width)
    tied_cases, tied_others = np.zeros(width), np.zeros(width)
    for i in range(len(order)):
        row, tied = weights[order[i]], tied_cases if event[i] else tied_others
        for b in range(width):
            tied[b] += row[b]
        if i + 1 == len(order) or risk[i + 1] != risk[i]:
            for b in range(width):
                right[b] += tied_cases[b] * (below[b] + 0.5 * tied_others[b])
                cases[b] += tied_cases[b]
                below[b] += tied_others[b]
                tied_cases[b] = tied_others[b] = 0.0
    return right, cases * below


@njit(nogil=True, cache=True)
def _swept_pairs(rows: Ints, meets: Bools, rank: Ints, case_weights: Floats, weights: Floats) -> Floats:
    """The weights of concordant pairs and of all pairs, (2, samples), by a Fenwick tree over risk ranks."""
    width, size = weights.shape[1], rank.max() + 1
    tree, at_rank = np.zeros((size, width)), np.zeros((size, width))
    pairs, entered, lower = np.zeros((2, width)), np.zeros(width), np.zeros(width)
    for step in range(len(rows)):
        row = rows[step]
        node = rank[row]
        if meets[step]:
            for b in range(width):
                lower[b] = -0.5 * at_rank[node, b]
            while node > 0:
                for b in range(width):
                    lower[b] += tree[node, b]
                node -= node & -node
            for b in range(width):
                pairs[0, b] += case_weights[row, b] * lower[b]
                pairs[1, b] += case_weights[row, b] * entered[b]
        else:
            for b in range(width):
                entered[b] += weights[row, b]
                at_rank[node, b] += weights[row, b]
            while node < size:
                for b in range(width):
                    tree[node, b] += weights[row, b]
                node += node & -node
    return pairs
