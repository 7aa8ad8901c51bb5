"""The best score, corrected for having been selected (Tsamardinos, Greasidou and Borboudakis 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.metrics.resampling import Z_95, Samples, draw_counts, sample_count
from plurisk.core.metrics.scoring import higher_is_better, mean_where_defined, merit_sign, scorer
from plurisk.core.metrics.target import Target
from plurisk.core.rashomon.out_of_fold import Predicted, average_out_of_fold
from plurisk.core.rashomon.results import Selection
from plurisk.core.values import Estimate, Floats, Ints, Metric, derive_seed


@dataclass(frozen=True)
class _Merits:
    """Trials' scores, turned so that higher is better: in all rows, in each sample and outside it."""

    whole: Floats
    inside: Floats
    outside: Floats

    @classmethod
    def of(
        cls,
        metric: Metric,
        target: Target,
        predictions: Sequence[Predicted],
        fold: Ints,
        patients: Ints,
        seed: int,
    ) -> Self:
        samples = sample_count(len(target))
        by_fold = [
            _fold_scores(
                metric,
                target,
                predictions,
                np.flatnonzero(fold == k),
                patients,
                derive_seed(seed, k),
                samples,
            )
            for k in np.unique(fold).tolist()
        ]
        scores = merit_sign(metric) * mean_where_defined(np.array(by_fold))
        scores = scores[np.isfinite(scores[:, 0])]
        whole, inside, outside = scores[:, 0], scores[:, 1 : samples + 1], scores[:, samples + 1 :]
        usable = np.isfinite(inside).all(axis=0) & np.isfinite(outside).all(axis=0)
        if 2 * usable.sum() < samples:
            return cls(whole[:0], inside[:0], outside[:0])
        # Left-out patients are a random part of the cohort, so a trial's mean over them is its score but for
        # sampling noise. Taking that out makes the correction exactly 0 where one trial always wins.
        outside = outside[:, usable]
        return cls(whole, inside[:, usable], outside + (whole - outside.mean(axis=1))[:, None])

    def corrected(self, metric: Metric, trials: slice = slice(None)) -> Estimate:
        whole, inside, sign = self.whole[trials], self.inside[trials], merit_sign(metric)
        if not len(whole):
            return Estimate(value=None)
        selected = np.take_along_axis(self.outside[trials], inside.argmax(axis=0)[None], axis=0)[0]
        low, high = np.sort(sign * np.quantile(selected, [0.025, 0.975]))
        ceiling = 1 if sign > 0 else np.inf
        return Estimate.of(sign * min(selected.mean(), whole.max()), max(low, 0), min(high, ceiling))


def corrected_score(
    metric: Metric, target: Target, predictions: Predicted, fold: Ints, patients: Ints, seed: int
) -> Estimate:
    """`predictions` are the trials' out of fold, (trials, rows, C).

    Each bootstrap sample of patients selects a trial as the search does, by its mean over folds, and the
    patients left out of the sample score it. Folds are never pooled: their models differ in level, in a
    way that runs against the held-out outcomes.
    """
    return _Merits.of(metric, target, list(predictions), fold, patients, seed).corrected(metric)


def measure_selection(
    metric: Metric, target: Target, predictions: Sequence[Predicted], fold: Ints, patients: Ints, seed: int
) -> Selection | None:
    """The corrected score, against the average risk. None if the folds are too small to resample."""
    merits = _Merits.of(
        metric, target, [average_out_of_fold(target, fold), *predictions], fold, patients, seed
    )
    corrected, sign = merits.corrected(metric, slice(1, None)), merit_sign(metric)
    if corrected.value is None or corrected.low is None or corrected.high is None:
        return None
    baseline = float(merits.whole[0])
    gain = sign * corrected.value - baseline
    if higher_is_better(metric):
        interval = corrected.low - baseline, corrected.high - baseline
    else:
        # A loss moves with the outcomes that a sample happens to hold, and so does the baseline's. Their
        # difference is far steadier than either.
        best = 1 + int(merits.whole[1:].argmax())
        reaches = Z_95 * (merits.inside[1:] - merits.inside[0]).std(axis=1, ddof=1)
        reach = float(reaches[best - 1])
        # A winner that hardly differs from the average doesn't show how well any gain is known.
        reach = reach if gain > reach else max(reach, float(np.median(reaches)))
        interval = gain - reach, gain + reach
    return Selection(
        candidates=len(predictions),
        metric=metric,
        corrected_score=corrected,
        baseline=sign * baseline,
        gain=Estimate.of(gain, *interval),
    )


def _fold_scores(
    metric: Metric,
    target: Target,
    predictions: Sequence[Predicted],
    rows: Ints,
    patients: Ints,
    seed: int,
    samples: int,
) -> Floats:
    """Each trial's score in one fold: in all its rows, in each sample, and outside each sample."""
    target = target.take(rows)
    counts = next(draw_counts(patients[rows], seed, samples, block=samples + 1))
    drawn = Samples.of(target, np.concatenate([counts, counts[1:] == 0]))
    return np.array([scorer(metric, target, trial[rows].astype(np.float64))(drawn) for trial in predictions])
