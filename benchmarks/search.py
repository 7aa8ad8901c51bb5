"""The whole search through the service, beside scikit-learn's, beside a bare pool, and with racing."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, RandomizedSearchCV
from xgboost import XGBClassifier

from benchmarks.harness import Row, faster, icu_cohort, report, run_peer, study_of, timed
from benchmarks.services import peak_gigabytes, running, time_methods, timed_study
from benchmarks.trials import run_in_pool, trial_pool
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.families.trees.tree_export import TreeColumns
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.parallel import core_count
from plurisk.core.rashomon.search import Candidate, Search

_SKLEARN_NAMES = {"rounds": "n_estimators", "eta": "learning_rate"}
# dalex is timed on every this-many-th feature of each of the ten models.
_EVERY = 10


def peer_study(frame: pd.DataFrame, candidates: Sequence[Candidate]) -> tuple[float, float, float]:
    """The search's seconds and best score, and the seconds to refit the top ten and run dalex on them."""
    study = study_of(frame)
    cohort = study.cohort
    matrix = TreeColumns.of(Encoder.passing(cohort), len(cohort.features)).matrix(cohort.matrix)
    grid = [
        {_SKLEARN_NAMES.get(name, name): [getattr(one.family, name)] for name in XGBoost.search_space}
        for one in candidates
    ]
    folds = PredefinedSplit(study.design.fold)
    search = RandomizedSearchCV(
        XGBClassifier(n_jobs=1), grid, n_iter=len(grid), scoring="roc_auc", cv=folds, n_jobs=-1, refit=False
    )
    seconds, _ = timed(lambda: search.fit(matrix, cohort.target.y))

    explaining, scores = 0.0, search.cv_results_["mean_test_score"]
    points = np.nanquantile(matrix, np.linspace(0, 1, 101), axis=0, method="nearest")
    features = np.arange(0, len(cohort.features), _EVERY)
    for best in np.argsort(-scores)[:10]:
        start = time.perf_counter()
        booster = (
            XGBClassifier(**search.cv_results_["params"][best]).fit(matrix, cohort.target.y).get_booster()
        )
        explaining += time.perf_counter() - start
        given = {
            "booster": np.frombuffer(booster.save_raw(), np.uint8),
            "points": points,
            "features": features,
        }
        explaining += _EVERY * run_peer("dalex_profiles.py", matrix=matrix[:300], **given)["seconds"]
    return seconds, scores.max(), explaining


def bare_pool(frame: pd.DataFrame, candidates: Sequence[Candidate]) -> tuple[float, list[list[float]]]:
    with trial_pool(frame, core_count()) as pool:
        list(pool.map(run_in_pool, candidates[: 2 * core_count()]))  # every process has started
        seconds, results = timed(lambda: list(pool.map(run_in_pool, candidates)))
    return seconds, [[fold.score for fold in folds] for folds in results]


def main() -> None:
    frame, candidates = icu_cohort(), Search().candidates(0)
    with running() as service:
        full = timed_study(service, frame)
        memory = peak_gigabytes(service)
    with running() as service:
        raced = timed_study(service, frame, racing=True)
        methods = time_methods(service, raced.found, frame)
    print(
        f"Study {full.whole:.1f} s, raced {raced.whole:.1f} s, peak {memory:.2f} GB. Methods: {methods}",
        flush=True,
    )
    pool_seconds, pool_scores = bare_pool(frame, candidates)
    assert pool_scores == [trial["fold_scores"] for trial in full.found["trials"]]
    peer_seconds, peer_best, peer_explaining = peer_study(frame, candidates)

    best = full.found["best_score"]
    assert abs(best - peer_best) <= 0.003, (best, peer_best)
    shared = len({m["trial"] for m in full.found["members"]} & {m["trial"] for m in raced.found["members"]})
    overhead = full.search / pool_seconds
    peer = "RandomizedSearchCV"
    report(
        "search",
        [
            faster(
                "Search, 160 trials by 5 folds",
                peer,
                full.search,
                peer_seconds,
                2,
                f"best {best:.4f} against {peer_best:.4f}",
            ),
            faster(
                "The same with racing", peer, raced.search, peer_seconds, 4, f"keeps {shared} of the top 10"
            ),
            faster(
                "Whole study with racing",
                f"{peer}, then dalex",
                raced.whole,
                peer_seconds + peer_explaining,
                8,
                "dalex on 300 rows and 15 features, scaled to 150 features",
            ),
            Row(
                "Queue cost, embedded",
                "a bare process pool",
                f"{full.search:.3g} s",
                f"{pool_seconds:.3g} s",
                overhead,
                "at most 1.15",
                overhead <= 1.15,
                "identical scores",
            ),
            Row(
                "Peak memory of a process in the study",
                "none",
                f"{memory:.2f} GB",
                "",
                memory / 1.5,
                "under 1.5 GB",
                memory < 1.5,
            ),
        ],
    )


if __name__ == "__main__":
    main()
