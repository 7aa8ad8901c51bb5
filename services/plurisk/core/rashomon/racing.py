"""Racing: dropping a trial, between folds, once it can't plausibly enter the set.

All trials still in the race run a fold before any is judged, so no decision depends on workers' timing.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.metrics.paired import paired_loss
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.metrics.scoring import merit_sign, proper_loss, row_terms, score
from plurisk.core.rashomon.membership import ByScore
from plurisk.core.rashomon.trials import FoldResult, is_constant
from plurisk.core.values import Floats, Metric

STANDARD_ERRORS = 2
_BLOCKS = 20


def contenders(
    prepared: PreparedCohort, results: Mapping[int, Sequence[FoldResult]], metric: Metric, keep: ByScore
) -> list[int]:
    """The trials that go on. `results` has each trial's folds so far, the same number for all.

    If a trial's gap to the leaders has the variance v in one fold, then between f folds and all K its mean
    gap moves by a variance of v (1/f - 1/K). It is dropped if two such standard errors wouldn't lift it to
    what the keep rule asks.
    """
    merits = {
        trial: [merit_sign(metric) * fold.score for fold in folds]
        for trial, folds in results.items()
        if not is_constant(folds)
    }
    if not merits:
        return []
    trials = sorted(merits, key=lambda trial: (-np.mean(merits[trial]), trial))
    table = np.array([merits[trial] for trial in trials])
    seen, leaders = table.shape[1], keep.count_kept(table)
    variances = [
        _gap_variance(prepared, f, [results[t][f] for t in trials], metric, leaders) for f in range(seen)
    ]
    error = np.sqrt(np.mean(variances, axis=0) * (1 / seen - 1 / prepared.question.folds))
    # Where a fold is too small to give a variance, the error is NaN, and the trial stays.
    hopeless = table.mean(axis=1) + STANDARD_ERRORS * error < keep.bar(table)
    return sorted(trial for trial, out in zip(trials, hopeless, strict=True) if not out)


def _gap_variance(
    prepared: PreparedCohort, fold: int, results: Sequence[FoldResult], metric: Metric, leaders: int
) -> Floats:
    """For each result, the variance of its score less the leaders' mean, by a jackknife over patients."""
    held_out = prepared.held_out(fold)
    target = prepared.cohort.target.take(held_out)
    block = assign_folds(target, prepared.cohort.patients[held_out], _BLOCKS, seed=0)
    if not block.any():
        return np.full(len(results), np.nan)
    rests = [(target.take(block != left_out), block != left_out) for left_out in np.unique(block)]
    scores = np.array(
        [[score(metric, rest, one.predictions[rows]) for rest, rows in rests] for one in results]
    )
    return (len(rests) - 1) * (scores - scores[:leaders].mean(axis=0)).var(axis=1)


def within_reach(
    prepared: PreparedCohort,
    path: Sequence[Sequence[FoldResult]],
    rival: Sequence[FoldResult],
    metric: Metric,
    tolerance: float,
) -> int:
    """How much of a portfolio's `path` goes on: up to its last trial that may yet be as good as the best.

    That is the best of the path and any `rival`, over the folds that the path has run. A trial is out if,
    even with two standard errors of luck in the other folds, the keep rule could tell it from the best.
    """
    seen = len(path[0])
    rows = np.concatenate([np.flatnonzero(prepared.held_out(fold)) for fold in range(seen)])
    target, share = prepared.cohort.target.take(rows), seen / prepared.question.folds
    losses = [
        row_terms(
            proper_loss(target, metric),
            target,
            np.vstack([one.predictions for one in folds[:seen]], dtype=np.float64),
        )
        for folds in filter(None, [*path, rival])
    ]
    least = min(losses, key=target.weights.dot)
    trifle = tolerance * np.average(least, weights=target.weights)
    gaps = [paired_loss(own - least, target, prepared.cohort.patients[rows]) for own in losses[: len(path)]]
    out = [
        gap - STANDARD_ERRORS * error * np.sqrt(1 - share) > max(Z_95 * error * np.sqrt(share), trifle)
        for gap, error in gaps
    ]
    return max((place + 1 for place, is_out in enumerate(out) if not is_out), default=0)
