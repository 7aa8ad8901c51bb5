"""Write a database with jobs of every kind left unfinished, beside one of each that finished.

Run `python -m tests.compatibility.write_unfinished NAME` on that release's code, after `write_release`.
"""

import gzip
import sqlite3
import sys
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

from tests.compatibility.write_release import RELEASES
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.records import RECIPE, hospital
from tests.support.stepper import open_stepper


def leave_unfinished(api, name, path, body):
    """Each job's idempotency key is the name, and then `finished` or how many steps were run."""

    def start(label):
        headers = {"Idempotency-Key": f"{name} {label}"}
        sent = {"content": body} if isinstance(body, bytes) else {"json": body}
        return expect(api.post(path, headers=headers, **sent), 202)

    whole = start("finished")
    result = api.result(whole)
    steps = api.finish(whole)["progress"]["done"]
    for done in sorted({0, steps // 2, steps - 1}):
        list(islice(api.steps(start(done)), done + 1))
    return result


def fill(api):
    def leave(*job):
        return leave_unfinished(api, *job)["id"]

    cohort = clinic(90).assign(patient=[f"p{row // 3}" for row in range(90)], hour=[1, 2, 3] * 30)
    dataset = leave("upload", "/v1/datasets", cohort.to_csv(index=False).encode())
    columns = {"patient_id": "patient", "time": "hour", "variable": "stage", "value": "stay"}
    leave("aggregation", f"/v1/datasets/{dataset}/aggregations", columns)
    question = {"dataset_id": dataset, "outcome": OUTCOMES["binary"], "features": FEATURES, "folds": 2}
    model = leave("model", "/v1/models", question | {"model": {"family": "xgboost", "rounds": 4}})
    equation = {"family": "equation", "intercept": -3, "coefficients": {"age": 0.05}}
    asked = {"dataset_id": dataset, "outcome": OUTCOMES["binary"], "model": equation}
    imported = leave("import", "/v1/models", asked)
    leave("recalibration", f"/v1/models/{imported}/recalibrations", {"dataset_id": dataset})
    batch = {"dataset_id": dataset, "force": True}
    leave("model-batch", f"/v1/models/{model}/batch-predictions", batch)
    study = leave(
        "study", "/v1/studies", question | {"members": 2, "bootstraps": 2, "compare_with": [imported]}
    )
    leave("study-batch", f"/v1/studies/{study}/batch-predictions", batch)
    leave("alternatives", f"/v1/studies/{study}/alternatives", {"max_features": 2})
    rising = {"expectations": [{"feature": "age", "shape": "increasing"}]}
    leave("revision", f"/v1/studies/{study}/revisions", rising)
    tables = {name: api.upload(frame)["id"] for name, frame in hospital().items()}
    leave("extraction", "/v1/extractions", {"tables": tables, "recipe": RECIPE})
    search = question | {
        "trials": 3,
        "search_space": {"xgboost": {"rounds": 4, "reg_alpha": 0, "min_child_weight": 1, "eta": 0.3}},
        "keep": {"rule": "top", "count": 2},
        "profile": {"points": 4},
    }
    found = leave("search", "/v1/rashomon-sets", search)
    leave("race", "/v1/rashomon-sets", search | {"racing": True, "trials": 2})
    path, subjects = f"/v1/rashomon-sets/{found}", {"rashomon_set_id": found}
    leave("cut", f"{path}/cuts", {"keep": {"rule": "top", "count": 3}})
    leave("consensus", f"{path}/consensus", {"bootstraps": 2})
    leave("review", f"{path}/reviews", rising)
    leave("batch", f"{path}/batch-predictions", batch)
    leave("evaluation", "/v1/evaluations", subjects)
    leave(
        "explanation", "/v1/explanations", subjects | {"method": {"type": "partial_dependence", "points": 4}}
    )


def main(name):
    with tempfile.TemporaryDirectory() as scratch:
        with open_stepper(Path(scratch)) as api:
            fill(api)
        with closing(sqlite3.connect(Path(scratch, "plurisk.db"))) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        with (RELEASES / name / "unfinished.db.gz").open("xb") as file:
            file.write(gzip.compress(Path(scratch, "copy.db").read_bytes(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
