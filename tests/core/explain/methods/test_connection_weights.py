from dataclasses import replace

import numpy as np
import pytest

from plurisk.core.explain.context import ExplanationContext
from plurisk.core.models.predictors.activations import Logistic
from plurisk.core.models.predictors.network import Network
from tests.support.cohorts import OUTCOMES, clinic, table_of
from tests.support.scenes import explain, fit, importances

FIRST = [[2, -1], [-1, 0], [1, 3]]


def network_scene(*layers, features=("age", "smoker", "noise"), kind="binary"):
    model = fit(clinic(), OUTCOMES[kind], "logistic", features=list(features), folds=2).model
    weights = tuple(np.array(layer, dtype=float) for layer in layers)
    network = Network(weights, tuple(np.zeros(w.shape[1]) for w in weights), Logistic(centred=True))
    model = replace(model, family="neural_network", pipeline=replace(model.pipeline, predictor=network))
    return ExplanationContext({"m": model}, table_of(clinic()), None, 0)


def values(scene, method, **settings):
    return list(importances(explain(scene, method, **settings).models[0]).values())


def test_a_network_worked_by_hand():
    scene = network_scene(FIRST, [[3], [-1]])
    # Both units' weights sum to 4 in size. Garson: (3·2/4 + 1·1/4, 3·1/4 + 0, 3·1/4 + 1·3/4) / 4.
    assert values(scene, "garson") == pytest.approx([7 / 16, 3 / 16, 6 / 16])
    # Olden: (2·3 + 1, -1·3 - 0, 1·3 - 3).
    assert values(scene, "olden") == pytest.approx([7, -3, 0])
    directions = [feature.direction for feature in explain(scene, "garson").models[0].features]
    assert directions == ["increasing", "decreasing", "flat"]


def test_shares_are_handed_down_through_two_hidden_layers():
    scene = network_scene(FIRST, [[1, 1], [0, -3]], [[1], [1]])
    # The first layer's units get 1/2 + 1/8 and 3/8 of the output, and have the signed weights 2 and -3.
    assert values(scene, "garson") == pytest.approx([13 / 32, 5 / 32, 14 / 32])
    assert values(scene, "olden") == pytest.approx([7, -2, -7])


def test_a_class_is_weighed_against_the_mean_of_the_classes():
    scene = network_scene(FIRST, [[10, 13, 7], [5, 4, 6]], kind="multiclass")
    assert values(scene, "olden", **{"class": "II"}) == pytest.approx([7, -3, 0])


def test_a_category_has_one_importance_for_all_its_dummies():
    scene = network_scene([[4], [1], [-1], [2]], [[1]], features=["age", "ward"])
    assert values(scene, "garson") == pytest.approx([0.5, 0.5])
    dummies = scene.base.pipeline.encoder.encode(scene.matrix)[:, 1:]
    assert values(scene, "olden") == pytest.approx([4, np.std(dummies @ [1, -1, 2])])
