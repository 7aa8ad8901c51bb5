"""Permutation importance beside scikit-learn, and SHAP on the risk scale beside shap."""

import numpy as np
import pyarrow as pa
from sklearn.inspection import permutation_importance
from xgboost import XGBClassifier

from benchmarks.harness import Row, faster, icu_cohort, report, run_peer, study_of, timed
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.families.training import model_of
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limits
from plurisk.core.parallel import thread_count
from plurisk.core.tables.table import Table

REPEATS, PEER_REPEATS = 10, 2
PATIENTS, FEW = 100, 5
REFERENCE_ORDERS, PEER_PAIRS = 1024, 4


def fitted() -> tuple[ExplanationContext, XGBClassifier, np.ndarray]:
    """One model of 300 trees of depth 6, as we hold it and as XGBoost does, with the rows and their outcome.

    Levels become numbers, so that a peer's column is one of our features.
    """
    frame = icu_cohort()
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].astype("category").cat.codes
    study, family = study_of(frame), XGBoost(max_depth=6)
    model = model_of(study, family, family.fit(study.cohort, 0, "cpu").export())
    settings = family.model_dump(include={*family.search_space, "max_bin"} - {"rounds"})
    theirs = XGBClassifier(n_estimators=family.rounds, random_state=0, n_jobs=thread_count(), **settings)
    matrix, y = study.cohort.matrix, study.cohort.target.y
    theirs.fit(matrix, y)
    np.testing.assert_allclose(model.pipeline.predict(matrix), theirs.predict_proba(matrix)[:, 1:], atol=1e-6)
    table = Table.of(pa.Table.from_pandas(frame.astype(float)), ["numeric"] * frame.shape[1])
    return ExplanationContext({"model": model}, table, None, 0), theirs, y


def permutation_row(scene: ExplanationContext, theirs: XGBClassifier, y: np.ndarray) -> Row:
    method = Permutation(repeats=REPEATS).settle(scene, Limits())
    seconds, part = timed(lambda: method.explain(scene, "model"), repeats=3)
    ours = np.array([feature.importance.value for feature in part.entry.features])
    matrix = scene.matrix.astype(np.float32)
    peer_seconds, peer = timed(
        lambda: permutation_importance(
            theirs, matrix, y, scoring="neg_brier_score", n_repeats=PEER_REPEATS, random_state=0
        )
    )
    correlation = np.corrcoef(ours, peer.importances_mean)[0, 1]
    assert correlation > 0.99
    assert abs(ours.sum() / peer.importances_mean.sum() - 1) < 0.05
    return faster(
        f"Permutation importance, {len(ours)} features, {REPEATS} repeats",
        "scikit-learn",
        seconds,
        peer_seconds * REPEATS / PEER_REPEATS,
        20,
        f"correlation {correlation:.4f}; the peer is timed on {PEER_REPEATS} repeats and scaled",
    )


def shap_rows(scene: ExplanationContext, theirs: XGBClassifier) -> list[Row]:
    """Errors are root mean squares over the first few patients, against a far longer run of ours."""
    rows = scene.table.rows(0, PATIENTS)

    def contributions(method: Shap) -> np.ndarray:
        explained = method.explain(scene, "model").entry.rows[:FEW]
        return np.array([[own.contribution.value for own in row.contributions] for row in explained])

    reference = contributions(Shap(rows=rows[:FEW], orders=REFERENCE_ORDERS, precision=1e-12))
    seconds, ours = timed(lambda: contributions(Shap(rows=rows)), repeats=3)
    peer = run_peer(
        "shap_risk.py",
        booster=np.frombuffer(theirs.get_booster().save_raw("json"), np.uint8),
        patients=scene.matrix[:PATIENTS].astype(np.float32),
        background=scene.matrix[scene.sample(100)].astype(np.float32),
        few=FEW,
        pairs=PEER_PAIRS,
    )
    error, tree_error, sampled_error = (
        np.sqrt(np.mean((values[:FEW] - reference) ** 2))
        for values in (ours, peer["tree"], peer["permutation"])
    )
    assert np.corrcoef(reference.ravel(), peer["permutation"].ravel())[0, 1] > 0.95
    work = f"SHAP on the risk scale, {PATIENTS} patients, 100 background rows"
    # Our time is raised to what the peer's error would cost us, and never lowered.
    return [
        faster(
            work,
            "shap's TreeExplainer",
            seconds * max(1, (error / tree_error) ** 2),
            float(peer["tree_seconds"]),
            2,
            f"error {error:.1e} against {tree_error:.1e}; the peer rescales log-odds, so its error stays",
        ),
        faster(
            work,
            "shap's PermutationExplainer",
            seconds * max(1, (error / sampled_error) ** 2),
            float(peer["permutation_seconds"]) * PATIENTS / FEW,
            2,
            f"error {error:.1e} against {sampled_error:.1e}; the peer is timed on {FEW} patients and scaled",
        ),
    ]


def main() -> None:
    scene, theirs, y = fitted()
    report("importance", [permutation_row(scene, theirs, y), *shap_rows(scene, theirs)])


if __name__ == "__main__":
    main()
