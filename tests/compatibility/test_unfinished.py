"""A job that a release left unfinished is planned again, and ends here as it would have there."""

import gzip
from itertools import compress
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import select

from plurisk.store.lineage import cohort_of
from plurisk.store.tables import ChunkRow, DependencyRow, JobRow, ResourceRow
from tests.compatibility.test_releases import assert_holds
from tests.compatibility.write_release import RELEASES
from tests.support.stepper import open_stepper

FITS = {"model": "/v1/models", "rashomon_set": "/v1/rashomon-sets", "study": "/v1/studies"}
FITS["alternative"] = FITS["study"]


def values(metrics):
    return {name: one["value"] for name, one in metrics.items()}


def curves(explanation):
    across = explanation["across_models"]
    return {
        "curves": [[curve["values"] for curve in entry["features"]] for entry in explanation["models"]],
        "distances": [one["sum"] for one in across["distances"]],
        "noise_floor": across["noise_floor"],
    }


def essence(api, job):
    """The numbers of its result, what it made, and what each of those can't outlive."""
    result = api.result({"id": job.id})
    made = select(ResourceRow.kind, DependencyRow.needs_id).join(
        DependencyRow, DependencyRow.resource_id == ResourceRow.id
    )
    with api.backend.database.read() as session:
        needs = session.execute(made.where(ResourceRow.job_id == job.id)).all()
    links = [(kind, needed.partition("_")[0]) for kind, needed in needs]
    # A study now keeps an evaluation for each model that it is compared with.
    return sorted(set(links) if job.kind == "study" else links), numbers(api, job.kind, result)


def assert_fitted_alike(api, model_id, other_id):
    """Each fold's own function is compared, since the releases didn't average over gaps."""
    loader = api.backend.loader
    matrix, (own, other) = (
        cohort_of(loader, model_id).cohort.matrix,
        map(loader.validation, (model_id, other_id)),
    )
    assert own.fold.tolist() == other.fold.tolist()
    # A recalibration is fitted to the averages.
    within = 0.05 if loader.model(model_id).family == "recalibrated" else 1e-4
    for now, then in zip(own.pipelines, other.pipelines, strict=True):
        assert now.predict(matrix) == pytest.approx(then.predict(matrix), abs=within)


def asked_again(api, job):
    """Before 0.3.0 each row was taken for a patient of its own. Today a patient's rows stay together."""
    result = api.result({"id": job.id})
    request, path = result["provenance"]["request"], FITS[job.kind]
    if job.kind == "alternative":
        path += f"/{result['study_id']}/alternatives"
    elif result.get("origin") == "recalibrated":
        path += f"/{result['parent_ids'][0]}/recalibrations"
    elif "outcome" not in request:
        # Its out-of-fold figures are new, since they average over gaps.
        set_id = result.get("cut_from") or result["settings"]["rashomon_set_id"]
        route = "consensus" if job.kind == "model" else "cuts"
        return SimpleNamespace(**api.start(f"/v1/rashomon-sets/{set_id}/{route}", request))
    if job.kind == "model":
        as_then = api.result(api.start(path, request | {"as_sent": ["patient"]}))
        assert_fitted_alike(api, as_then["id"], result["id"])
    return SimpleNamespace(**api.start(path, request))


def assert_batch_resumes(api, job, finished):
    """Its model may now be refused. Otherwise, and under force, complete rows get what the release gave."""
    then, ended = api.result({"id": finished.id}), api.finish({"id": job.id})
    kind, target = (
        ("studies", then["study_id"]) if then.get("study_id") else ("rashomon-sets", then["rashomon_set_id"])
    )
    path = f"/v1/{kind}/{target}" if target else f"/v1/models/{then['model_id']}"
    asked = {"dataset_id": then["dataset_id"]}
    if ended["error"]:
        assert ended["error"] == api.post(f"{path}/batch-predictions", json=asked).json()
        ended = api.start(f"{path}/batch-predictions", asked | {"force": True})
    complete = ~np.isnan(cohort_of(api.backend.loader, then["model_id"]).cohort.matrix).any(axis=1)
    now, then = (list(compress(numbers(api, job.kind, one), complete)) for one in (api.result(ended), then))
    assert_holds(now, then, path, within=1e-4)


def numbers(api, kind, result):
    match kind:
        case "rashomon_set":
            explanation = api.fetch(f"/v1/explanations/{result['explanation_id']}")
            assert explanation["rashomon_set_id"] == result["id"]
            return curves(explanation) | {
                "members": [[one["trial"], one["score"]] for one in result["members"]],
                "metrics": [
                    values(api.fetch(f"/v1/models/{one['model_id']}")["metrics"]) for one in result["members"]
                ],
            }
        case "explanation":
            return curves(result)
        case "model":
            return values(result["metrics"])
        case "evaluation":
            return [values(one["metrics"]) for one in result["models"]]
        case "batch_prediction":
            return [[one["value"], one.get("low"), one.get("high")] for one in result["items"]]
        case "dataset":
            return [result["row_count"], [column["name"] for column in result["columns"]]]
        case "study":
            return [
                result["verdict"],
                values(api.fetch(f"/v1/models/{result['consensus_model_id']}")["metrics"]),
            ]
        case "alternative":
            return [[one["features"], one["loss"]["value"]] for one in result["steps"]]
    return result["rashomon_set_id"]


@pytest.mark.parametrize("stored", sorted(RELEASES.glob("*/unfinished.db.gz")), ids=lambda at: at.parent.name)
def test_every_unfinished_job_ends_with_the_releases_own_result(tmp_path, stored):
    (tmp_path / "plurisk.db").write_bytes(gzip.decompress(stored.read_bytes()))
    with open_stepper(tmp_path) as api:
        with api.backend.database.read() as session:
            jobs = {job.idempotency_key: job for job in session.scalars(select(JobRow))}
        unfinished = {key: job for key, job in jobs.items() if job.finished_at is None}
        assert {job.kind for job in unfinished.values()} >= {"dataset", "model", "rashomon_set", "evaluation"}
        finished = {key.split()[0]: job for key, job in jobs.items() if key and key.endswith(" finished")}
        ungrouped = stored.parent.name in ("0.1.0", "0.2.0")
        if ungrouped:
            finished |= {name: asked_again(api, job) for name, job in finished.items() if job.kind in FITS}
        for key, job in unfinished.items():
            if ungrouped and job.kind == "batch_prediction":
                assert_batch_resumes(api, job, finished[key.split()[0]])
                continue
            then = essence(api, finished[key.split()[0]])
            # These are fitted again, in XGBoost's single precision, perhaps on another processor.
            assert_holds(list(essence(api, job)), list(then), key, within=1e-4)
        with api.backend.database.read() as session:
            assert session.scalars(select(ChunkRow.id).where(ChunkRow.job_id.is_not(None))).all() == []
