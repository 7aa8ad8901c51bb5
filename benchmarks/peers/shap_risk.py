"""Time shap's explainers of an XGBoost model's risk, all over the same background."""

import sys
import time

import numpy as np
import shap
import xgboost

given = np.load(sys.argv[1])
booster = xgboost.Booster(model_file=bytearray(given["booster"]))
patients, few = given["patients"], given["patients"][: given["few"]]
masker = shap.maskers.Independent(given["background"], max_samples=len(given["background"]))
answer = {}

tree = shap.TreeExplainer(booster, masker, model_output="probability", feature_perturbation="interventional")
start = time.perf_counter()
answer["tree"] = tree.shap_values(patients, check_additivity=False)
answer["tree_seconds"] = time.perf_counter() - start

permutation = shap.PermutationExplainer(booster.inplace_predict, masker, seed=0)
order_and_reverse = 2 * patients.shape[1] + 1
permutation(few[:1], max_evals=order_and_reverse, silent=True)  # compiles its loops
start = time.perf_counter()
answer["permutation"] = permutation(
    few, max_evals=int(given["pairs"]) * order_and_reverse, silent=True
).values
answer["permutation_seconds"] = time.perf_counter() - start

np.savez(sys.argv[2], **answer)
