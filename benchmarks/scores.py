"""Points scores on held-out patients: beside the consensus, beside FasterRisk, and on the ICU file."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.cohorts import CHECK, DEVELOPMENT, splits
from benchmarks.harness import Row, faster, report, study_of
from benchmarks.score_rivals import OUTCOME, consensus_risks, fasterrisk
from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.families.sparse.points import PointsScore

FEATURES = 5
# FasterRisk's usual form has one yes-or-no term for each feature. With three, it has bands as we do.
TERMS = (FEATURES, 3 * FEATURES)


def score_risks(training: pd.DataFrame, held_out: pd.DataFrame, features: int) -> tuple[np.ndarray, float]:
    """Those of the ladder's step of this size, and the CPU seconds of its fit."""
    prepared = study_of(training, outcome=OUTCOME, patient_id=None)
    start = time.process_time()
    fit = PointsScore(max_features=features).fit(prepared.cohort, 0, "cpu")
    seconds = time.process_time() - start
    rows = held_out.astype(object).where(held_out.notna(), None).to_dict("records")
    return fit.predict(read_rows(rows, prepared.cohort.features, prepared.conventions).matrix)[:, 0], seconds


def small_cohorts() -> list[Row]:
    cohorts, figures = list(splits(DEVELOPMENT | CHECK))[::2], {}
    score_risks(*cohorts[0][1:], FEATURES)  # so that no compilation is timed
    for name, training, held_out in cohorts:
        y, (risks, seconds) = held_out["event"], score_risks(training, held_out, FEATURES)
        own = {"auc": roc_auc_score(y, risks), "loss": log_loss(y, risks), "seconds": seconds}
        own["consensus auc"] = roc_auc_score(y, consensus_risks(training, held_out))
        for terms in TERMS:
            peer = fasterrisk(training, held_out, FEATURES, terms)
            own |= {f"loss {terms}": log_loss(y, peer["risks"]), f"seconds {terms}": float(peer["seconds"])}
        figures[name] = own
    table = pd.DataFrame(figures).T
    print(table.round(3).to_string())
    rows = []
    for which, part in (("all", table), ("unseen", table.loc[table.index.isin(CHECK)])):
        ours, theirs = part["auc"].mean(), part["consensus auc"].mean()
        work, figures_of = f"Mean AUC, {which} {len(part)} cohorts", (f"{ours:.3f}", f"{theirs:.3f}")
        rows.append(
            Row(work, "The consensus", *figures_of, ours / theirs, "within 0.02", theirs - ours <= 0.02)
        )
    for terms in TERMS:
        peer_name, ours, theirs = (
            f"FasterRisk, {terms} terms",
            table["loss"].mean(),
            table[f"loss {terms}"].mean(),
        )
        note = f"lower on {(table['loss'] < table[f'loss {terms}']).sum()} of {len(table)}"
        shown = f"{ours:.3f}", f"{theirs:.3f}"
        rows.append(
            Row("Mean log loss", peer_name, *shown, theirs / ours, "at least 1", ours <= theirs, note)
        )
        rows.append(faster("Mean CPU time", peer_name, *table[["seconds", f"seconds {terms}"]].mean(), 1))
    return rows


def icu() -> list[Row]:
    paths = [Path(os.environ.get("PLURISK_OPEN_DATA", ""), f"icu_mortality{s}.csv") for s in ("", "_set_b")]
    if not all(path.is_file() for path in paths):
        print("PLURISK_OPEN_DATA leads to no ICU files: they are left out.")
        return []
    frames = [
        pd.read_csv(path, index_col="record_id").rename(columns={"in_hospital_death": "event"})
        for path in paths
    ]
    y, (risks, seconds) = frames[1]["event"], score_risks(*frames, 10)
    auc, slope = roc_auc_score(y, risks), LogisticRegression(C=1e9).fit(logit(risks)[:, None], y).coef_.item()
    return [
        Row(
            "ICU set b, 10 features: AUC",
            "",
            f"{auc:.3f}",
            "",
            auc,
            "at least 0.83",
            auc >= 0.83,
            f"{seconds:.1f} s",
        ),
        Row("Its calibration slope", "", f"{slope:.3f}", "", slope, "0.85 to 1.15", 0.85 <= slope <= 1.15),
    ]


if __name__ == "__main__":
    report("scores", [*small_cohorts(), *icu()])
