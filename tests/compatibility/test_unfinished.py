"""A job that a release left unfinished, at any step, ends here as it would have there."""

import gzip

import pytest
from sqlalchemy import select

from plurisk.store.tables import ChunkRow, DependencyRow, JobRow, ResourceRow
from tests.compatibility.test_releases import assert_holds
from tests.compatibility.write_release import RELEASES
from tests.support.stepper import open_stepper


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
    return sorted((kind, needed.partition("_")[0]) for kind, needed in needs), numbers(api, job.kind, result)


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
            return [[one["value"], one["low"], one["high"]] for one in result["items"]]
        case "dataset":
            return [result["row_count"], [column["name"] for column in result["columns"]]]
    return result["rashomon_set_id"]


@pytest.mark.parametrize("stored", sorted(RELEASES.glob("*/unfinished.db.gz")), ids=lambda at: at.parent.name)
def test_every_unfinished_job_ends_with_the_releases_own_result(tmp_path, stored):
    (tmp_path / "plurisk.db").write_bytes(gzip.decompress(stored.read_bytes()))
    with open_stepper(tmp_path) as api:
        with api.backend.database.read() as session:
            jobs = {job.idempotency_key: job for job in session.scalars(select(JobRow))}
        unfinished = {key: job for key, job in jobs.items() if job.finished_at is None}
        left_at = {step.action for job in unfinished.values() for step in api.queued({"id": job.id})}
        assert left_at >= {"set.fit_member", "set.explain_member", "set.explain_twin", "set.assemble"}
        assert len(left_at) == 20
        for key, job in unfinished.items():
            then = essence(api, jobs[f"{key.split()[0]} finished"])
            # These are fitted again, in XGBoost's single precision, perhaps on another processor.
            assert_holds(list(essence(api, job)), list(then), key, within=1e-4)
        with api.backend.database.read() as session:
            assert session.scalars(select(ChunkRow.id).where(ChunkRow.job_id.is_not(None))).all() == []
