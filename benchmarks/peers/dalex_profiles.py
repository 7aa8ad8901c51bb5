"""Time dalex's partial dependence on all the given rows, five features at a time to bound its memory."""

import sys
import time
import warnings

import dalex
import numpy as np
import pandas as pd
import xgboost

warnings.simplefilter("ignore")
given = np.load(sys.argv[1])
booster = xgboost.Booster(model_file=bytearray(given["booster"]))
frame, points = pd.DataFrame(given["matrix"]).add_prefix("x"), given["points"]
explainer = dalex.Explainer(
    booster,
    frame,
    predict_function=lambda model, rows: model.inplace_predict(rows.to_numpy(np.float32)),
    verbose=False,
)
grids = {f"x{j}": np.unique(points[:, j]) for j in given["features"]}

start, results = time.perf_counter(), []
for first in range(0, len(grids), 5):
    some = dict(list(grids.items())[first : first + 5])
    options = {
        "N": len(frame),
        "variables": list(some),
        "variable_splits": some,
        "center": False,
        "verbose": False,
    }
    results.append(explainer.model_profile("partial", **options).result)
seconds = time.perf_counter() - start

means = pd.concat(results).set_index(["_vname_", "_x_"])["_yhat_"].sort_index()
curves = [np.interp(points[:, j], means[f"x{j}"].index, means[f"x{j}"]) for j in given["features"]]
np.savez(sys.argv[2], seconds=seconds, curves=np.column_stack(curves))
