"""Time woodelf's exact partial dependence of the log-odds, by the faster of its two algorithms."""

import sys
import time

import numpy as np
import pandas as pd
import xgboost
from woodelf.pdp import load_decision_tree_ensemble_model, woodelf_fast_pdp

given = np.load(sys.argv[1])
booster = xgboost.Booster(model_file=bytearray(given["booster"]))
frame, points = (
    pd.DataFrame(given[name].astype(np.float32)).add_prefix("f") for name in ("matrix", "points")
)
mean = float(booster.inplace_predict(frame.to_numpy(), predict_type="margin").mean(dtype=np.float64))

times = []
for high_depth in (False, True):
    trees = load_decision_tree_ensemble_model(booster, list(frame))
    start = time.perf_counter()
    curves = woodelf_fast_pdp(
        trees, points, frame, model_was_loaded=True, use_woodelfhd=high_depth, verbose=False
    )
    times.append(time.perf_counter() - start)

flat = np.zeros(len(points))
np.savez(
    sys.argv[2], seconds=min(times), curves=np.column_stack([curves.get(name, flat) + mean for name in frame])
)
