"""Held-out risks from FasterRisk, with at most `terms` yes-or-no terms that read at most `features` columns.

Each column offers a term for each twentieth of its values, and one for being missing.
"""

import sys
import time

import numpy as np
from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

given = np.load(sys.argv[1])
rows, both = len(given["y"]), np.vstack([given["x"], given["held_out"]])
terms, groups = [], []
for column, group in zip(both.T, given["source"], strict=True):
    cuts = np.unique(np.nanquantile(column[:rows], np.arange(1, 20) / 20, method="lower"))
    own = [term for term in (*(column <= cut for cut in cuts), np.isnan(column)) if term[:rows].std()]
    terms += own
    groups += [group] * len(own)
x = np.array(terms, dtype=float).T
most, features = min(int(given["terms"]), len(groups)), int(given["features"])
grouping = {"group_sparsity": features, "featureIndex_to_groupIndex": np.array(groups)}

start = time.process_time()
optimizer = RiskScoreOptimizer(x[:rows], 2.0 * given["y"] - 1, most, **(grouping if most > features else {}))
optimizer.optimize()
best = RiskScoreClassifier(*optimizer.get_models(model_index=0))
np.savez(sys.argv[2], seconds=time.process_time() - start, risks=best.predict_prob(x[rows:]))
