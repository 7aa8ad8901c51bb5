"""The whole search through the service, beside scikit-learn's, beside a bare pool, and with racing."""

from collections.abc import Sequence

import pandas as pd

from benchmarks.harness import Row, faster, icu_cohort, report, study_of, timed
from benchmarks.paper import paper_search
from benchmarks.services import peak_gigabytes, running, time_methods, timed_search
from benchmarks.trials import run_in_pool, trial_pool
from plurisk.core.parallel import core_count
from plurisk.core.rashomon.search import Candidate, Search


def bare_pool(frame: pd.DataFrame, candidates: Sequence[Candidate]) -> tuple[float, list[list[float]]]:
    with trial_pool(frame, core_count()) as pool:
        list(pool.map(run_in_pool, candidates[: 2 * core_count()]))  # every process has started
        seconds, results = timed(lambda: list(pool.map(run_in_pool, candidates)))
    return seconds, [[fold.score for fold in folds] for folds in results]


def main() -> None:
    frame, candidates = icu_cohort(), Search().candidates(0)
    with running() as service:
        full = timed_search(service, frame, strategy="random")
        memory = peak_gigabytes(service)
    with running() as service:
        raced = timed_search(service, frame, racing=True)
        methods = time_methods(service, raced.found, frame)
    print(
        f"Search {full.whole:.1f} s, raced {raced.whole:.1f} s, peak {memory:.2f} GB. Methods: {methods}",
        flush=True,
    )
    pool_seconds, pool_scores = bare_pool(frame, candidates)
    assert pool_scores == [trial["fold_scores"] for trial in full.found["trials"]]
    peer_seconds, search = paper_search(study_of(frame))
    peer_best = search.best_score_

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
                "Peak memory of a process in the search",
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
