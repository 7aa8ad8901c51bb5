"""The paper's pipeline: scikit-learn's random search over XGBoost, and then dalex for the ten best."""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, RandomizedSearchCV
from xgboost import XGBClassifier

from benchmarks.harness import run_peer, study_of, table_of, timed
from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.rashomon.search import Search

_SKLEARN_NAMES = {"rounds": "n_estimators", "eta": "learning_rate"}


def paper_search(prepared: PreparedCohort) -> tuple[float, RandomizedSearchCV]:
    """On the trials and folds of our own random search."""
    grid = [
        {_SKLEARN_NAMES.get(name, name): [getattr(one.family, name)] for name in XGBoost.search_space}
        for one in Search().candidates(0)
    ]
    split = PredefinedSplit(prepared.design.fold)
    search = RandomizedSearchCV(
        XGBClassifier(n_jobs=1), grid, n_iter=len(grid), scoring="roc_auc", cv=split, n_jobs=-1, refit=False
    )
    seconds, _ = timed(lambda: search.fit(prepared.cohort.matrix, prepared.cohort.target.y))
    return seconds, search


def paper_pipeline(frame: pd.DataFrame, unseen: pd.DataFrame) -> tuple[float, list[float]]:
    """Its seconds, and its ten models' log losses on `unseen`, in the search's own order."""
    prepared = study_of(frame)
    (seconds, search), matrix = paper_search(prepared), prepared.cohort.matrix
    print(f"The paper's search took {seconds:.0f} s", flush=True)
    held_out = read_dataset(table_of(unseen), prepared.cohort.features, prepared.conventions).matrix
    curves = {
        "matrix": matrix[:300],
        "points": np.nanquantile(matrix, np.linspace(0, 1, 101), axis=0, method="nearest"),
        "features": np.arange(matrix.shape[1]),
    }
    losses = []
    for best in np.argsort(-search.cv_results_["mean_test_score"])[:10]:
        start = time.perf_counter()
        model = XGBClassifier(**search.cv_results_["params"][best]).fit(matrix, prepared.cohort.target.y)
        seconds += time.perf_counter() - start
        booster = np.frombuffer(model.get_booster().save_raw(), np.uint8)
        seconds += run_peer("dalex_profiles.py", booster=booster, **curves)["seconds"]
        losses.append(log_loss(unseen["in_hospital_death"], model.predict_proba(held_out)))
    return float(seconds), losses
