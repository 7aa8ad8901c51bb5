"""A study of a million synthetic patients, beside one default XGBoost fit and a study of a tenth of them."""

import sys

from sklearn.metrics import log_loss
from xgboost import XGBClassifier

from benchmarks.harness import Row, report, synthetic_cohort, timed
from benchmarks.services import consensus_loss, peak_gigabytes, running, timed_study, warm_up

FEATURES, OUTCOME = 50, "in_hospital_death"


def at_most(work: str, peer: str, ours: float, theirs: float, most: float, unit: str = " s") -> Row:
    figures = f"{ours:.4g}{unit}", f"{theirs:.4g}{unit}", ours / theirs
    return Row(work, peer, *figures, f"at most {most:g}", ours <= most * theirs)


def main(rows: int = 1_000_000) -> None:
    frame, unseen = synthetic_cohort(rows, FEATURES), synthetic_cohort(100_000, FEATURES, seed=1)
    x, held_out = (one.filter(regex="^x").to_numpy() for one in (frame, unseen))
    fit, peer = timed(lambda: XGBClassifier().fit(x, frame[OUTCOME]))
    with running() as service:
        warm_up(service)
        large = timed_study(service, frame.to_parquet(index=False))
        memory, loss = peak_gigabytes(service), consensus_loss(service, large, unseen)
        print(f"{large.whole:.0f} s against {fit:.1f} s, {memory:.1f} GB, loss {loss:.4f}", flush=True)
        small = timed_study(service, frame.head(rows // 10).to_parquet(index=False))
    work, theirs = (
        f"A study of {rows:,} by {FEATURES}",
        log_loss(unseen[OUTCOME], peer.predict_proba(held_out)),
    )
    results = [
        at_most(f"{work}, with its upload", "one default XGBoost fit", large.whole, fit, 25),
        at_most("Its log loss on 100,000 others", "that fit's", loss, theirs, 1, ""),
        at_most("Its largest process", "the limit", memory, 8, 1, " GB"),
        at_most(work, "a tenth of the rows", large.whole, small.whole, 12),
    ]
    report("large", results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
