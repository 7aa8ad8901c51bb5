"""A million patients through a consensus, beside its members in their own libraries.

Ours is the whole job, from its request to its stored result, with warnings. The peer reads the same
Parquet file, predicts on every core, and writes the mean and the range. Its models hold the same numbers.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import torch
import xgboost
from scipy.special import expit, logit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import ICU_QUESTION, Row, faster, icu_cohort, report, timed
from benchmarks.services import icu_study, running
from plurisk.core.cohort.bases import PiecewiseLinear
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.activations import Leaky, Logistic
from plurisk.core.models.predictors.linear import Linear
from plurisk.core.models.predictors.network import Network
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats
from plurisk.store.loader import Loader
from tests.support.service import Service

Step = Callable[[Floats], Floats]
# The hundred refits behind the interval are many times the work, so both sides get fewer rows.
INTERVAL_ROWS = 131_072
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


def preparation(pipeline: Pipeline) -> Step:
    """scikit-learn's imputer and scaler, or for an additive model, `numpy.interp` for each curve."""
    encoder = pipeline.encoder
    assert (encoder.lookup_row < 0).all(), "The cohort has numbers alone."
    if isinstance(pipeline.predictor, Trees):
        fill = encoder.fill.astype(np.float32)

        def filled(matrix: Floats) -> Floats:
            own = matrix[:, encoder.source].astype(np.float32, order="C")
            return np.where(np.isnan(own), fill, own)

        return filled
    if curves := [basis for basis in encoder.bases if isinstance(basis, PiecewiseLinear)]:
        return lambda matrix: (
            np.array(
                [
                    np.where(np.isnan(x), one.missing[0], np.interp(x, one.knots, one.values[:, 0]))
                    for x, one in zip((matrix[:, j] for j in encoder.source), curves, strict=True)
                ]
            ).T
        )
    two_rows = encoder.center + np.outer([-1, 1], encoder.scale)
    steps = make_pipeline(
        SimpleImputer(copy=False).fit(encoder.fill[None]), StandardScaler(copy=False).fit(two_rows)
    )
    return lambda matrix: steps.transform(matrix[:, encoder.source])


def booster_of(trees: Trees, columns: int) -> Step:
    empty = xgboost.DMatrix(np.zeros((2, columns)), [0, 1])
    settings = {"objective": "binary:logistic", "base_score": expit(trees.base[0])}
    saved = json.loads(xgboost.train(settings, empty, len(trees.roots)).save_raw("json"))
    ends = [*trees.roots[1:], len(trees.column)]
    for tree, root, end in zip(
        saved["learner"]["gradient_booster"]["model"]["trees"], trees.roots, ends, strict=True
    ):
        own = slice(root, end)
        inner, size = trees.column[own] >= 0, int(end - root)
        children, parents = np.where(inner[:, None], trees.children[own] - root, -1), np.full(size, 2**31 - 1)
        parents[children[inner]] = np.flatnonzero(inner)[:, None]
        arrays = {
            "left_children": children[:, 0],
            "right_children": children[:, 1],
            "parents": parents,
            "split_indices": trees.column[own].clip(0),
            "split_conditions": np.where(inner, trees.threshold[own], trees.value[own, 0]),
            "default_left": 1 * trees.missing_left[own],
            "split_type": np.zeros(size, int),
        } | dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), np.ones(size))
        tree |= {name: values.tolist() for name, values in arrays.items()}
        tree["tree_param"]["num_nodes"] = str(size)
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(json.dumps(saved).encode())).inplace_predict


def in_its_library(pipeline: Pipeline) -> Step:
    match predictor := pipeline.predictor:
        case Trees():
            return booster_of(predictor, len(pipeline.encoder.source))
        case Linear():
            line = LogisticRegression()
            line.coef_, line.intercept_, line.classes_ = predictor.weights.T, predictor.bias, np.arange(2)
            return lambda inputs: line.predict_proba(inputs)[:, 1]
        case Network(activation=activation):
            unit = torch.nn.Tanh() if isinstance(activation, Logistic) else torch.nn.ELU()
            unit = torch.nn.LeakyReLU(activation.slope) if isinstance(activation, Leaky) else unit
            (first, last), (bias, end) = (
                [torch.tensor(one) for one in part] for part in (predictor.weights, predictor.biases)
            )
            return lambda inputs: (
                (unit(torch.from_numpy(inputs) @ first + bias) @ last + end).sigmoid().numpy()[:, 0]
            )
    raise TypeError(f"There is no peer for a {type(predictor).__name__}.")


def peer(model: Model, pipelines: Sequence[Pipeline]) -> Callable[[Path], pd.DataFrame]:
    """Models that prepare their inputs alike share that work, as ours do."""
    torch.set_num_threads(1)
    groups: dict[Any, tuple[Step, dict[int, Step]]] = {}
    for k, one in enumerate(pipelines):
        groups.setdefault(one.encoder.identity, (preparation(one), {}))[1][k] = in_its_library(one)
    names, members = [feature.name for feature in model.features], len(model.pipeline.pipelines)

    def run(file: Path) -> pd.DataFrame:
        table = pq.read_table(file)

        def block(rows: slice) -> Floats:
            matrix = table.select(names)[rows].to_pandas(use_threads=False).to_numpy(np.float64)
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


def patients_file(path: Path, rows: int) -> Path:
    """ICU stays drawn again, with each measurement moved by about 2%, so that no two are alike."""
    frame, rng = icu_cohort().drop(columns="in_hospital_death"), np.random.default_rng(0)
    drawn, moved = rng.integers(len(frame), size=rows), {}
    for name, values in frame.items():
        moved[name] = values.to_numpy(np.float64)[drawn]
        if values.nunique() > 20:
            moved[name] = (moved[name] * rng.normal(1, 0.02, rows)).round(2).clip(values.min(), values.max())
    pd.DataFrame(moved).assign(record_id=np.arange(rows)).to_parquet(path)
    return path


def compared(service: Service, path: str, model_id: str, file: Path, dataset_id: str) -> Row:
    with closing(service.database()) as database:
        model = Loader(database, 1).model(model_id)
    refits = model.uncertainty.refits if model.uncertainty else ()
    run = peer(model, [*model.pipeline.pipelines, *refits])
    theirs, answers = timed(lambda: run(file))
    ours, batch = timed(lambda: service.api.run(f"{path}/batch-predictions", {"dataset_id": dataset_id}))
    gap = max(abs(item["value"] - answers["value"][item["row"]]) for item in batch["items"])
    assert gap < 1e-5, f"The risks differ by {gap}."
    kinds = Counter(type(one.predictor).__name__ for one in model.pipeline.pipelines)
    work = f"{len(answers):,} patients, {len(model.pipeline.pipelines)} members and {len(refits)} refits"
    return faster(work, "their own libraries", ours, theirs, 1, f"{dict(kinds)}; risks within {gap:.0e}")


def ten_members(service: Service, dataset_id: str) -> str:
    """The ICU study keeps fewer, so these come from a search that keeps all that it tries."""
    found = service.api.run("/v1/rashomon-sets", {"dataset_id": dataset_id} | ICU_QUESTION | TEN_MEMBERS)
    assert len(found["members"]) == 10
    return service.api.run(f"/v1/rashomon-sets/{found['id']}/consensus", {"bootstraps": 0})["id"]


def main(rows: int = 1_000_000) -> None:
    with running() as service:
        api, study = service.api, icu_study(service)
        plain = ten_members(service, study["dataset_id"])
        cases = [
            (f"/v1/models/{plain}", plain, rows),
            (f"/v1/studies/{study['id']}", study["consensus_model_id"], min(rows, INTERVAL_ROWS)),
        ]
        results = []
        for path, model_id, count in cases:
            file = patients_file(service.folder / "patients.parquet", count)
            results.append(compared(service, path, model_id, file, api.upload(file)["id"]))
    report("batch", results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
