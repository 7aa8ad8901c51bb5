"""From the raw events of one set of ICU stays to a study, judged on another."""

import pandas as pd
import pytest

from plurisk.core.parallel import core_count
from tests.support.records import ICU_RECIPE, RECORDS, as_records, needs_records
from tests.support.service import Service

pytestmark = [pytest.mark.acceptance, needs_records]


def test_the_default_features_reach_the_targets(tmp_path):
    with Service(tmp_path) as service:
        service.serve(core_count())
        api = service.api
        first, second = (
            {
                name: api.upload(RECORDS / f"icu_{name}_{part}.{kind}")["id"]
                for name, kind in (("stays", "csv"), ("events", "parquet"))
            }
            for part in "ac"
        )
        made = api.run("/v1/extractions", {"tables": first, "recipe": ICU_RECIPE})
        unseen = api.run("/v1/extractions", {"tables": second, "like": made["id"]})
        question = {"dataset_id": made["id"], "outcome": {"type": "binary", "column": "in_hospital_death"}}
        study = api.run("/v1/studies", question | {"validation_dataset_id": unseen["id"], "bootstraps": 0})
        metrics = api.fetch(f"/v1/evaluations/{study['validation_id']}")["models"][0]["metrics"]
        print({name: metrics[name] for name in ("log_loss", "roc_auc")}, study["verdict"])
        assert metrics["log_loss"]["value"] <= 0.290
        assert metrics["roc_auc"]["value"] >= 0.87

        stays, events = (
            pd.read_csv(RECORDS / "icu_stays_c.csv"),
            pd.read_parquet(RECORDS / "icu_events_c.parquet"),
        )
        path = f"/v1/studies/{study['id']}/predictions"
        for k, row in enumerate(api.fetch(f"/v1/datasets/{unseen['id']}/rows", limit=200)["items"]):
            own = events[events["record_id"] == row["record_id"]]
            records = as_records({"stays": stays[k : k + 1], "events": own})
            (ours,), (theirs,) = (
                api.answer(path, one)["predictions"] for one in ({"records": records}, {"rows": [row]})
            )
            assert ours["value"] == pytest.approx(theirs["value"], abs=1e-9)
