"""Cox regression by lifelines."""

import sys
from time import perf_counter

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

given = np.load(sys.argv[1])
frame = pd.DataFrame(given["x"]).add_prefix("x").assign(time=given["time"], event=given["event"])
start = perf_counter()
model = CoxPHFitter().fit(frame, "time", "event")
table = np.column_stack([model.params_, model.standard_errors_])
np.savez(sys.argv[2], table=table, seconds=perf_counter() - start)
