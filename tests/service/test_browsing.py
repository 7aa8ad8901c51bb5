"""What a form asks before it starts a job, and how the rows of a file are counted."""

import hashlib
import io
import re

import numpy as np
import pandas as pd
import pytest

from plurisk.core.records import preview
from plurisk.core.tables.table import Table
from plurisk.work import extractions
from tests.support.api import expect
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.records import RECIPE, hospital, uploaded
from tests.support.stepper import open_stepper

FRAMES = hospital(80)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("browsing")) as stepper:
        yield stepper


def with_gaps(frame):
    """Under a title, and with an empty line before every seventh row."""
    header, *rows = frame.to_csv(index=False).splitlines()
    lines = ["# An export", header]
    for k, row in enumerate(rows):
        lines += ["", row] if k % 7 == 6 else [row]
    return lines


def posted(api, path, body):
    return expect(api.post(path, json=body), 200)


def test_rows_are_counted_by_conditions_and_numbered_as_in_the_file(api):
    frame = clinic(200).assign(line=[f"row_{k}" for k in range(200)])
    frame.loc[::25, "age"] = 999
    lines = with_gaps(frame)
    path = f"/v1/datasets/{api.upload(chr(10).join(lines).encode())['id']}/selections"
    where = [{"column": "age", "op": ">=", "value": 60}, {"column": "ward", "op": "in", "value": ["Medical"]}]
    old = frame[frame["age"].between(60, 200)]
    wanted = old[old["ward"] == "medical"]["line"].tolist()

    shown, start = [], 1
    while start:
        page = posted(api, path, {"where": where, "limit": 10, "from_row": start})
        shown, start = shown + page["rows"], page["next_row"]
    assert page["left"] == [200, len(old), len(wanted)]
    assert [one["cells"]["line"] for one in shown] == wanted
    assert [lines[one["number"] - 1].split(",")[-1] for one in shown] == wanted
    misspelled = api.post(path, json={"where": [{"column": "ward", "op": "=", "value": "medcal"}]})
    assert expect(misspelled, 422)["errors"][0]["pointer"] == "/where/0/value"


def test_a_stored_table_keeps_its_rows_numbers_across_groups_and_subsets():
    count, file = 70_000, io.BytesIO()
    uploaded("a,b\n" + "".join(f"{2 * k + 2},x\n\n" for k in range(count))).write(file)
    table = Table.open(file)
    some = np.array([0, 5, 65_535, 65_536, count - 1])
    assert [row["a"] for row in table.rows_at(some)] == table.row_numbers(some).tolist()
    part = table.take(np.arange(count) % 3 == 1)
    assert (part.row_numbers(np.arange(part.row_count)) == part.numbers("a")).all()


def test_a_refusal_names_the_files_own_row(api):
    start = pd.date_range("2020-01-01", periods=100)
    frame = clinic(100)[["age", "died"]].assign(start=start, end=start + pd.Timedelta("400D"))
    frame.loc[40, "end"] = pd.Timestamp("2019-12-25")
    lines = with_gaps(frame)
    outcome = {"type": "time_to_event", "event": "died", "start": "start", "time": "end", "horizon": 300}
    asked = {"dataset_id": api.upload("\n".join(lines).encode())["id"], "outcome": outcome}
    number = next(k for k, line in enumerate(lines, 1) if "2019-12-25" in line)
    assert f"It is row {number}." in posted(api, "/v1/study-checks", asked)["refusal"]["detail"]


def test_a_preview_is_the_start_of_the_extraction(api, monkeypatch):
    asked = {"tables": {name: api.upload(one)["id"] for name, one in FRAMES.items()}, "recipe": RECIPE}
    made = api.result(api.start("/v1/extractions", asked))
    rows = api.fetch(f"/v1/datasets/{made['id']}/rows", limit=8)["items"]
    found = posted(api, "/v1/extraction-checks", asked)["preview"]
    assert (found["whole"], found["rows"], found["warnings"]) == (True, rows, made["warnings"])
    assert {key: found[key] for key in made["extraction"]} == made["extraction"]

    monkeypatch.setattr(preview, "MOST_MOMENTS", 30)
    found = posted(api, "/v1/extraction-checks", asked)["preview"]
    assert (found["whole"], found["rows"], found["flow"]) == (False, rows, made["extraction"]["flow"])
    monkeypatch.setattr(extractions, "_MOST_PREVIEWED_ROWS", 100)
    assert posted(api, "/v1/extraction-checks", asked) == {"refusal": None, "preview": None}


def test_a_preview_gives_the_jobs_refusal_with_the_files_row(api):
    labs = FRAMES["labs"].astype({"result": str})
    labs.loc[labs["test"] == "troponin", "result"] = "NEG"
    labs.loc[labs.index[labs["test"] == "Creatinine"][60:80], "result"] = "<0.2"
    lines = with_gaps(labs)
    tables = {name: api.upload(one)["id"] for name, one in FRAMES.items() if name != "labs"}
    asked = {"tables": tables | {"labs": api.upload("\n".join(lines).encode())["id"]}, "recipe": RECIPE}
    refusal = posted(api, "/v1/extraction-checks", asked)["refusal"]
    assert refusal == api.finish(api.start("/v1/extractions", asked))["error"]
    assert "<0.2" in lines[int(re.search(r"in row (\d+)", refusal["detail"])[1]) - 1]


def test_a_file_is_read_again_only_if_it_is_the_same(api):
    file = clinic(50).to_csv(index=False).encode()
    sha256 = hashlib.sha256(file).hexdigest()
    assert (
        api.result(api.post("/v1/datasets", content=file, params={"sha256": sha256}).json())["row_count"]
        == 50
    )
    assert (
        "another file"
        in expect(api.post("/v1/datasets", content=file + b"\n", params={"sha256": sha256}), 422)["detail"]
    )


def test_a_job_says_where_to_send_its_request_again(api):
    question = {"dataset_id": api.upload(clinic())["id"], "outcome": OUTCOMES["binary"]}
    model = api.result(
        api.start("/v1/models", question | {"features": ["age"], "model": {"family": "logistic"}})
    )
    asked = {"dataset_id": question["dataset_id"], "method": "slope"}
    job = api.start(route := f"/v1/models/{model['id']}/recalibrations", asked)
    assert (job["route"], job["request"]) == (route, asked)
