"""MEDS-Tab's counts over 48 hours at each moment. It prints its seconds and its count of events."""

import subprocess
import sys
import time
from pathlib import Path

import polars as pl
from MEDS_tabular_automl.utils import load_matrix

folder = Path(sys.argv[1])
events = pl.read_parquet(folder / "labs*.parquet").select(
    subject_id="id", time="taken", code="test", numeric_value=pl.col("result").cast(pl.Float32)
)
labels = pl.read_parquet(folder / "stays.parquet").select(
    subject_id="id",
    prediction_time=pl.col("admitted") + pl.duration(hours=48),
    boolean_value=pl.col("died") > 0,
)
for name, table in (("data", events), ("labels", labels)):
    (folder / name / "train").mkdir(parents=True)
    table.write_parquet(folder / name / "train" / "0.parquet")

places = [f"input_dir={folder / 'data'}", f"output_dir={folder / 'out'}"]
summaries = [
    f"input_label_dir={folder / 'labels'}",
    "tabularization.window_sizes=[2d]",
    "tabularization.aggs=[code/count]",
]
start = time.perf_counter()
for command, more in (("describe", []), ("tabularize-time-series", summaries)):
    program = Path(sys.executable).with_name(f"meds-tab-{command}")
    subprocess.run([program, *places, *more], check=True, stdout=subprocess.DEVNULL, cwd=folder)
print(time.perf_counter() - start, load_matrix(next(folder.rglob("count.npz"))).sum())
