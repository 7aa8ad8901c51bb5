"""Pages stay small and legible at the extremes, and say what they leave out."""

import numpy as np
import pytest

from plurisk.core.explain.across import compare
from plurisk.core.explain.results import FeatureCurve, Importance, ModelCurves, ModelImportances
from plurisk.core.families.inference import Coefficient
from plurisk.core.values import Estimate
from plurisk.reports.pages.explanation import explanation_report
from plurisk.reports.rendering import render
from plurisk.schemas.analyses import Explanation
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.models import FittedModel

LONG = "Highest concentration of C-reactive protein in the first two days, in mg/L, at visit {}"
GRIDS = [
    np.linspace(0, 1e7, 21).tolist(),
    [f"Diagnosis related group {k}" for k in range(21)],
    [0.0, 1.0],
    [5.0],
]


@pytest.fixture
def read(api, study, browser, tmp_path):
    """The report of a real explanation whose entries are swapped for made-up ones."""
    real = Explanation(**api.fetch(f"/v1/explanations/{study.found['explanation_id']}"))

    def opened(entries, scale="risk", **changes):
        model = FittedModel(**study.regression).model_copy(update=changes)
        models = [model.model_copy(update={"id": entry.model_id}) for entry in entries]
        across = compare(entries) if len(entries) > 1 else None
        swapped = {"models": entries, "across_models": across, "scale": scale, "shapes": []}
        explanation = real.model_copy(update=swapped)
        datasets = {study.dataset["id"]: DatasetSummary(**study.dataset)}
        html = render(explanation_report(explanation, models, models[:4], datasets)).html
        assert len(html.encode()) < 5_000_000
        return browser.open(html, tmp_path)

    return opened


def curves(models, features):
    rng = np.random.default_rng(0)

    def curve(j):
        grid = GRIDS[j % len(GRIDS)]
        values, size = (0.2 + 0.1 * rng.random(len(grid))).tolist(), Estimate(value=1 / (j + 1))
        return FeatureCurve(
            name=LONG.format(j), importance=size, grid=grid, values=values, support=[9] * len(grid)
        )

    return [
        ModelCurves(model_id=f"mdl_{m}", rows_used=9, features=list(map(curve, range(features))))
        for m in range(models)
    ]


def test_two_hundred_models(read):
    reader = read(curves(200, 4))
    assert "The band spans all 200 models. Only the first 12 of 200 curves are shown." in reader.text
    assert "Only the first 25 of 200 models are shown." in reader.text
    assert len(reader.rows("Distances by model")) == 199
    for j in range(4):
        reader.pick("Curves of one feature", LONG.format(j))


def test_five_thousand_features(read):
    reader = read(curves(3, 5000))
    offered = reader.figure("Curves of one feature").locator("option").count()
    assert offered >= 150
    assert f"Only the top {offered} of 5,000 features are shown." in reader.text
    assert len(reader.rows("Importance of each feature")) == 5000
    assert len(reader.rows("Distances by feature: the ten widest")) == 5000


def test_one_model_with_one_feature(read):
    assert "Only the" not in read(curves(1, 1)).text


def test_a_model_that_relies_on_nothing_and_ratios_without_bounds(read):
    nothing = [Importance(name=name, importance=Estimate.of(0, 0, 0), relevant=False) for name in "ab"]
    ratios = [
        Estimate.of(1e9, 1e-30, np.inf),
        Estimate.of(1.00002, 1.00001, 1.00003),
        Estimate.of(np.inf),
        Estimate.of(0),
    ]
    terms = [
        Coefficient(feature=f"x{j}", estimate=Estimate.of(1), ratio=ratio) for j, ratio in enumerate(ratios)
    ]
    reader = read([ModelImportances(model_id="mdl_0", features=nothing)], "brier", coefficients=terms)
    assert reader.findings["What matters"].startswith("No single feature was shown to matter.")
    assert "1.000020 (1.000010 to 1.000030)" in reader.labels("Odds ratios: Logistic regression")
    assert "The axis stops at 0.01 and 100." in reader.text
