"""Held-out risks from a cross-validated ridge regression, InterpretML's EBM and CatBoost."""

import sys

import numpy as np
from catboost import CatBoostClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

given = np.load(sys.argv[1])
ridge = LogisticRegressionCV(
    Cs=np.logspace(-4, 2, 19),
    l1_ratios=[0],
    scoring="neg_log_loss",
    max_iter=1000,
    use_legacy_attributes=False,
)
models = {
    "ridge": make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), ridge),
    "EBM": ExplainableBoostingClassifier(outer_bags=4, interactions=10, n_jobs=1),
    "CatBoost": CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=1),
}
np.savez(
    sys.argv[2],
    **{
        name: model.fit(given["x"], given["y"]).predict_proba(given["held_out"])[:, 1]
        for name, model in models.items()
    },
)
