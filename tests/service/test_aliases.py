"""What moves an alias and what doesn't, and writes on a condition."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.api import expect
from tests.support.stepper import open_stepper

DIED = {"type": "binary", "column": "died"}
FOLLOWED = {"type": "time_to_event", "time": "days", "event": "ended", "horizon": 360, "unit": "days"}
FEATURES = ["age", "x", "sex", "unit"]
ROWS = {"rows": [{"age": 70, "x": 30, "sex": 1, "unit": "trauma"}]}


def ward(seed, rows=700):
    rng = np.random.default_rng(seed)
    age, x = rng.normal(60, 12, rows).round(), rng.lognormal(3, 0.7, rows).round(1)
    score = (age - 60) / 12 + np.minimum(x, 100) / 25 - 1.8
    days = rng.exponential(400 * np.exp(-score)).round() + 1
    return pd.DataFrame(
        {"age": age, "x": x, "sex": rng.integers(0, 2, rows), "unit": rng.choice(["trauma", "burns"], rows)}
        | {"died": 1 * (rng.random(rows) < expit(score)), "stay": (9 + 2 * score + rng.normal(size=rows))}
        | {"days": days.clip(0, 900), "ended": 1 * (days < 900), "noise": rng.normal(size=rows)}
    )


LATER = ward(1)
COHORTS = {
    "first": ward(0),
    "later": LATER,
    "sicker": LATER.assign(age=LATER.age + 10, x=1.3 * LATER.x),
    "near_zero": LATER.assign(x=(LATER.x - 8).abs() + 0.05),
    "mmol": LATER.assign(x=0.357 * LATER.x),
    "fahrenheit": LATER.assign(age=LATER.age / 20 + 96),
    "recoded": LATER.assign(sex=LATER.sex + 1),
    "renamed": LATER.replace({"unit": {"burns": "plastics"}}),
    "respelled": LATER.replace({"unit": {"burns": "Burns"}}).rename(columns={"age": "AGE"}),
    "flipped": LATER.assign(died=1 - LATER.died),
    "hours": LATER.assign(stay=24 * LATER.stay),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("aliases")) as stepper:
        stepper.cohort = cache(lambda name: stepper.upload(COHORTS[name])["id"])
        yield stepper


def fit(api, cohort="first", family="logistic", **changes):
    asked = {"dataset_id": api.cohort(cohort), "outcome": DIED, "features": FEATURES, "folds": 2}
    return api.result(api.start("/v1/models", asked | {"model": {"family": family}} | changes))["id"]


def named(api, target):
    path = f"/v1/aliases/{uuid.uuid4().hex}"
    expect(api.put(path, json={"target_id": target}), 200)
    return path


@pytest.fixture(scope="module")
def alike(api):
    return [fit(api), fit(api, "later"), fit(api, "sicker", "ridge")]


STAY = {"family": "linear", "outcome": {"type": "continuous", "column": "stay"}}
COX = {"family": "cox", "outcome": FOLLOWED}


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        ({}, {"cohort": "mmol"}, ["other_unit"]),
        ({}, {"cohort": "fahrenheit"}, ["other_unit"]),
        ({"units": {"x": "mg/dL"}}, {"units": {"x": "mmol/L"}}, ["other_unit"]),
        ({"convert": {"x": {"low": 2000, "high": 9000, "factor": 0.01}}}, {}, ["other_codes"]),
        ({"missing_in": ["age:99"]}, {}, ["other_codes"]),
        ({"cohort": "near_zero", "missing_in": ["x:0"]}, {"cohort": "near_zero"}, ["other_codes"]),
        ({}, {"cohort": "recoded"}, ["other_codes"]),
        ({}, {"cohort": "renamed"}, ["other_codes"]),
        ({}, {"outcome": DIED | {"positive": 0}}, ["other_outcome"]),
        ({"titles": {"died": "death"}}, {"titles": {"died": "readmission"}}, ["other_outcome"]),
        ({}, {"cohort": "flipped"}, ["opposite_predictions"]),
        (STAY, STAY | {"cohort": "hours"}, ["other_unit"]),
        (COX, COX | {"outcome": FOLLOWED | {"horizon": 180}}, ["other_horizon"]),
        (COX | {"outcome": FOLLOWED | {"horizons": [180]}}, COX, ["other_horizon"]),
        ({}, {"features": [*FEATURES, "noise"]}, ["new_features"]),
        ({}, {"features": ["age", "x"]}, ["dropped_features"]),
        ({}, {"features": ["noise"]}, ["no_signal", "new_features", "dropped_features"]),
    ],
)
def test_a_move_that_changes_what_callers_get_is_refused_until_forced(api, before, after, codes):
    path, asked = named(api, fit(api, **before)), {"target_id": fit(api, **after), "reason": "Newer"}
    alias = api.fetch(path)
    problem = expect(api.put(path, json=asked), 409)
    assert [one["code"] for one in problem["doubts"]] == codes
    assert api.fetch(path) == alias
    moved = expect(api.put(path, json=asked | problem["remedies"][0]["options"]), 200)
    assert (moved["target_id"], moved["warnings"]) == (asked["target_id"], problem["doubts"])
    assert [(one["reason"], one["forced_past"]) for one in moved["history"]] == [("Newer", codes), (None, [])]


def test_a_refit_a_study_and_a_recalibration_need_no_force(api, alike):
    asked = {"dataset_id": api.cohort("later"), "outcome": DIED, "features": FEATURES}
    study = api.result(api.start("/v1/studies", asked | {"folds": 2, "members": 2, "bootstraps": 0}))
    mended = api.start(f"/v1/models/{alike[0]}/recalibrations", {"dataset_id": api.cohort("sicker")})
    others = [
        fit(api, "respelled", units={"x": "mg/dl"}),
        fit(api, units={"x": "mg/dL"}, missing_in=["x:141.5..400"]),
    ]
    path = named(api, alike[0])
    for target in [*alike, api.result(mended)["id"], *others, study["rashomon_set_id"], study["id"]]:
        assert expect(api.put(path, json={"target_id": target}), 200)["warnings"] == []
        explained, features = api.post(f"{path}/explanations", json=ROWS), api.get(f"{path}/features")
        (row,) = expect(api.post(f"{path}/predictions", json=ROWS), 200)["predictions"]
        assert expect(explained, 200)["contributions"]["value"] == pytest.approx(row["value"])
        assert [one["name"].lower() for one in expect(features, 200)["features"]] == FEATURES
        assert {one.json()["target_id"] for one in (explained, features)} == {target}

    # A batch stays with the target that it began with, and so does a repeat of its request.
    asked, key = {"dataset_id": api.cohort("first"), "threshold": 0.3}, {"Idempotency-Key": "nightly"}
    job = api.start(f"{path}/batch-predictions", asked, **key)
    expect(api.post(f"{path}/undo"), 200)
    assert api.start(f"{path}/batch-predictions", asked, **key)["id"] == job["id"]
    direct = api.result(api.start(f"/v1/studies/{study['id']}/batch-predictions", asked))
    batch = api.result(job)
    assert (batch["study_id"], batch["items"]) == (study["id"], direct["items"])


def test_undoing_goes_back_move_by_move(api, alike):
    first = fit(api)
    path = named(api, first)
    assert "no target before" in expect(api.post(f"{path}/undo"), 409)["detail"]
    for target in alike:
        api.put(path, json={"target_id": target})
    expect(api.delete(path), 204)
    back = [expect(api.post(f"{path}/undo", json={"reason": "Alerts"}), 200) for _ in alike]
    assert [one["target_id"] for one in back] == alike[::-1]
    assert (back[-1]["history"][0]["undo"], back[-1]["history"][0]["reason"]) == (True, "Alerts")
    api.put(path, json={"target_id": alike[2]})
    assert expect(api.post(f"{path}/undo"), 200)["previous_target_id"] == first
    expect(api.delete(f"/v1/models/{first}"), 204)
    assert "has been deleted" in expect(api.post(f"{path}/undo"), 409)["detail"]
    expect(api.post("/v1/aliases/never/undo"), 404)


def test_an_alias_is_written_only_as_its_conditions_say(api, alike):
    path, (first, second, _) = "/v1/aliases/guarded", ({"target_id": one} for one in alike)
    expect(api.put(path, json=first, headers={"If-Match": "*"}), 412)
    stale = api.put(path, json=first, headers={"If-None-Match": "*"}).headers["etag"]
    assert api.get(path, headers={"If-None-Match": stale}).status_code == 304
    assert stale in [one["etag"] for one in api.fetch("/v1/aliases")["items"]]
    api.put(path, json=second, headers={"If-Match": f'"other", {stale}'})
    alias = expect(api.post(f"{path}/undo", headers={"If-Match": "*"}), 200)
    for headers in ({"If-Match": stale}, {"If-None-Match": "*"}, {"If-None-Match": alias["etag"]}):
        expect(api.put(path, json=second | {"force": True}, headers=headers), 412)
        expect(api.post(f"{path}/undo", headers=headers), 412)
        expect(api.delete(path, headers=headers), 412)
    assert expect(api.get(path, headers={"If-None-Match": stale}), 200) == alias
    expect(api.delete(path, headers={"If-Match": alias["etag"], "If-None-Match": stale}), 204)


def test_results_and_jobs_are_written_only_as_their_conditions_say(api):
    model = api.fetch(path := f"/v1/models/{fit(api)}")
    stale = api.get(f"{path}/equation?format=text").headers["etag"]
    renamed = api.patch(path, json={"name": "Ours"}, headers={"If-Match": stale})
    assert renamed.headers["etag"] == api.get(path).headers["etag"]
    job = f"/v1/jobs/{model['job_id']}"
    for headers in ({"If-Match": stale}, {"If-Match": ""}, {"If-None-Match": "*"}):
        expect(api.patch(path, json={"name": "Theirs"}, headers=headers), 412)
        for method, route in [("DELETE", path), ("DELETE", job), ("POST", f"{job}/cancel")]:
            expect(api.request(method, route, headers=headers), 412)
    assert api.fetch(path)["name"] == "Ours"
    expect(api.delete(f"{path}?cascade=true", headers={"If-Match": renamed.headers["etag"]}), 204)
    expect(api.delete(path, headers={"If-Match": "*"}), 404)
    expect(api.delete(job, headers={"If-Match": "*"}), 204)


def test_every_route_that_changes_a_thing_takes_conditions(api):
    for path, operations in api.fetch("/openapi.json")["paths"].items():
        for method, operation in operations.items():
            if method in ("put", "patch", "delete") or path.endswith(("/cancel", "/undo")):
                assert "412" in operation["responses"], (method, path)


def test_of_writers_who_race_on_one_condition_one_wins(service):
    api, path, start = service.api, f"/v1/aliases/{uuid.uuid4().hex}", threading.Barrier(6)
    asked = {"dataset_id": api.upload(LATER)["id"], "outcome": DIED, "features": FEATURES, "folds": 2}
    ids = [api.run("/v1/models", asked | {"model": {"family": "logistic"}})["id"] for _ in range(2)]

    def race(method, route, body, headers):
        def send(k):
            start.wait()
            return api.request(method, route, json=body(k), headers=headers).status_code

        with ThreadPoolExecutor(6) as pool:
            return sorted(pool.map(send, range(6)))[1:]

    assert race("PUT", path, lambda _: {"target_id": ids[0]}, {"If-None-Match": "*"}) == [412] * 5
    held = {"If-Match": api.fetch(path)["etag"]}
    assert race("PUT", path, lambda _: {"target_id": ids[1]}, held) == [412] * 5
    assert len(api.fetch(path)["history"]) == 2
    held = {"If-Match": api.get(model := f"/v1/models/{ids[0]}").headers["etag"]}
    assert race("PATCH", model, lambda k: {"name": str(k)}, held) == [412] * 5
    expect(api.delete(path), 204)
