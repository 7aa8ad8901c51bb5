"""Each kind of result's findings, and that its report shows those same sentences."""

import gzip
from html import unescape

import numpy as np
import pytest

from tests.compatibility.write_release import RELEASES
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper

KINDS = ("models", "rashomon-sets", "explanations", "evaluations")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("findings")) as stepper:
        yield stepper


def run(api, kind, request):
    return api.result(api.start(f"/v1/{kind}", request))


def findings(api, kind, result_id):
    """By code, once the page is seen to hold them all."""
    items = api.fetch(f"/v1/{kind}/{result_id}/findings")["items"]
    page = unescape(api.get(f"/v1/{kind}/{result_id}/report").text.partition("</main>")[0])
    assert [item["message"] for item in items if item["message"] not in page] == []
    return {item["code"]: item["message"] for item in items}


def every_kind(api, frame, outcome="binary", family="logistic", features=FEATURES, **more):
    question = more | {
        "dataset_id": api.upload(frame)["id"],
        "outcome": OUTCOMES[outcome],
        "features": features,
        "folds": 3,
    }
    model = run(api, "models", question | {"model": {"family": family}})
    found = run(
        api, "rashomon-sets", question | {"families": ["ridge"], "trials": 5, "profile": {"points": 11}}
    )
    pair = {"model_ids": [model["id"], found["base_model_id"]]}
    results = (
        model,
        found,
        run(api, "explanations", pair | {"method": {"type": "permutation"}}),
        run(api, "evaluations", pair),
    )
    return {kind: findings(api, kind, one["id"]) for kind, one in zip(KINDS, results, strict=True)}, results


def test_on_noise_everything_opens_with_no_signal_and_names_no_factor(api):
    frame = clinic(300)
    said, (_, found, *_) = every_kind(
        api, frame.assign(died=np.random.default_rng(0).permutation(frame.died))
    )
    for own in said.values():
        assert next(iter(own)) == "no_signal"
        claims = " ".join(message for code, message in own.items() if code != "missing_values")
        assert not [name for name in FEATURES if f"“{name}”" in claims]
        assert not {"useful", "better_model", "decisions"} & own.keys()
    assert "chosen among 5" in findings(api, "models", found["base_model_id"])["selection"]


def test_a_real_signal_is_described_with_its_competing_event_and_its_gaps(api):
    frame = clinic(500)
    said, (*_, evaluation) = every_kind(api, frame, "time_to_event", "cox")
    model = said["models"]
    assert {"signal", "useful", "follow_up"} <= model.keys()
    assert "cause-specific hazard ratios" in model["ratios"]
    assert f"“status = 2” ({(frame.status == 2).sum()} in all" in model["competing_events"]
    assert f"{frame[FEATURES].isna().any(axis=1).sum()} of 500 rows" in model["missing_values"]
    assert "Na [mmol/L]" in said["rashomon-sets"]["falls"]
    assert "rely on “age”" in said["explanations"]["relies_on"]
    assert evaluation["across_models"]["repeats"] == 4


def test_a_leak_comes_first_in_everything_made_from_the_model(api):
    frame = clinic(200)
    said, (model, *_) = every_kind(
        api,
        frame.assign(leak=frame.died + frame.noise / 5),
        features=["age", "leak"],
        known_at_prediction=["leak"],
    )
    assert [next(iter(own)) for own in said.values()] == ["taken_as_known"] * 4
    page = api.get(f"/v1/models/{model['id']}/report").text
    assert page.index('id="warnings"') < page.index('id="findings"')


def test_refits_can_be_turned_off_and_a_patients_warnings_reach_the_page(api):
    frame = clinic(200)
    question = {
        "dataset_id": api.upload(frame)["id"],
        "outcome": OUTCOMES["binary"],
        "features": ["age", "smoker"],
    }
    pair = {
        "model_ids": [
            run(api, "models", question | {"model": {"family": f}})["id"] for f in ("logistic", "ridge")
        ]
    }
    across = run(api, "evaluations", pair | {"repeats": 0})["across_models"]
    assert (across["repeats"], across["differences"][0]["refitted"]) == (0, None)
    refused = api.post("/v1/evaluations", json=pair | {"repeats": 2, "dataset_id": question["dataset_id"]})
    assert expect(refused, 422)["errors"][0]["pointer"] == "/repeats"

    rows = [{"age": 50, "smoker": 0}, {"age": 100, "smoker": 0}]
    for method in ("shap", "lime", "ceteris_paribus"):
        explanation = run(api, "explanations", pair | {"method": {"type": method, "rows": rows}})
        usual, odd = (row["warnings"] for row in explanation["models"][0]["rows"])
        assert (usual, [warning["code"] for warning in odd]) == ([], ["out_of_range"])
        assert f"Patient 2: {odd[0]['message']}" in unescape(
            api.get(f"/v1/explanations/{explanation['id']}/report").text
        )


def test_the_first_releases_results_claim_only_what_they_tested(tmp_path):
    (tmp_path / "plurisk.db").write_bytes(gzip.decompress((RELEASES / "0.1.0/plurisk.db.gz").read_bytes()))
    with open_stepper(tmp_path) as old:
        listed = {kind: old.fetch(f"/v1/{kind}")["items"] for kind in KINDS}
        said = {kind: [findings(old, kind, one["id"]) for one in listed[kind]] for kind in KINDS}
        assert all({"signal", "no_signal"} & own.keys() for each in said.values() for own in each)
        assert "shapes_untested" in said["rashomon-sets"][0]
        assert not any("useful" in own for own in said["evaluations"])
        assert (
            "Allowing for that"
            in findings(old, "models", listed["rashomon-sets"][0]["base_model_id"])["selection"]
        )
