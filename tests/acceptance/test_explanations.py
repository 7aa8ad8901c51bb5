"""The explanations at full size, through the service."""

import time

import numpy as np
import pandas as pd
import pytest

from plurisk.core.sample_cohorts import simulate
from tests.support.cohorts import data_file

pytestmark = pytest.mark.acceptance


def compare(api, dataset, outcome, families, method="permutation", seed=0):
    question = {"dataset_id": dataset["id"], "outcome": {"type": "binary"} | outcome, "seed": seed}
    models = [api.run("/v1/models", question | {"model": {"family": family}}) for family in families]
    request = {"model_ids": [model["id"] for model in models], "method": {"type": method}, "seed": seed}
    return models, api.run("/v1/explanations", request)


def test_logistic_and_network_tell_the_simulations_real_factors_from_its_noise(api):
    verdicts, families = [], ["logistic", "neural_network"]
    for seed in range(20):
        dataset = api.upload(pd.DataFrame(simulate(seed=seed)))
        _, result = compare(api, dataset, {"column": "disease"}, families, seed=seed)
        verdicts.append(
            [[feature["relevant"] for feature in entry["features"]] for entry in result["models"]]
        )
    for family, own in zip(families, np.swapaxes(verdicts, 0, 1), strict=True):
        found, false = own[:, :3].all(axis=1).sum(), own[:, 3:]
        print(
            f"{family}: all three real factors in {found} of 20; {false.sum()} of {false.size} noise factors"
        )
        assert found >= 19
        assert false.mean() <= 0.1


def test_subsets_find_ten_real_factors_among_500(api):
    rng = np.random.default_rng(0)
    x, real = rng.normal(size=(2000, 500)).round(2), rng.choice(500, 10, replace=False)
    disease = x[:, real] @ np.linspace(0.5, 1, 10) + rng.logistic(size=len(x)) > 0
    dataset = api.upload(pd.DataFrame(x).add_prefix("x").assign(disease=1 * disease))
    _, result = compare(api, dataset, {"column": "disease"}, ["ridge", "xgboost"], "subset_permutation")
    for entry in result["models"]:
        top = sorted(entry["features"], key=lambda feature: -feature["importance"]["value"])[:15]
        found = len({feature["name"] for feature in top} & {f"x{j}" for j in real})
        print(f"{found} of 10 real factors in the top 15, from {entry['evaluations']} evaluations")
        assert found >= 9
        assert entry["evaluations"] < 500


def test_ridge_and_a_network_side_by_side_on_spinal_fluid(api):
    dataset, families = api.upload(data_file("alzheimer_csf.csv")), ["ridge", "neural_network"]
    models, result = compare(api, dataset, {"column": "Class", "positive": "Impaired"}, families)
    for model, entry in zip(models, result["models"], strict=True):
        relevant = sorted(
            (f for f in entry["features"] if f["relevant"]), key=lambda f: -f["importance"]["value"]
        )
        print(model["family"], model["metrics"]["roc_auc"], [(f["name"], f["direction"]) for f in relevant])
        assert model["metrics"]["roc_auc"]["value"] > 0.8
    print("Rank agreement:", result["across_models"]["rank_agreement"]["mean"])
    # The established markers of Alzheimer's disease: low amyloid-β 42 and high tau.
    views = {feature["name"]: feature for feature in result["across_models"]["features"]}
    assert (views["Ab_42"]["relied_on_by"], views["Ab_42"]["directions"]) == ("all", ["decreasing"] * 2)
    assert (views["tau"]["relied_on_by"], views["tau"]["directions"]) == ("all", ["increasing"] * 2)


def test_every_method_finishes_on_ten_icu_models(api):
    dataset = api.upload(data_file("icu_mortality.csv"))
    question = {"dataset_id": dataset["id"], "outcome": {"type": "binary", "column": "in_hospital_death"}}
    found = api.run("/v1/rashomon-sets", question | {"patient_id": "record_id", "trials": 20})
    rows = {"rows": api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=5)["items"]}
    cohort_wide = [
        "accumulated_local_effects",
        "lek_profile",
        "permutation",
        "subset_permutation",
        "shapley_effects",
    ]
    methods = [{"type": name} for name in ["partial_dependence", *cohort_wide]]
    for method in methods + [{"type": name} | rows for name in ("ceteris_paribus", "shap", "lime")]:
        start = time.perf_counter()
        result = api.run("/v1/explanations", {"rashomon_set_id": found["id"], "method": method})
        views = sorted(result["across_models"]["features"], key=lambda feature: np.mean(feature["ranks"]))
        top = [view["name"] for view in views[:5]]
        print(f"{method['type']}: {time.perf_counter() - start:.1f} s; first by mean rank: {top}")
        assert (len(result["models"]), len(views)) == (10, 150)
        assert any(name.startswith("gcs") for name in top)
