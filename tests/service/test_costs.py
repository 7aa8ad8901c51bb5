"""Real work is accepted, and far more than that is refused at the request, with the setting to lower."""

import pytest

from plurisk.work import costs
from plurisk.work.effort import CohortSize
from tests.production.studies import COHORT, ROWS, model_request, question
from tests.support.api import expect
from tests.support.stepper import open_stepper

NETWORK = {"family": "neural_network", "hidden_layers": 8, "width": 2048, "epochs": 100_000}
SMALL, PAPER, LARGE = CohortSize(300, 5), CohortSize(400_000, 76), CohortSize(1_000_000, 50)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("costs")) as api:
        api.dataset = api.upload(COHORT)
        request = model_request(api.dataset, model={"family": "logistic"})
        api.model_id = api.result(api.start("/v1/models", request))["id"]
        yield api


@pytest.fixture
def ask(api, monkeypatch):
    """Sends a request, as if the dataset had this shape."""

    def ask(path, shape, body):
        for name in ("_shape", "_fitted_shape"):
            monkeypatch.setattr(costs, name, lambda *_: shape)
        about = (
            {"model_ids": [api.model_id]} if path == "explanations" else question(api.dataset) | {"folds": 5}
        )
        return api.post(f"/v1/{path}", json=about | body)

    return ask


@pytest.mark.parametrize(
    ("path", "shape", "body"),
    [
        ("studies", LARGE, {}),
        ("rashomon-sets", PAPER, {"trials": 160}),
        ("rashomon-sets", LARGE, {"strategy": "portfolio"}),
        ("models", CohortSize(5_000_000, 40), {"model": {"family": "random_forest"}}),
        ("models", LARGE, {"model": {"family": "neural_network", "hidden_layers": 3, "width": 256}}),
        ("models", LARGE, {"model": {"family": "xgboost", "rounds": 5000, "max_depth": 10}}),
        ("explanations", LARGE, {"method": {"type": "permutation", "repeats": 50}}),
        (
            "explanations",
            CohortSize(4000, 150),
            {"method": {"type": "shap", "rows": ROWS[:1], "orders": 4096}},
        ),
    ],
)
def test_real_work_is_accepted(ask, path, shape, body):
    expect(ask(path, shape, body), 202)


@pytest.mark.parametrize(
    ("path", "shape", "body", "pointer"),
    [
        ("models", SMALL, {"model": NETWORK, "folds": 50}, "/model/epochs"),
        ("models", PAPER, {"model": {"family": "random_forest", "trees": 10_000}}, "/model/trees"),
        (
            "models",
            SMALL,
            {"model": {"family": "xgboost", "rounds": 20_000, "max_depth": 30}},
            "/model/rounds",
        ),
        ("rashomon-sets", PAPER, {"trials": 5000, "folds": 50}, "/trials"),
        ("studies", LARGE, {"folds": 50, "members": 50}, "/folds"),
        (
            "rashomon-sets",
            SMALL,
            {"search_space": {"xgboost": {"rounds": 20_000, "max_depth": 30}}},
            "/search_space/xgboost/rounds",
        ),
        ("explanations", PAPER, {"method": {"type": "permutation", "repeats": 200}}, "/method/repeats"),
        (
            "explanations",
            CohortSize(4000, 150),
            {"method": {"type": "shap", "rows": ROWS[:1] * 100, "orders": 4096, "background": 1000}},
            "/method/orders",
        ),
    ],
)
def test_far_more_is_refused_with_the_setting_to_lower(ask, path, shape, body, pointer):
    (fault,) = expect(ask(path, shape, body), 422)["errors"]
    assert fault["pointer"] == pointer
    assert pointer.rpartition("/")[2] in fault["detail"]
    assert "PLURISK_MAX_" in fault["detail"]


def test_one_model_listed_again_and_again_is_refused(api):
    refusal = expect(api.post("/v1/evaluations", json={"model_ids": [api.model_id] * 1000}), 422)
    assert "1,000 times" in refusal["detail"]
