"""The default study's held-out loss on small cohorts, beside AutoGluon with five times as long."""

import time
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.cohorts import CHECK, DEVELOPMENT, splits
from benchmarks.harness import HERE, Row, report, run_peer
from benchmarks.services import csv, running, warm_up
from plurisk.core.parallel import blocks
from tests.support.service import Service

AUTOGLUON_PYTHON = HERE.parent / ".venv-autogluon/bin/python"
TIMES = 5


def measure(service: Service, name: str, training: pd.DataFrame, held_out: pd.DataFrame) -> dict[str, float]:
    api, start = service.api, time.perf_counter()
    study = api.run(
        "/v1/studies",
        {"dataset_id": api.upload(training)["id"], "outcome": {"type": "binary", "column": "event"}},
    )
    seconds, rows = time.perf_counter() - start, held_out.drop(columns="event")
    records, path = (
        rows.astype(object).where(rows.notna(), None).to_dict("records"),
        f"/v1/studies/{study['id']}/predictions",
    )
    answers = (
        api.answer(path, {"rows": records[part], "force": True}) for part in blocks(len(records), 1000)
    )
    risks = [one["value"] for answer in answers for one in answer["predictions"]]
    file = np.frombuffer(csv(pd.concat([training, held_out])), np.uint8)
    peer = run_peer(
        "bagged_ensemble.py", AUTOGLUON_PYTHON, table=file, rows=len(training), budget=TIMES * seconds
    )
    found = {"ours": log_loss(held_out["event"], risks), "theirs": log_loss(held_out["event"], peer["risks"])}
    found |= {"seconds": seconds, "their_seconds": float(peer["seconds"]), "models": float(peer["models"])}
    print(name, {key: round(value, 4) for key, value in found.items()}, flush=True)
    return found


def row_of(work: str, table: pd.DataFrame) -> Row:
    means, gaps = table.mean(), table["ours"] - table["theirs"]
    note = (
        f"lower in {(gaps < 0).sum()}, by {-gaps.mean():.4f} with a standard error of {gaps.sem():.4f}; "
        f"{means['seconds']:.1f} s against {means['their_seconds']:.1f} s"
    )
    figures = f"{means['ours']:.4f}", f"{means['theirs']:.4f}", means["ours"] / means["theirs"]
    return Row(
        f"Held-out log loss, {len(table)} {work}", "AutoGluon", *figures, "below 1", gaps.mean() < 0, note
    )


if __name__ == "__main__":
    with running() as running_service:
        warm_up(running_service)
        used, unused = (
            pd.DataFrame(measure(running_service, *one) for one in islice(splits(own), 0, None, 2))
            for own in (DEVELOPMENT, CHECK)
        )
    report(
        "automl",
        [row_of("cohorts", pd.concat([used, unused])), row_of("cohorts kept out of development", unused)],
    )
