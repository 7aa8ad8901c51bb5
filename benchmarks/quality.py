"""How good the study's consensus is on patients that it never saw, beside a ridge, EBM and CatBoost."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.cohorts import CHECK, DEVELOPMENT, splits
from benchmarks.harness import Row, report
from benchmarks.peer_risks import peer_risks
from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.models.function import predict_each
from tests.support.stepper import Stepper, open_stepper

PEERS = ["ridge", "EBM", "CatBoost"]
# A member is useless if it gains less than this share of what the best peer gains over the average risk.
USELESS = 0.25


def member_risks(api: Stepper, training: pd.DataFrame, held_out: pd.DataFrame) -> np.ndarray:
    """(members, rows), from the search that a study runs. The consensus is their mean."""
    question = {"dataset_id": api.upload(training)["id"], "outcome": {"type": "binary", "column": "event"}}
    found = api.result(api.start("/v1/rashomon-sets", question))
    loader = api.backend.loader
    models = [loader.model(member["model_id"]) for member in found["members"]]
    patients = read_dataset(
        loader.table(api.upload(held_out)["id"]), models[0].features, models[0].conventions
    )
    return predict_each([model.pipeline for model in models], patients.matrix)[..., 0]


def measure(api: Stepper, name: str, training: pd.DataFrame, held_out: pd.DataFrame) -> dict[str, object]:
    members, y = member_risks(api, training, held_out), held_out["event"]
    risks = peer_risks(training, held_out) | {"consensus": members.mean(axis=0)}
    losses = {key: log_loss(y, risk) for key, risk in risks.items()}
    average, best = (
        log_loss(y, np.full(len(y), training["event"].mean())),
        min(losses[peer] for peer in PEERS),
    )
    useless = sum(average - log_loss(y, risk) < USELESS * (average - best) for risk in members)
    found = {"cohort": name, "average": average, **losses, "hindsight": best}
    print(
        {key: round(value, 4) if isinstance(value, float) else value for key, value in found.items()},
        len(members),
        useless,
        flush=True,
    )
    return found | {"members": len(members), "useless": useless}


def rows_of(work: str, table: pd.DataFrame) -> list[Row]:
    means = table.drop(columns="cohort").mean()
    note = f"{table['useless'].sum()} of {table['members'].sum()} members are useless"
    allowances = dict.fromkeys(PEERS, 0.0) | {"hindsight": 0.005}
    return [
        Row(
            f"Held-out log loss, {work} ({len(table)} splits)",
            "the best of them, with hindsight" if allowed else peer,
            f"{means['consensus']:.4f}",
            f"{means[peer]:.4f}",
            means["consensus"] / means[peer],
            f"within {allowed}" if allowed else "below 1",
            means["consensus"] < means[peer] + allowed,
            note if allowed else "",
        )
        for peer, allowed in allowances.items()
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, open_stepper(Path(folder)) as stepper:
        used, unused = (
            pd.DataFrame(measure(stepper, *one) for one in splits(own)) for own in (DEVELOPMENT, CHECK)
        )
    report(
        "quality",
        rows_of("all cohorts", pd.concat([used, unused]))
        + rows_of("cohorts kept out of development", unused),
    )
