"""A test for a change that holds however often, and for however long, one looks.

It is Shiryaev and Roberts's statistic, with weights on the change's start that add up to at most 1. While
nothing has changed that is an e-process, so by Ville's inequality it ever reaches 1 / α with a chance of α.
"""

from dataclasses import dataclass

import numpy as np

from plurisk.core.values import Floats, Ints

# This share of the weight is on the first day, and half of the rest lies within so many days of it.
_FIRST, _HALF_DAYS = 0.3, 1095
# Evidence is capped this far above its limit, so that an alarm ends soon after its cause does.
_HEADROOM = 5


@dataclass(frozen=True)
class Episodes:
    """By hypothesis, the steps at which its latest alarm began, was `shown` and had `passed`, or -1."""

    since: Ints
    shown: Ints
    passed: Ints


def start_weights(days: Ints) -> Floats:
    """The logarithm of each step's, from their days in order. Steps of one day share its weight."""
    distinct, which, counts = np.unique(days - days[0], return_inverse=True, return_counts=True)
    by_then = _FIRST + (1 - _FIRST) * distinct / (distinct + _HALF_DAYS)
    return np.log(np.diff(by_then, prepend=0) / counts)[which]


def episodes(
    ratios: Floats, weights: Floats, limits: Floats | float, lasting: bool, beliefs: Floats | None = None
) -> Episodes:
    """`ratios` (steps, hypotheses, states) are log likelihood ratios, and `limits` the logarithms of 1 / α.

    If the state before a change isn't known, `beliefs` are the log posteriors of each, were there no change.
    An alarm passes when its evidence falls below its limit or, if `lasting`, only when none is left.
    """
    _, count, states = ratios.shape
    own, climb = np.full((count, states), -np.inf), np.zeros(count)
    start, ringing = np.zeros(count, np.int64), np.zeros(count, bool)
    found = Episodes(*np.full((3, count), -1))
    for step, (ratio, weight) in enumerate(zip(ratios, weights, strict=True)):
        own = np.logaddexp(own, weight) + ratio
        evidence = own[:, 0].copy() if beliefs is None else np.logaddexp.reduce(own + beliefs[step], axis=1)
        own -= (evidence - limits - _HEADROOM).clip(0)[:, None]
        # Page's sum finds the likeliest start.
        start[climb <= 0] = step
        climb = (climb + ratio[:, states // 2]).clip(0)
        now = (evidence >= limits) | (ringing & lasting & (evidence > 0))
        if (now != ringing).any():
            began, ended = now & ~ringing, ringing & ~now
            found.since[began], found.shown[began], found.passed[began] = start[began], step, -1
            found.passed[ended], climb[ended], ringing = step, 0, now
    return found
