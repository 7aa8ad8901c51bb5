"""ACES's count of each test in the 48 hours after admission. It prints its seconds, and the counts' sum."""

import json
import sys
import time
from pathlib import Path

import polars as pl
from aces import config, predicates, query
from omegaconf import DictConfig

folder = Path(sys.argv[1])
labs = pl.read_parquet(folder / "labs*.parquet").select(subject_id="id", time="taken", code="test")
stays = pl.read_parquet(folder / "stays.parquet").select(subject_id="id", time="admitted", code=pl.lit("in"))
pl.concat([stays, labs]).sort("subject_id", "time").write_parquet(folder / "meds.parquet")
tests = sorted(labs["code"].unique())
window = {"start": "trigger", "end": "start + 48h", "start_inclusive": True, "end_inclusive": True}
task = {
    "predicates": {name: {"code": name} for name in tests} | {"admission": {"code": "in"}},
    "trigger": "admission",
    "windows": {"first": window | {"has": dict.fromkeys(tests, "(0, 1000)"), "index_timestamp": "end"}},
}
(folder / "task.yaml").write_text(json.dumps(task))

start = time.perf_counter()
asked = config.TaskExtractorConfig.load(folder / "task.yaml")
data = DictConfig({"path": str(folder / "meds.parquet"), "standard": "meds"})
found = query.query(asked, predicates.get_predicates_df(asked, data))
seconds = time.perf_counter() - start
print(seconds, found["first.end_summary"].struct.unnest().select(tests).sum().sum_horizontal().item())
