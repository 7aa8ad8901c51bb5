"""Racing: dropping a trial, between folds, once it can't plausibly enter the set.

All trials still in the race run a fold before any is judged, so no decision depends on workers' timing.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.study import Study
from plurisk.core.evaluate.scoring import Metric, score
from plurisk.core.rashomon.membership import Keep, merit_sign
from plurisk.core.rashomon.trials import FoldResult, is_constant
from plurisk.core.values import Floats

STANDARD_ERRORS = 1.5
_BLOCKS = 20


def contenders(
    study: Study, results: Mapping[int, Sequence[FoldResult]], metric: Metric, keep: Keep
) -> list[int]:
    """The trials that go on. `results` has each trial's folds so far, the same number for all."""
    trials = [trial for trial, folds in results.items() if not is_constant(folds)]
    if not trials:
        return []
    merits = merit_sign(metric) * np.array([[fold.score for fold in results[trial]] for trial in trials])
    order = np.argsort(-merits.mean(axis=1), kind="stable")
    trials, merits = [trials[i] for i in order], merits[order]
    kept = keep.count_kept(merits)
    seen, folds = merits.shape[1], study.question.folds
    variance = np.mean(
        [_gap_variance(study, f, [results[t][f] for t in trials], metric, kept) for f in range(seen)], axis=0
    )
    margin = STANDARD_ERRORS * np.sqrt(variance * (1 / seen - 1 / folds))
    means = merits.mean(axis=1)
    return sorted(
        trial for trial, out in zip(trials, means + margin < means[kept - 1], strict=True) if not out
    )


def _gap_variance(
    study: Study, fold: int, results: Sequence[FoldResult], metric: Metric, kept: int
) -> Floats:
    rows = study.held_out(fold)
    target = study.cohort.target.take(rows)
    block = assign_folds(target, study.cohort.patients[rows], _BLOCKS, 0)
    rests = [(target.take(block != b), block != b) for b in np.unique(block)]
    scores = np.array(
        [[score(metric, rest, result.predictions[rows]) for rest, rows in rests] for result in results]
    )
    gaps = scores - scores[:kept].mean(axis=0)
    return (len(rests) - 1) * gaps.var(axis=1)
