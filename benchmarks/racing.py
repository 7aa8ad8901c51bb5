"""Does racing keep the full search's best trials? Nothing here is timed.

Racing decides from folds' results alone, so it is replayed on those of a full search.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.harness import Row, icu_cohort, report, study_of
from benchmarks.trials import run_in_pool, trial_pool
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.parallel import core_count
from plurisk.core.rashomon.membership import Top
from plurisk.core.rashomon.racing import contenders
from plurisk.core.rashomon.search import Search
from plurisk.core.rashomon.trials import FoldResult


def replay(study: PreparedCohort, results: Mapping[int, Sequence[FoldResult]]) -> Row:
    running, fits = list(results), len(results)
    for seen in range(1, study.question.folds):
        running = contenders(
            study, {trial: results[trial][:seen] for trial in running}, "roc_auc", Top(rule="top")
        )
        fits += len(running)
    top = sorted(results, key=lambda trial: -np.mean([fold.score for fold in results[trial]]))[:10]
    kept, has_best = len(set(top) & set(running)), top[0] in running
    return Row(
        work=f"Racing, seed {study.question.seed}",
        peer="the full search",
        ours=f"{fits} fits",
        theirs=f"{len(results) * study.question.folds} fits",
        ratio=kept / 10,
        target="the best, and 9 of the top 10",
        met=has_best and kept >= 9,
        note=f"{'keeps' if has_best else 'loses'} the best, and keeps {kept} of the top 10",
    )


def main() -> None:
    frame, rows = icu_cohort(), []
    for seed in range(5):
        with trial_pool(frame, core_count(), seed=seed) as pool:
            results = dict(enumerate(pool.map(run_in_pool, Search().candidates(seed))))
        rows.append(replay(study_of(frame, seed=seed), results))
    report("racing", rows)


if __name__ == "__main__":
    main()
