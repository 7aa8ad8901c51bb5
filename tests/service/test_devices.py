"""What `auto` sends to a GPU. torch on the CPU plays one."""

from collections import Counter
from contextlib import nullcontext

import pytest
import torch

from plurisk.core.families.networks import gradient
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.networks.places import Place, TorchPlace
from plurisk.core.families.recipe import AverageRecipe
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.jobs import workers
from plurisk.work import devices
from plurisk.work.devices import device_for
from plurisk.work.effort import CohortSize
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper

SMALL, ICU, LARGE = CohortSize(500, 20), CohortSize(4_000, 150), CohortSize(320_000, 50)
NETWORK = NeuralNetwork(width=16, epochs=80)


@pytest.mark.parametrize(
    ("recipe", "shape", "fits", "expected"),
    [
        (XGBoost(), SMALL, 5, "cpu"),
        (XGBoost(), ICU, 5, "cpu"),
        (XGBoost(), LARGE, 1, "auto"),
        (NETWORK, SMALL, 5, "cpu"),
        (NETWORK, ICU, 5, "cpu"),
        (NETWORK, ICU, 100, "auto"),
        (NETWORK, LARGE, 1, "auto"),
        (Ridge(), LARGE, 5, "cpu"),
        (AverageRecipe((XGBoost(), NETWORK)), LARGE, 1, "auto"),
        (AverageRecipe((XGBoost(), RandomForest())), LARGE, 1, "cpu"),
    ],
)
def test_auto_is_for_steps_that_gain_and_a_demand_is_kept(recipe, shape, fits, expected):
    assert device_for(recipe, shape, "auto", fits) == expected
    assert device_for(recipe, shape, "cpu", fits) == "cpu"
    assert device_for(recipe, shape, "gpu", fits) == ("gpu" if recipe.accelerated else "cpu")


@pytest.fixture
def api(tmp_path):
    with open_stepper(tmp_path) as api:
        with api.backend.database.write() as session:
            workers.announce(session, "imagined", ["gpu"], 1, 3600)
        yield api


def test_a_gpu_gets_a_network_s_folds_and_refits_as_batches(api, monkeypatch):
    sizes, trained = [], gradient._trained

    def counted(tasks, place):
        sizes.extend([len(tasks)] * isinstance(place, TorchPlace))
        return trained(tasks, place)

    def on_gpu(job):
        sizes.clear()
        return Counter(step.action for step in api.steps(job) if step.queue == "gpu")

    places = {"cpu": Place(), "gpu": TorchPlace(torch)}
    monkeypatch.setattr(gradient, "placed", lambda device: nullcontext(places[device]))
    monkeypatch.setattr(gradient, "_trained", counted)
    question = {"dataset_id": api.upload(clinic())["id"], "outcome": OUTCOMES["binary"], "features": FEATURES}
    model = question | {"model": {"family": "neural_network", "epochs": 30}}
    small = api.start("/v1/models", model)
    assert not on_gpu(small)

    monkeypatch.setattr(devices, "GPU_GAIN", 0)
    job = api.start("/v1/models", model)
    assert (on_gpu(job), sizes) == ({"model.finish": 1}, [1, 5])
    ours, theirs = api.result(job), api.result(small)
    assert (ours["device"], theirs["device"]) == ("gpu", "cpu")
    assert ours["metrics"]["log_loss"] == pytest.approx(theirs["metrics"]["log_loss"], abs=1e-4)

    search = question | {"strategy": "portfolio", "families": ["neural_network"]}
    job = api.start("/v1/rashomon-sets", search)
    assert on_gpu(job)["portfolio.path"] >= 5
    assert sizes[0] == 5
    job = api.start(f"/v1/rashomon-sets/{api.result(job)['id']}/consensus", {"bootstraps": 25})
    assert (on_gpu(job), sizes) == ({"consensus.resample": 1}, [25])
    assert api.result(job)["settings"]["bootstraps"] == 25
