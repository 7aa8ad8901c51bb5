"""A new model's card is drawn from the appraisal that was stored with it."""

import pytest

from plurisk.core.evaluate import appraisal
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.families import estimate_metrics
from tests.support.stepper import open_stepper


@pytest.mark.parametrize(
    ("kind", "family"),
    [("binary", "logistic"), ("multiclass", "logistic"), ("continuous", "linear"), ("time_to_event", "cox")],
)
def test_one_bootstrap_gives_the_metrics_and_the_card(tmp_path, monkeypatch, kind, family):
    with open_stepper(tmp_path) as api:
        question = {"dataset_id": api.upload(clinic(120))["id"], "outcome": OUTCOMES[kind], "folds": 2}
        request = question | {"features": FEATURES, "model": {"family": family}}
        model = api.result(api.start("/v1/models", request))

        loader = api.backend.loader
        cohort = loader.prepared(model["dataset_id"], loader.model(model["id"]).question).cohort
        alone = estimate_metrics(
            cohort.target, loader.validation(model["id"]).predictions, cohort.patients, 0
        )
        assert model["metrics"] == {name: estimate.model_dump() for name, estimate in alone.items()}

        monkeypatch.delattr(appraisal, "bootstrap")
        assert loader.appraisal(model["id"]).metrics == alone
        if kind == "binary":
            assert api.get(f"/v1/models/{model['id']}/report").status_code == 200
