"""Neural networks, neural Cox and projection pursuit."""

import numpy as np
import pandas as pd
import pytest

from plurisk.core.errors import FitError, InputError
from plurisk.core.families.catalogue import FAMILIES, check_family
from plurisk.core.families.networks.neural_cox import NeuralCox
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.networks.projection_pursuit import ProjectionPursuit
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.families.training import train
from plurisk.core.limits import Limits
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, study_of
from tests.support.families import assert_varies_as_brute_force


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("kind", ["continuous", "multiclass"])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "elu", "relu", "selu", "identity"])
def test_every_activation_exports_and_varies_exactly(activation, kind, layers):
    cohort = clinic_study(kind).cohort
    family = NeuralNetwork(activation=activation, hidden_layers=layers, width=5, leak=0.2, epochs=15)
    fit = family.fit(cohort, 0, "cpu")
    np.testing.assert_allclose(fit.export().predict(cohort.matrix), fit.predict(cohort.matrix), atol=1e-12)
    assert_varies_as_brute_force(fit.export(), cohort.matrix[:40])


@pytest.mark.parametrize("name", ["neural_network", "projection_pursuit", "svm", "ridge"])
@pytest.mark.parametrize("age", [1e5, 1e15])
def test_a_mistyped_value_does_not_spoil_the_shortcuts(name, age):
    cohort = clinic_study().cohort
    settings = {"activation": "tanh", "epochs": 15} if name == "neural_network" else {}
    matrix = cohort.matrix[:4].copy()
    matrix[:2, 0] = age
    assert_varies_as_brute_force(FAMILIES[name](**settings).fit(cohort, 0, "cpu").export(), matrix)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_with_the_identity_a_network_is_the_linear_model(kind):
    cohort = clinic_study(kind).cohort
    network = NeuralNetwork(activation="identity", width=4, weight_decay=0).fit(cohort, 0, "cpu")
    linear = FAMILIES["linear" if kind == "continuous" else "logistic"]().fit(cohort, 0, "cpu")
    np.testing.assert_allclose(network.predict(cohort.matrix), linear.predict(cohort.matrix), atol=1e-3)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_each_loss_wins_by_its_own_measure(kind):
    cohort, losses = clinic_study(kind).cohort, []
    y = np.eye(3)[cohort.target.y.astype(int)] if kind == "multiclass" else cohort.target.y[:, None]
    for loss in ("quadratic", "cross_entropy"):
        fit = NeuralNetwork(loss=loss, hidden_layers=0, weight_decay=0).fit(cohort, 0, "cpu")
        risks = fit.predict(cohort.matrix)
        given = (risks * y).sum(axis=1) if kind == "multiclass" else np.abs(1 - y - risks)
        losses.append([np.square(risks - y).sum(), -np.log(given).sum()])
    assert np.argmin(losses, axis=0).tolist() == [0, 1]


def test_cross_entropy_is_refused_for_a_number():
    with pytest.raises(InputError, match="takes 'quadratic'") as refusal:
        check_family(
            NeuralNetwork(loss="cross_entropy"), clinic_study("continuous").design, Limits(), "/model"
        )
    assert refusal.value.pointer == "/model/loss"


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_without_a_hidden_layer_or_penalty_neural_cox_is_cox(ties):
    frame = clinic().assign(years=lambda rows: rows.years.round())
    cohort = study_of(frame, OUTCOMES["time_to_event"], features=FEATURES).cohort
    neural = NeuralCox(hidden_layers=0, weight_decay=0, ties=ties).fit(cohort, 0, "cpu").export()
    cox = Cox(ties=ties).fit(cohort, 0, "cpu").export()
    np.testing.assert_allclose(neural.predictor.weights[0], cox.predictor.weights, atol=1e-4)
    np.testing.assert_allclose(neural.predict(cohort.matrix), cox.predict(cohort.matrix), atol=1e-4)


def test_row_order_does_not_matter_to_neural_cox():
    frame = clinic(200).assign(years=lambda rows: rows.years.round())
    cohorts = [
        study_of(rows, OUTCOMES["time_to_event"], features=FEATURES).cohort
        for rows in (frame, frame.sample(frac=1, random_state=0))
    ]
    risks = [NeuralCox(width=8).fit(cohort, 0, "cpu").predict(cohorts[0].matrix) for cohort in cohorts]
    assert np.array_equal(*risks)


def test_neural_cox_trains_on_a_rare_event():
    frame = clinic(300).assign(status=0)
    frame.loc[[0, 1], ["years", "status"]] = [[1, 1], [2, 1]]
    study = study_of(frame, OUTCOMES["time_to_event"], features=FEATURES, folds=2)
    trained = train(study, NeuralCox(), 0, "cpu")
    assert 0.001 < trained.validation.predictions.mean() < 0.03
    assert NeuralCox().fit(study.training(0), 0, "cpu").warnings[0].code == "no_early_stopping"


def test_a_loss_that_is_not_finite_fails_with_a_reason():
    family = NeuralCox(learning_rate=10, hidden_layers=3, weight_decay=0, epochs=50)
    with pytest.raises(FitError, match="Lower learning_rate"):
        family.fit(clinic_study("time_to_event").cohort, 0, "cpu")


def test_asking_for_a_gpu_without_one_fails_with_a_reason(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(FitError, match="no CUDA device"):
        NeuralNetwork().fit(clinic_study().cohort, 0, "gpu")


def ridges(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    stay = np.square(x[:, 0] + x[:, 1]) / 2 + 2 * np.sin(x[:, 2] - x[:, 3]) + rng.normal(0, 0.2, rows)
    return study_of(pd.DataFrame(x).add_prefix("x").assign(stay=stay), OUTCOMES["continuous"]).cohort


@pytest.mark.parametrize("name", ["neural_network", "projection_pursuit", "svm"])
def test_the_defaults_learn_what_no_linear_model_can(name):
    unseen = ridges(1000, 1)
    predicted = FAMILIES[name]().fit(ridges(600, 0), 0, "cpu").predict(unseen.matrix)[:, 0]
    assert np.square(predicted - unseen.target.y).mean() < 0.1 * unseen.target.y.var()


def test_projection_pursuit_recovers_directions_of_unit_length():
    directions = (
        ProjectionPursuit(terms=2, epochs=150).fit(ridges(600, 0), 0, "cpu").export().predictor.weights[0]
    )
    np.testing.assert_allclose(np.linalg.norm(directions, axis=0), 1)
    true = np.array([[1, 1, 0, 0, 0], [0, 0, 1, -1, 0]]) / np.sqrt(2)
    assert np.abs(true @ directions).max(axis=1).min() > 0.99
