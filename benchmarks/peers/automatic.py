"""Time InterpretML's EBM at its defaults, or FLAML with a budget of seconds, and predict other rows."""

import sys
import time

import numpy as np
import pandas as pd

given = np.load(sys.argv[1])
if given["name"] == "EBM":
    from interpret.glassbox import ExplainableBoostingClassifier

    # By default it leaves one core idle.
    model = ExplainableBoostingClassifier(n_jobs=-1)
else:
    from flaml import AutoML

    model = AutoML(task="classification", metric="log_loss", time_budget=float(given["budget"]), verbose=0)
# FLAML fills the gaps of a frame, and not those of an array.
x, held_out = (pd.DataFrame(given[name]).add_prefix("x") for name in ("x", "held_out"))
start = time.perf_counter()
model.fit(x, pd.Series(given["y"]))
seconds = time.perf_counter() - start
np.savez(sys.argv[2], seconds=seconds, risks=model.predict_proba(held_out)[:, 1])
