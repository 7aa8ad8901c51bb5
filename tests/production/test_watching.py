"""What operators and auditors see: logs, metrics, the audit log and provenance."""

import hashlib
from contextlib import closing
from importlib.metadata import version

from prometheus_client.parser import text_string_to_metric_families

from tests.production.stack import records
from tests.production.studies import COHORT, PATIENTS, model_request
from tests.support.api import expect
from tests.support.processes import wait_for


def metric(stack, name, **labels):
    families = text_string_to_metric_families(stack.api.get("/metrics").text)
    samples = [one for family in families for one in family.samples if one.name == f"plurisk_{name}"]
    return sum(one.value for one in samples if labels.items() <= one.labels.items())


def test_a_request_can_be_followed_into_its_steps(stack, dataset):
    job = stack.api.start("/v1/models", model_request(dataset), **{"X-Request-Id": "followed"})
    stack.api.wait(job)

    def logged():
        mine = [one for one in records(stack.logs()) if one.get("request_id") == "followed"]
        found = [
            (one["job_id"], one.get("route") or one["action"])
            for one in mine
            if one.get("status") in (202, "succeeded")
        ]
        return len(found) == 4 and found

    names = ["/v1/models", "model.finish", "model.fit_fold", "model.fit_fold"]
    assert sorted(wait_for(logged, "the records")) == [(job["id"], name) for name in names]


def test_metrics_count_workers_and_time_steps(stack, hospital):
    wait_for(
        lambda: metric(stack, "workers", queue="cpu") == metric(stack, "worker_slots") == 1, "one worker"
    )
    route, labels = "/v1/datasets/{id}/aggregations", {"action": "dataset.aggregate", "status": "succeeded"}
    (step,) = stack.ran({"id": hospital.run(route)["job_id"]})
    total, longest = (metric(stack, f"recent_step_{name}", **labels) for name in ("seconds", "max_seconds"))
    assert metric(stack, "recent_steps", **labels) * longest >= total - 1e-9
    assert total >= longest >= step.seconds > 0


def test_the_audit_log_says_who_did_what(stack):
    with (
        closing(stack.api_for("audited")) as writer,
        closing(stack.api_for("audited", "read", rows=True)) as reader,
    ):
        dataset = writer.upload(COHORT)
        model = writer.run("/v1/models", model_request(dataset))
        reader.answer(f"/v1/models/{model['id']}/predictions", PATIENTS)
        reader.fetch(f"/v1/datasets/{dataset['id']}/rows")
        expect(writer.delete(f"/v1/models/{model['id']}"), 204)
        events = reader.fetch("/v1/audit-events")["items"][::-1]

    by_writer = [(one["key_id"] == events[0]["key_id"], one["action"], one["resource_id"]) for one in events]
    assert by_writer == [
        (True, "upload", None),
        (True, "read", dataset["id"]),
        (True, "create", dataset["id"]),
        (True, "read", model["id"]),
        (False, "predict", model["id"]),
        (False, "read", dataset["id"]),
        (True, "delete", model["id"]),
    ]
    assert events[0]["job_id"] == dataset["job_id"]


def test_each_result_records_its_data_request_seed_and_versions(hospital):
    sha256 = hashlib.sha256(COHORT.to_csv(index=False).encode()).hexdigest()
    for path in hospital.ids.keys() - {"/v1/jobs", "/v1/datasets"}:
        provenance = hospital.api.fetch(f"{path}/{hospital.ids[path]}")["provenance"]
        assert provenance["data"][0] == {"dataset_id": hospital.dataset["id"], "sha256": sha256}
        assert provenance["request"]
        assert provenance["seed"] == (None if path in ("/v1/reviews", "/v1/batch-predictions") else 0)
        assert provenance["versions"]["xgboost"] == version("xgboost")
