"""Each explanation on ten times the rows, of the same models.

The time is the processor's, from reading the stored dataset to the last model's part. It leaves out the
queue, whose fixed cost would flatter the ratio.
"""

import io
import sys
import time

import pandas as pd
from pydantic import TypeAdapter

from benchmarks.harness import Row, report, study_of, synthetic_cohort
from plurisk.core.explain.base import Method
from plurisk.core.explain.catalogue import MethodSpec
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.training import named_model
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limits
from plurisk.core.models.model import Model
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.options import ReadOptions
from plurisk.core.tables.reading import read_table
from plurisk.core.tables.table import Table

FEATURES, IN_LINE = 50, 12
OVERALL = (
    "partial_dependence",
    "accumulated_local_effects",
    "lek_profile",
    "permutation",
    "subset_permutation",
    "shapley_effects",
)
LOCAL = ("ceteris_paribus", "shap", "lime")
OF_NETWORKS = ("garson", "olden")


def stored(frame: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    screen_table(
        read_table(io.BytesIO(frame.to_parquet()), "cohort.parquet", ReadOptions(), Limits()).table
    ).write(file)
    return file.getvalue()


def seconds(method: Method, models: dict[str, Model], dataset: bytes) -> float:
    start = time.process_time()
    context = ExplanationContext(models, Table.open(io.BytesIO(dataset)), None, 0)
    settled = method.settle(context, Limits())
    for model_id in models:
        settled.explain(context, model_id)
    return time.process_time() - start


def main(rows: int = 100_000) -> None:
    prepared = study_of(synthetic_cohort(4000, FEATURES))
    families = {"trees": XGBoost(), "network": NeuralNetwork(epochs=40)}
    models = {
        name: named_model(prepared, family.family, family.refit(prepared.cohort, 0, "cpu"))
        for name, family in families.items()
    }
    frame = synthetic_cohort(rows, FEATURES, seed=1)
    tiny, small, large = (stored(frame.head(count)) for count in (200, rows // 10, rows))
    patients = {"rows": frame.head(10).astype(object).where(frame.head(10).notna(), None).to_dict("records")}
    results = []
    for name in (*OVERALL, *LOCAL, *OF_NETWORKS):
        method: Method = TypeAdapter(MethodSpec).validate_python(
            {"type": name} | (patients if name in LOCAL else {})
        )
        own = {"network": models["network"]} if name in OF_NETWORKS else models
        _, one, ten = (
            seconds(method, own, dataset) for dataset in (tiny, small, large)
        )  # the first compiles
        work, peer = f"{name}, {rows:,} rows", f"{rows // 10:,} rows"
        results.append(
            Row(
                work,
                peer,
                f"{ten:.3g} s",
                f"{one:.3g} s",
                ten / one,
                f"at most {IN_LINE}",
                ten <= IN_LINE * one,
            )
        )
    report("growth", results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
