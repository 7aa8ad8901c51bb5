"""The ICU study, from the upload to the findings, beside the paper's pipeline, EBM and FLAML."""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.harness import Row, faster, icu_cohort, report, run_peer
from benchmarks.paper import paper_pipeline
from benchmarks.services import TimedStudy, consensus_loss, csv, running, timed_study, warm_up
from tests.support.service import Service

OUTCOME = "in_hospital_death"


def automatic(name: str, frame: pd.DataFrame, set_b: pd.DataFrame, budget: float) -> tuple[float, float]:
    """A peer's seconds, and its log loss on set b."""
    both = pd.get_dummies(pd.concat([frame, set_b]).drop(columns=["record_id", OUTCOME]), drop_first=True)
    x, held_out = np.split(both.to_numpy(float), [len(frame)])
    found = run_peer("automatic.py", name=name, budget=budget, x=x, y=frame[OUTCOME], held_out=held_out)
    return float(found["seconds"]), log_loss(set_b[OUTCOME], found["risks"])


def median_study(service: Service, file: bytes, **request: int) -> TimedStudy:
    """Of three, since a new installation's first also compiles some kernels."""
    runs = sorted((timed_study(service, file, **request) for _ in range(3)), key=lambda one: one.whole)
    print(request, *(f"{one.whole:.1f} s" for one in runs), flush=True)
    return runs[1]


def lower_loss(peer: str, ours: float, theirs: float, note: str = "") -> Row:
    figures = f"{ours:.4f}", f"{theirs:.4f}", ours / theirs
    return Row("Log loss on set b", peer, *figures, "at most 1", ours <= theirs, note)


def main(peers: list[str]) -> None:
    frame, set_b, rows = icu_cohort(), icu_cohort(set_b=True), []
    with running() as service:
        warm_up(service)
        bare = median_study(service, csv(frame), bootstraps=0)
        full = median_study(service, csv(frame)) if "paper" in peers else None
        loss = consensus_loss(service, bare, set_b)
    print(f"{bare.whole:.1f} s, loss {loss:.4f}", flush=True)
    if full:
        peer, (seconds, losses) = "the paper's pipeline", paper_pipeline(frame, set_b)
        rows += [
            faster("The study without intervals", peer, bare.whole, seconds, 30),
            faster("The study with intervals", peer, full.whole, seconds, 20),
            lower_loss(peer, loss, losses[0], f"its winner; its best with hindsight, {min(losses):.4f}"),
        ]
        report("study", rows)  # EBM takes long
    if "FLAML" in peers:
        seconds, theirs = automatic("FLAML", frame, set_b, bare.whole)
        rows.append(lower_loss("FLAML", loss, theirs, f"it took {seconds:.0f} s"))
    if "EBM" in peers:
        seconds, theirs = automatic("EBM", frame, set_b, 0)
        rows += [
            faster("The study without intervals", "EBM", bare.whole, seconds, 1),
            lower_loss("EBM", loss, theirs),
        ]
    report("study", rows)


if __name__ == "__main__":
    parser, every = argparse.ArgumentParser(description=__doc__), ["paper", "FLAML", "EBM"]
    parser.add_argument("--peers", nargs="+", choices=every, default=every)
    main(**vars(parser.parse_args()))
