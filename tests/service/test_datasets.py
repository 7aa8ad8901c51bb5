"""Reading and aggregating, as a client system meets them."""

import numpy as np
import pandas as pd
import pytest

from tests.core.tables.files import RECORDS, WRITERS
from tests.support.cohorts import data_file


def rows_of(api, dataset):
    return api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"]


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_is_read_and_a_cut_one_refused(api, kind):
    content = WRITERS[kind]()
    dataset = api.upload(content)
    assert (dataset["read_as"]["format"], rows_of(api, dataset)) == (kind, RECORDS)
    assert "cut short" in api.failure(api.send_file(content[:-31]))["detail"]


def test_the_options_in_a_message_settle_the_upload(api):
    content = b"id;troponin\n1;0,52\n2;<0,01\n3;haemolysed\n4;1,4\n5;-1\n"
    assert "'<0,01' in row 3" in api.failure(api.send_file(content))["detail"]
    dataset = api.upload(content, detection_limits="half", missing=["haemolysed", "-1"])
    assert [row["troponin"] for row in rows_of(api, dataset)] == [0.52, 0.005, None, 1.4, None]
    assert api.send_file(content, encoding="klingon").status_code == 422


def test_the_icu_cohort_is_reproduced_from_its_measurements(api):
    long = api.upload(data_file("icu_long_sample.csv"), missing="-1")
    theirs = pd.read_csv(data_file("icu_mortality.csv"), index_col="record_id")
    outcomes = api.upload(theirs[["in_hospital_death"]].reset_index().query("record_id < 135000"))
    request = {
        "patient_id": "record_id",
        "time": "time",
        "variable": "parameter",
        "value": "value",
        "window": {"start": "00:00", "end": "48:00"},
    }
    path = f"/v1/datasets/{long['id']}/aggregations"
    ours = pd.DataFrame(rows_of(api, api.run(path, request))).set_index("record_id").astype(float)
    ours.columns = ours.columns.str.replace("temp_", "tempc_")
    expected = theirs.filter(regex="_(min|max|mean|std)$").loc[ours.index]
    assert expected.shape == (200, 144)
    np.testing.assert_allclose(ours[expected.columns], expected, atol=1e-3, rtol=0)
    joined = api.run(path, request | {"join_dataset_id": outcomes["id"]})
    assert joined["row_count"] == outcomes["row_count"]
    assert [column["name"] for column in joined["columns"][:2]] == ["record_id", "in_hospital_death"]
