"""A batch that is split into parts."""

import io

import pandas as pd
import pytest

from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper


def test_parts_give_the_rows_and_the_warnings_of_one_pass(tmp_path, monkeypatch):
    with open_stepper(tmp_path) as api:
        question = {
            "dataset_id": api.upload(clinic())["id"],
            "outcome": OUTCOMES["binary"],
            "features": FEATURES,
        }
        model = api.result(api.start("/v1/models", question | {"model": {"family": "logistic"}}))
        patients = clinic(rows=250, seed=1)[FEATURES].assign(mrn=[f"w{k}" for k in range(250)])
        patients.loc[:99, "age"], patients.loc[[120, 249], "age"] = None, 130
        request = {"dataset_id": api.upload(patients)["id"], "patient_id": "mrn"}
        path = f"/v1/models/{model['id']}"

        def batch():
            job = api.start(f"{path}/batch-predictions", request)
            steps = len(list(api.steps(job)))
            url = api.fetch(f"/v1/jobs/{job['id']}")["result_url"]
            pages = [api.fetch(url, limit=70)]
            while cursor := pages[-1]["next_cursor"]:
                pages.append(api.fetch(url, limit=70, cursor=cursor))
            table = pd.read_csv(io.BytesIO(api.get(url, params={"format": "csv"}).content))
            return steps, pages[0]["warnings"], [item for page in pages for item in page["items"]], table

        whole = batch()
        for module in ("plurisk.serving.batches", "plurisk.work.batches"):
            monkeypatch.setattr(f"{module}.PART_ROWS", 100)
        monkeypatch.setattr("plurisk.serving.batches._GROUP_ROWS", 25)
        steps, warnings, items, table = batch()
        rows = patients.astype(object).where(patients.notna(), None).to_dict("records")
        asked = api.post(f"{path}/predictions", json={"rows": rows}).json()["predictions"]

    assert (whole[0], steps) == (2, 4)
    assert warnings == whole[1]
    assert {one["code"] for one in warnings} == {"out_of_range", "missing_value"}
    assert [(item["row"], item["patient_id"]) for item in items] == list(enumerate(patients["mrn"]))
    for item, row in zip(items, asked, strict=True):
        assert item["warnings"] == row["warnings"]
        assert item["value"] == pytest.approx(row["value"])
        assert item["interval"] == pytest.approx(row["interval"])
    pd.testing.assert_frame_equal(table, whole[3])
