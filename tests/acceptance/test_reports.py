"""The reports of real cohorts, at full size."""

import pytest

from tests.reports.browser import chromium, report_of
from tests.support.cohorts import data_file

pytestmark = pytest.mark.acceptance

CURVES = "Curves of one feature"


def test_the_icu_set_is_under_5_mb_and_offers_every_feature(api, tmp_path):
    """A page's size depends on its members and features, so a short search of small models serves."""
    search = {
        "dataset_id": api.upload(data_file("icu_mortality.csv"))["id"],
        "outcome": {"type": "binary", "column": "in_hospital_death"},
        "patient_id": "record_id",
        "trials": 10,
        "folds": 2,
        "search_space": {"xgboost": {"rounds": 40, "eta": 0.15, "reg_alpha": 0, "min_child_weight": 4}},
    }
    found = api.run("/v1/rashomon-sets", search)
    html = report_of(api, "rashomon-sets", found, threshold=0.2)
    print(f"\nThe ICU page has {len(html.encode()):,} bytes.")
    assert (len(found["members"]), len(found["features"])) == (10, 150)
    assert len(html.encode()) < 5_000_000
    with chromium() as reader:
        reader.open(html, tmp_path)
        assert sorted(reader.figure(CURVES).locator("option").all_inner_texts()) == sorted(found["features"])
        for feature in found["features"]:
            reader.pick(CURVES, feature)
            assert feature in reader.labels(CURVES)


def test_the_paquid_comparison(api, tmp_path):
    outcome = {
        "type": "time_to_event",
        "time": "time",
        "event": "status",
        "positive": 1,
        "competing": [2],
        "horizon": 10,
    }
    question = {"dataset_id": api.upload(data_file("paquid_2561.csv"))["id"], "outcome": outcome}
    models = [api.run("/v1/models", question | {"model": {"family": f}})["id"] for f in ("cox", "neural_cox")]
    explanation = api.run("/v1/explanations", {"model_ids": models, "method": {"type": "permutation"}})
    with chromium() as reader:
        reader.open(report_of(api, "explanations", explanation), tmp_path)
        print("", *reader.findings.values(), sep="\n")
        assert "Both models rely on “DSST”" in reader.findings["What matters"]
        assert {"Cox regression", "Neural Cox"} <= set(reader.labels("Importance of each feature"))
        assert all(
            float(row["Cause-specific hazard ratio high"]) < 1
            for row in reader.rows("Cause-specific hazard ratios: Cox regression")
        )
