"""What an alias's log costs on PostgreSQL: one patient's throughput, and the monitor on a million rows."""

import json
import os
import time
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.harness import Row, report
from benchmarks.services import running
from benchmarks.serving import throughput
from tests.support.api import Api, expect

ROWS, DAYS, FEATURES, REPEATS = int(os.environ.get("MONITOR_ROWS", 1_000_000)), 3 * 365, 20, 5


def patients(seed: int, count: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, FEATURES)).round(3)).add_prefix("x")
    return frame.assign(died=1 * (rng.logistic(size=count) < frame["x0"] + frame["x1"] / 2 - 1.9))


def load(api: Api, path: str) -> None:
    for start in range(0, ROWS, 1000):
        frame, numbers = patients(1 + start, 1000), np.arange(start, start + 1000)
        at = np.datetime64("2023-01-01T00:00:00") + numbers * DAYS * 86400 // ROWS
        references = numbers.astype(str).tolist()
        asked = {"rows": frame.to_dict("records"), "references": references, "at": at.astype(str).tolist()}
        api.answer(f"{path}/predictions", asked)
        items = pd.DataFrame({"reference": references, "outcome": frame["died"]}).to_dict("records")
        api.answer(f"{path}/outcomes", {"items": items})


def main() -> None:
    with running(workers=1) as service:
        api, cohort = service.api, patients(0, 5000)
        question = {"dataset_id": api.upload(cohort)["id"], "outcome": {"type": "binary", "column": "died"}}
        target, shadow = (
            api.run("/v1/models", question | {"model": {"family": one}})["id"]
            for one in ("logistic", "xgboost")
        )
        aliases = {"plain": {}, "logged": {"log": True}, "shadowed": {"log": True, "shadow_id": shadow}}
        for name, watching in (aliases | {"large": {"log": True}}).items():
            expect(api.put(f"/v1/aliases/{name}", json={"target_id": target} | watching), 200)
        body, key = json.dumps({"rows": cohort.head(1).to_dict("records")}), api.headers["Authorization"]

        def rate(name: str) -> float:
            found = throughput(service, f"{service.url}/v1/aliases/{name}/predictions", key, body)
            api.fetch(f"/v1/aliases/{name}/monitor")  # so that no tallying is left for the next run
            return found

        plain, *rates = map(median, zip(*([*map(rate, aliases)] for _ in range(REPEATS)), strict=True))
        rows = [
            Row(
                work,
                "no log",
                f"{ours:,.0f} /s",
                f"{plain:,.0f} /s",
                ours / plain,
                "at least 0.75",
                ours >= 0.75 * plain,
            )
            for work, ours in zip(
                ["One patient through an alias that logs", "The same with a shadow"], rates, strict=True
            )
        ]
        load(api, "/v1/aliases/large")
        start = time.perf_counter()
        found = api.fetch("/v1/aliases/large/monitor")
        seconds = time.perf_counter() - start
        assert (found["pending"], found["judged"], found["status"]) == (0, ROWS, "steady"), found["findings"]
        work = f"The monitor's first look at {ROWS:,} rows"
        report(
            "monitor",
            [
                *rows,
                Row(work, "its limit", f"{seconds:.2f} s", "2 s", 2 / seconds, "at least 1", seconds <= 2),
            ],
        )


if __name__ == "__main__":
    main()
