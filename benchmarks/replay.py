"""One patient's risk from raw records, beside the same from the extracted row. Both go over HTTP."""

import json
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.harness import Row, report
from tests.support.records import ICU_RECIPE, RECIPE, RECORDS, as_records, hospital
from tests.support.service import Service

PATIENTS, REPEATS = 20, 10


def compared(
    service: Service, work: str, frames: dict[str, pd.DataFrame], recipe: dict[str, Any], outcome: str
) -> Row:
    """By a ridge regression, whose own time hides the least."""
    api, key = service.api, recipe["patient_id"]
    tables = {name: api.upload(frame.to_parquet())["id"] for name, frame in frames.items()}
    dataset = api.run("/v1/extractions", {"tables": tables, "recipe": recipe})
    question = {"dataset_id": dataset["id"], "outcome": {"type": "binary", "column": outcome}}
    path = f"/v1/models/{api.run('/v1/models', question | {'model': {'family': 'ridge'}})['id']}/predictions"
    seconds: dict[str, list[float]] = {"rows": [], "records": []}
    rows = {
        row[key]: row
        for row in reversed(api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=PATIENTS)["items"])
    }
    for patient, row in rows.items():
        sent = {
            "rows": [row],
            "records": as_records({name: one[one[key] == patient] for name, one in frames.items()}),
        }
        risks = []
        for name, body in [(name, json.dumps({name: one})) for name, one in sent.items()] * REPEATS:
            start = time.perf_counter()
            answer = api.post(path, content=body, headers={"Content-Type": "application/json"})
            seconds[name].append(time.perf_counter() - start)
            risks.append(answer.json()["predictions"][0]["value"] or 0)
        assert max(risks) - min(risks) < 1e-9
    theirs, ours = map(median, seconds.values())
    return Row(
        work,
        "the extracted row",
        f"{ours * 1e3:.1f} ms",
        f"{theirs * 1e3:.1f} ms",
        ours / theirs,
        "under 10",
        ours < 10 * theirs,
    )


def main() -> None:
    with TemporaryDirectory() as folder, Service(Path(folder)) as service:
        service.serve()
        rows = [compared(service, "Three tables, about 30 events", hospital(), RECIPE, "died")]
        if RECORDS.is_dir():
            icu = {
                "stays": pd.read_csv(RECORDS / "icu_stays_a.csv"),
                "events": pd.read_parquet(RECORDS / "icu_events_a.parquet"),
            }
            rows.append(
                compared(service, "An ICU stay, about 440 events", icu, ICU_RECIPE, "in_hospital_death")
            )
    report("replay", rows)


if __name__ == "__main__":
    main()
