"""AutoGluon's bagged ensemble, with a budget of seconds, and its risks for other rows."""

import io
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

given = np.load(sys.argv[1])
frame = pd.read_csv(io.BytesIO(given["table"].tobytes()))
rows = int(given["rows"])
training, held_out = frame[:rows], frame[rows:].drop(columns="event")
with tempfile.TemporaryDirectory() as folder:
    model, start = TabularPredictor("event", "binary", "log_loss", folder, verbosity=0), time.perf_counter()
    # Stacking would halve the time that each layer gets, and overfits so few rows.
    options = {
        "presets": "best_quality",
        "dynamic_stacking": False,
        "num_stack_levels": 0,
        "num_bag_folds": 5,
    }
    model.fit(training, time_limit=float(given["budget"]), **options)
    seconds, risks = time.perf_counter() - start, model.predict_proba(held_out)[1].to_numpy()
    np.savez(sys.argv[2], seconds=seconds, risks=risks, models=len(model.model_names()) - 1)
