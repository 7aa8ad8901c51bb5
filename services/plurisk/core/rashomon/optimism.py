"""The best score, corrected for having been selected (Tsamardinos, Greasidou and Borboudakis 2018)."""

import numpy as np
from numpy.typing import NDArray

from plurisk.core.metrics.resampling import Samples, draw_counts, sample_count
from plurisk.core.metrics.scoring import Metric, higher_is_better, mean_where_defined, scorer
from plurisk.core.metrics.target import Target
from plurisk.core.values import Estimate, Floats, Ints, derive_seed


def corrected_score(
    metric: Metric, target: Target, predictions: NDArray[np.floating], fold: Ints, patients: Ints, seed: int
) -> Estimate:
    """`predictions` are the trials' out of fold, (trials, rows, C).

    Each bootstrap sample of patients selects a trial as the search does, by its mean over folds, and the
    patients left out of the sample score it. Folds are never pooled: their models differ in level, in a
    way that runs against the held-out outcomes.
    """
    sign = 1 if higher_is_better(metric) else -1
    samples = sample_count(len(target))
    by_fold = [
        _fold_scores(
            metric, target, predictions, np.flatnonzero(fold == k), patients, derive_seed(seed, k), samples
        )
        for k in np.unique(fold).tolist()
    ]
    scores = sign * mean_where_defined(np.array(by_fold))
    scores = scores[np.isfinite(scores[:, 0])]
    whole, inside, outside = scores[:, 0], scores[:, 1 : samples + 1], scores[:, samples + 1 :]
    if not len(scores):
        return Estimate(value=None)
    usable = np.isfinite(inside).all(axis=0) & np.isfinite(outside).all(axis=0)
    if 2 * usable.sum() < samples:
        return Estimate(value=None)
    inside, outside = inside[:, usable], outside[:, usable]
    # Left-out patients are a random part of the cohort, so a trial's mean over them is its score but for
    # sampling noise. Taking that out makes the correction exactly 0 where one trial always wins.
    outside = outside + (whole - outside.mean(axis=1))[:, None]
    selected = np.take_along_axis(outside, inside.argmax(axis=0)[None], axis=0)[0]
    low, high = np.sort(sign * np.quantile(selected, [0.025, 0.975]))
    ceiling = 1 if sign > 0 else np.inf
    return Estimate.of(sign * min(selected.mean(), whole.max()), max(low, 0), min(high, ceiling))


def _fold_scores(
    metric: Metric,
    target: Target,
    predictions: NDArray[np.floating],
    rows: Ints,
    patients: Ints,
    seed: int,
    samples: int,
) -> Floats:
    """Each trial's score in one fold: in all its rows, in each sample, and outside each sample."""
    target = target.take(rows)
    counts = next(draw_counts(patients[rows], seed, samples, block=samples + 1))
    drawn = Samples.of(target, np.concatenate([counts, counts[1:] == 0]))
    return np.array([scorer(metric, target, trial[rows])(drawn) for trial in predictions])
