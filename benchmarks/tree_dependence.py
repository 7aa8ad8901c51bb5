"""Partial dependence of one XGBoost model on all rows, beside batched prediction, dalex and woodelf."""

from dataclasses import replace

import numpy as np
import xgboost

from benchmarks.harness import faster, icu_cohort, report, run_peer, study_of, timed
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.trees.tree_export import TreeColumns
from plurisk.core.families.trees.xgboost import export_booster
from plurisk.core.models.links import Identity, Sigmoid
from plurisk.core.models.pipeline import Pipeline

POINTS, PART = 101, 15


def main() -> None:
    cohort = study_of(icu_cohort()).cohort
    # Categories count as numbers here, so that every peer can take the same 150 columns and 101 points.
    cohort = replace(cohort, features=tuple(replace(feature, levels=None) for feature in cohort.features))
    matrix, width = cohort.matrix, len(cohort.features)
    settings = {
        "objective": "binary:logistic",
        "max_depth": 6,
        "eta": 0.03,
        "subsample": 0.8,
        "colsample_bytree": 0.5,
    }
    booster = xgboost.train(settings, xgboost.DMatrix(matrix, cohort.target.y), 300)
    points = np.nanquantile(matrix, np.linspace(0, 1, POINTS), axis=0, method="nearest")
    grids = dict(enumerate(points.T))

    def ours(link=Sigmoid(), rows=slice(None)) -> np.ndarray:  # noqa: B008
        # From a fresh copy of the trees each time, so that indexing their splits is timed too.
        pipeline = Pipeline(columns.encoder, replace(trees), link)
        return np.column_stack(list(pipeline.partial_dependence(matrix[rows], grids).values()))

    def batched(features: range) -> np.ndarray:
        batch, means = np.tile(matrix.astype(np.float32), (POINTS, 1)), []
        for j in features:
            kept = batch[:, j].copy()
            batch[:, j] = points[:, j].repeat(len(matrix))
            means.append(booster.inplace_predict(batch).reshape(POINTS, -1).mean(axis=1, dtype=np.float64))
            batch[:, j] = kept
        return np.column_stack(means)

    columns = TreeColumns.of(Encoder.passing(cohort), width)
    trees = export_booster(booster, columns, Sigmoid())
    seconds, curves = timed(ours, 6)
    part = range(0, width, width // PART)
    batched_seconds, expected = timed(lambda: batched(part))
    given = {"booster": np.frombuffer(booster.save_raw(), np.uint8), "matrix": matrix, "points": points}
    dalex = run_peer("dalex_profiles.py", **given | {"matrix": matrix[:300], "features": np.array(part)})
    woodelf = run_peer("woodelf_dependence.py", **given)

    gaps = [
        abs(curves[:, part] - expected).max(),
        abs(ours(rows=slice(300))[:, part] - dalex["curves"]).max(),
        abs(ours(Identity()) - woodelf["curves"]).max(),
    ]
    assert max(gaps[:2]) < 1e-6, gaps
    assert gaps[2] < 1e-4, gaps
    work, scale = f"Tree partial dependence, {len(matrix):,} rows", width / len(part)
    scaled = f"{len(part)} features, scaled"
    report(
        "tree_dependence",
        [
            faster(
                work,
                "batched XGBoost",
                seconds,
                batched_seconds * scale,
                1000,
                f"{scaled}; gap {gaps[0]:.0e}",
            ),
            faster(
                work,
                "dalex",
                seconds,
                dalex["seconds"] * scale * len(matrix) / 300,
                None,
                f"300 rows and {scaled}; gap {gaps[1]:.0e}",
            ),
            faster(
                work, "woodelf", seconds, float(woodelf["seconds"]), 10, f"its log-odds: gap {gaps[2]:.0e}"
            ),
        ],
    )


if __name__ == "__main__":
    main()
