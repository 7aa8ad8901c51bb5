"""A million patients through a consensus, beside its members in their own libraries.

Ours is the whole job, from its request to its stored result, with warnings. The peer reads the same
Parquet file, predicts on every core, and writes the mean and the range. Its models hold the same numbers.
It can't average over a gap or say what measuring one would give, so the target is for complete rows.
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.special import logit

from benchmarks.harness import ICU_QUESTION, Row, faster, icu_cohort, report, timed
from benchmarks.own_libraries import Step, in_its_library, preparation
from benchmarks.services import icu_study, running
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats
from plurisk.store.loader import Loader
from tests.support.service import Service

# The hundred refits behind the interval are many times the work, so both sides get fewer rows.
INTERVAL_ROWS = 32_768
# Two parts, one for each core.
ROWS_WITH_GAPS = 131_072
TEN_MEMBERS = {
    "families": ["xgboost", "gam", "neural_network", "ridge"],
    "trials": 10,
    "folds": 2,
    "keep": {"rule": "top", "count": 10},
    "profile": {"points": 2},
    "search_space": {
        "xgboost": {"rounds": 300, "eta": 0.03, "max_depth": {"low": 2, "high": 6}, "colsample_bytree": 0.2}
        | {"colsample_bylevel": 1, "subsample": 0.6, "min_child_weight": 2, "reg_lambda": 5, "reg_alpha": 0},
        "neural_network": {"hidden_layers": 1, "width": 16, "activation": "tanh", "epochs": 80},
    },
}
_BLOCK_ROWS = 8192


def numbers(cells: pa.ChunkedArray, levels: tuple[str, ...] | None) -> Floats:
    return np.asarray(pc.index_in(cells, pa.array(levels, cells.type)) if levels else cells, np.float64)


def peer(model: Model, pipelines: Sequence[Pipeline]) -> Callable[[Path], pd.DataFrame]:
    """Models that prepare their inputs alike share that work, as ours do."""
    groups: dict[Any, tuple[Step, dict[int, Step]]] = {}
    for k, one in enumerate(pipelines):
        groups.setdefault(one.encoder.identity, (preparation(one), {}))[1][k] = in_its_library(one)
    members = len(model.pipeline.pipelines)

    def run(file: Path) -> pd.DataFrame:
        table = pq.read_table(file)

        def block(rows: slice) -> Floats:
            matrix = np.array([numbers(table[one.name][rows], one.levels) for one in model.features]).T
            risks = np.empty((len(pipelines), len(matrix)))
            for prepare, models in groups.values():
                inputs = prepare(matrix)
                for k, predict in models.items():
                    risks[k] = predict(inputs)
            own = risks[:members]
            return np.array([own.mean(axis=0), own.min(axis=0), own.max(axis=0), logit(risks).std(axis=0)]).T

        answers = np.concatenate(list(map_blocks(block, len(table), _BLOCK_ROWS)))
        frame = pd.DataFrame(answers, columns=["value", "low", "high", "spread"]).assign(
            id=table["record_id"]
        )
        frame.to_parquet(file.with_suffix(".answers"))
        return frame

    return run


def patients_file(path: Path, model: Model, rows: int, gaps: bool) -> Path:
    """ICU stays drawn again, with each measurement moved by about 2%, so that no two are alike."""
    frame, rng = icu_cohort().drop(columns="in_hospital_death"), np.random.default_rng(0)
    # The service reads an impossible value as a gap, which the peer wouldn't.
    for name, ranges in model.conventions.missing_codes.items():
        for low, high in ranges:
            frame[name] = frame[name].mask(frame[name].between(low, high))
    frame = frame if gaps else frame.ffill().bfill()
    drawn, moved = rng.integers(len(frame), size=rows), {}
    for name, values in frame.items():
        moved[name] = values.to_numpy()[drawn]
        if values.nunique() > 20:
            moved[name] = (moved[name] * rng.normal(1, 0.02, rows)).round(2).clip(values.min(), values.max())
    pd.DataFrame(moved).assign(record_id=np.arange(rows)).to_parquet(path)
    return path


def compared(service: Service, path: str, model_id: str, rows: int, gaps: bool) -> Row:
    with closing(service.database()) as database:
        model = Loader(database, 1).model(model_id)
    file = patients_file(service.folder / "patients.parquet", model, rows, gaps)
    dataset_id = service.api.upload(file)["id"]
    refits = model.uncertainty.refits if model.uncertainty else ()
    run = peer(model, [*model.pipeline.pipelines, *refits])
    theirs, answers = timed(lambda: run(file))
    ours, batch = timed(
        lambda: service.api.run(f"{path}/batch-predictions", {"dataset_id": dataset_id, "force": True})
    )
    gap = max(abs(item["value"] - answers["value"][item["row"]]) for item in batch["items"])
    assert gaps or gap < 1e-5, f"The risks differ by {gap}."
    kinds = Counter(type(one.predictor).__name__ for one in model.pipeline.pipelines)
    work = f"{len(answers):,} patients, {len(model.pipeline.pipelines)} members and {len(refits)} refits"
    note = f"{dict(kinds)}" + f"; risks within {gap:.0e}" * (not gaps)
    return faster(work + ", with gaps" * gaps, "their own libraries", ours, theirs, None if gaps else 1, note)


def ten_members(service: Service, dataset_id: str) -> str:
    """The ICU study keeps fewer, so these come from a search that keeps all that it tries."""
    found = service.api.run("/v1/rashomon-sets", {"dataset_id": dataset_id} | ICU_QUESTION | TEN_MEMBERS)
    assert len(found["members"]) == 10
    return service.api.run(f"/v1/rashomon-sets/{found['id']}/consensus", {"bootstraps": 0})["id"]


def main(rows: int = 1_000_000) -> None:
    with running() as service:
        study = icu_study(service)
        plain = ten_members(service, study["dataset_id"])
        cases = [
            (f"/v1/models/{plain}", plain, rows, False),
            (f"/v1/models/{plain}", plain, min(rows, ROWS_WITH_GAPS), True),
            (f"/v1/studies/{study['id']}", study["consensus_model_id"], min(rows, INTERVAL_ROWS), False),
        ]
        results = [compared(service, *case) for case in cases]
    report("batch", results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
