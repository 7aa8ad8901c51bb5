"""The metrics' compiled loops. Import this inside functions, since loading numba is slow."""

import numpy as np
from numba import njit

from plurisk.core.values import Bools, Floats, Ints

_TINY = 1e-300


@njit(nogil=True, cache=True)
def group_sums(group: Ints, groups: int, values: Floats, weights: Floats) -> Floats:
    """The weighted sum of the values in each group and sample, (groups, samples)."""
    sums = np.zeros((groups, weights.shape[1]))
    for row in range(len(group)):
        for b in range(weights.shape[1]):
            sums[group[row], b] += values[row] * weights[row, b]
    return sums


@njit(nogil=True, cache=True)
def ranked_pairs(order: Ints, risk: Floats, event: Bools, weights: Floats) -> tuple[Floats, Floats]:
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
def swept_pairs(rows: Ints, meets: Bools, rank: Ints, case_weights: Floats, weights: Floats) -> Floats:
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


@njit(nogil=True, cache=True)
def channel_capacities(channels: Floats) -> Floats:
    """In nats, for each of (rows, members, classes), by the Blahut-Arimoto iteration.

    Its plain step crawls when members nearly agree, so the step grows for as long as it gains.
    """
    rows, members, classes = channels.shape
    capacities = np.zeros(rows)
    entropy, divergence, kept_divergence = np.empty(members), np.empty(members), np.empty(members)
    share, kept_share, log_output = np.empty(members), np.empty(members), np.empty(classes)
    for row in range(rows):
        channel = channels[row]
        for m in range(members):
            entropy[m] = 0.0
            for k in range(classes):
                entropy[m] -= channel[m, k] * np.log(max(channel[m, k], _TINY))
        share[:] = 1 / members
        best, step = -1.0, 1.0
        for _ in range(2_000):
            for k in range(classes):
                output = _TINY
                for m in range(members):
                    output += share[m] * channel[m, k]
                log_output[k] = np.log(output)
            information = 0.0
            for m in range(members):
                divergence[m] = -entropy[m]
                for k in range(classes):
                    divergence[m] -= channel[m, k] * log_output[k]
                information += share[m] * divergence[m]
            if information > best:
                best, step = information, step * 1.5
                kept_share[:], kept_divergence[:] = share, divergence
            else:
                step = max(step / 4, 1.0)
            # The capacity lies between the information and the largest divergence.
            upper = kept_divergence.max()
            if upper - best < 1e-4:
                break
            for m in range(members):
                share[m] = max(kept_share[m] * np.exp(step * (kept_divergence[m] - upper)), 1e-12)
            share /= share.sum()
        capacities[row] = max(best, 0.0)
    return capacities
