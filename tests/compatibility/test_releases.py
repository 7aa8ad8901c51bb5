"""What each release stored opens whole in this one, and predicts as it did."""

import gzip
import json

import pytest

from tests.compatibility.write_release import RELEASES
from tests.support.service import Service


def assert_holds(now, then, where, within=1e-10):
    """Fields and warnings may be added. Numbers may differ in their last digits, as between processors."""
    if isinstance(then, dict):
        for key, value in then.items():
            if key == "kept_by" or (key == "keep" and "kept_by" in then):
                # A list gave another rule than the set's, whose own was named beside it.
                assert now["keep"]["rule"] == (then["kept_by"] or then["keep"]["rule"])
                continue
            if key == "warnings" and "/predictions/" in where:
                assert {one["code"] for one in value} <= {one["code"] for one in now[key]}, where
                continue
            assert key in now, f"{where}/{key} is gone"
            assert_holds(now[key], value, f"{where}/{key}", within)
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for position, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{where}/{position}", within)
    else:
        near = pytest.approx(then, rel=within, abs=within / 1000) if isinstance(then, float) else then
        assert now == near, where


def assert_predicts(api, path, body, then):
    """Many of these tiny models shouldn't serve. A row with a gap is now averaged over."""
    now = api.answer(path, body | {"force": True})
    for row, new, old in zip(body["rows"], now["predictions"], then["predictions"], strict=True):
        assert new["value"] is not None
        if None not in row.values():
            assert_holds(new, old, f"{path}/")
    faults = {"no_signal", "miscalibrated"} & {one["code"] for one in now["predictions"][0]["warnings"]}
    assert api.post(path, json=body).status_code == (422 if faults else 200)
    if not faults and "age" in api.fetch(path.removesuffix("/predictions")).get("features", ["age"]):
        rows = [body["rows"][0] | {"age": age} for age in (600, None)]
        far, unknown = api.answer(path, {"rows": rows})["predictions"]
        assert (far["value"], far["withheld"]["columns"]) == (None, ["age"])
        assert unknown["withheld"] or "age" in [one["feature"] for one in unknown["if_known"]]


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def test_a_released_database_opens_and_answers_as_before(tmp_path, release):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/plurisk.db").write_bytes(gzip.decompress((release / "plurisk.db.gz").read_bytes()))
    with Service(tmp_path) as service:
        service.serve()
        api = service.api
        for exchange in json.loads(gzip.decompress((release / "exchanges.json.gz").read_bytes())):
            path, body = exchange["path"], exchange["body"]
            if body and "force" in body:
                assert_holds(api.answer(path, body)["predictions"], exchange["answer"]["predictions"], path)
            elif body:
                assert_predicts(api, path, body, exchange["answer"])
            else:
                assert_holds(api.fetch(path), exchange["answer"], path)

        # New work can start from the old results.
        found = min(api.fetch("/v1/rashomon-sets")["items"], key=lambda one: one["created_at"])
        cut = api.run(f"/v1/rashomon-sets/{found['id']}/cuts", {"keep": {"rule": "top", "count": 3}})
        assert (len(cut["members"]), cut["base_model_id"]) == (3, found["base_model_id"])
        for model in api.fetch("/v1/models")["items"]:
            (judged,) = api.run("/v1/evaluations", {"model_ids": [model["id"]]})["models"]
            assert_holds(
                judged["metrics"],
                {name: {"value": one["value"]} for name, one in model["metrics"].items()},
                model["family"],
            )
        # Such a model may have been stored without the appraisal that its card shows.
        assert "Calibration" in api.get(f"/v1/models/{found['base_model_id']}/report").text
