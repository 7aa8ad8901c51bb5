"""Many networks at once, held to single fits and to torch's own slopes and steps.

torch on the CPU runs the code that a GPU would, and its `meta` device refuses what would wait for one.
"""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from plurisk.core.errors import FitError
from plurisk.core.families.base import Task, fit_along_each
from plurisk.core.families.networks import gradient
from plurisk.core.families.networks.descent import Batch, descend
from plurisk.core.families.networks.losses import RowLoss
from plurisk.core.families.networks.neural_cox import NeuralCox
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.networks.places import Place, TorchPlace
from plurisk.core.families.networks.projection_pursuit import ProjectionPursuit
from plurisk.core.families.recipe import refit_all
from plurisk.core.families.regression.ridge import Ridge
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, study_of

DOUBLE = Place(precision="float64")
CASES = [
    ("binary", NeuralNetwork(width=5)),
    ("binary", NeuralNetwork(width=5, activation="elu", loss="quadratic")),
    ("binary", ProjectionPursuit(terms=3)),
    ("multiclass", NeuralNetwork(width=4, hidden_layers=2, activation="selu")),
    ("multiclass", NeuralNetwork(width=4, activation="sigmoid", loss="quadratic")),
    ("multiclass", NeuralNetwork(width=4, hidden_layers=2, activation="identity")),
    ("continuous", NeuralNetwork(hidden_layers=0)),
    ("skewed", NeuralNetwork(width=5, activation="tanh")),
    ("time_to_event", NeuralCox(width=5, activation="tanh")),
    ("late", NeuralCox(width=5, activation="elu", ties="breslow")),
]
every_case = pytest.mark.parametrize(("kind", "family"), CASES)


def prepared_for(kind):
    if kind == "skewed":
        frame = clinic().assign(
            stay=lambda rows: np.exp(1.5 * (rows.stay - rows.stay.mean()) / rows.stay.std())
        )
        prepared = study_of(frame, OUTCOMES["continuous"], features=FEATURES)
        assert prepared.cohort.target.skewed
        return prepared
    if kind == "late":
        frame = clinic().assign(years=lambda rows: rows.years.round() + 1)
        frame["came"] = frame.years * np.resize([0, 0, 0.5], len(frame))
        return study_of(frame, OUTCOMES["time_to_event"] | {"entry": "came"}, features=FEATURES)
    return clinic_study(kind)


def tasks_for(kind, family):
    """Folds and bootstrap samples, with settings that differ in all that a batch may mix."""
    prepared, rng = prepared_for(kind), np.random.default_rng(0)
    rows = len(prepared.cohort)
    cohorts = [prepared.training(fold) for fold in range(3)]
    cohorts += [prepared.cohort.take(np.sort(rng.integers(rows, size=rows))) for _ in range(2)]
    settings = [{"epochs": 12, "weight_decay": 0.01}, {"epochs": 25, "learning_rate": 0.02}, {}]
    return [
        Task(family.model_copy(update=one), cohort, k) for k, cohort in enumerate(cohorts) for one in settings
    ]


def predictions(tasks, device="cpu"):
    matrix = tasks[0].cohort.matrix
    return np.array([fit.predict(matrix) for fit in gradient.GradientTrained.fit_together(tasks, device)])


@every_case
def test_a_batch_gives_each_single_fit_to_the_last_bit(kind, family):
    tasks = tasks_for(kind, family)
    alone = [one.fit(cohort, seed, "cpu").predict(tasks[0].cohort.matrix) for one, cohort, seed in tasks]
    assert np.array_equal(predictions(tasks), alone)


@every_case
def test_torch_gives_what_numpy_does(kind, family, monkeypatch):
    tasks, found, slopes = tasks_for(kind, family)[6:12], [], []
    for place in (DOUBLE, TorchPlace(torch, precision="float64")):
        monkeypatch.setattr(gradient, "placed", lambda _, place=place: nullcontext(place))
        found.append(predictions(tasks))
        slopes.append(place.fetch(sum(Batch([problem_for(kind, family)], place).slopes()[1:])))
    np.testing.assert_allclose(*slopes, atol=1e-12)
    # Adam magnifies the rounding of a spline's flat penalty, and L-BFGS stops near the minimum.
    rough = family._is_linear or isinstance(family, ProjectionPursuit)
    np.testing.assert_allclose(*found, atol=1e-3 if rough else 1e-6)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@every_case
def test_a_batch_on_cuda_agrees_with_the_cpu(kind, family):
    tasks = tasks_for(kind, family)
    on_cpu = predictions(tasks)
    assert np.abs(predictions(tasks, "gpu") - on_cpu).mean() < 0.01 * on_cpu.std()


def problem_for(kind, family):
    """With runs that hold rows out, unless it is linear."""
    training = family._training(prepared_for(kind).cohort, 0)
    return training.stopping or training.whole


@every_case
def test_an_epoch_neither_waits_for_the_device_nor_leaves_it(kind, family):
    place = TorchPlace(torch, "meta")
    batch = Batch([problem_for(kind, family)] * 2, place)
    value = batch.loss.value(place, batch.step(1))
    assert value.is_meta
    assert (batch.values.dtype, value.shape) == (torch.float32, batch.values.shape[:2])


@every_case
def test_the_slopes_are_those_of_the_loss(kind, family):
    batch, rng = Batch([problem_for(kind, family)], DOUBLE), np.random.default_rng(0)
    # Far enough from the start for projections to pass their last knots.
    start = batch.values = batch.values + rng.normal(0, 0.7, batch.values.shape)
    _, slopes, penalty = batch.slopes()

    def objective(values):
        batch.values = values
        scores, _, own = batch.slopes()
        return batch.loss.value(DOUBLE, scores) + (own * values).sum(-1) / 2

    for step in 1e-7 * rng.normal(size=(5, *start.shape)):
        change = (objective(start + step) - objective(start - step)) / 2
        np.testing.assert_allclose(change, ((slopes + penalty) * step).sum(-1), rtol=1e-4, atol=1e-13)


@pytest.mark.parametrize(("activation", "unit"), [("relu", torch.nn.LeakyReLU()), ("selu", torch.nn.SELU())])
def test_a_fit_is_what_torch_s_layers_and_adam_give(activation, unit):
    cohort = clinic_study().cohort
    cohort = cohort.take(np.repeat(np.arange(len(cohort)), np.resize([1, 0, 3], len(cohort))))
    family = NeuralNetwork(activation=activation, width=6, epochs=30, weight_decay=0.02, learning_rate=0.03)
    problem, inputs = family._training(cohort, 0).whole, family.encoder(cohort, 0).encode(cohort.matrix)
    assert len(problem.inputs) < 0.6 * len(cohort)
    first, last, bias, end = theirs = [torch.tensor(one, requires_grad=True) for one in problem.start]
    optimiser = torch.optim.Adam(theirs, lr=0.03)
    for _ in range(30):
        optimiser.zero_grad()
        scores = last @ unit(first @ torch.tensor(inputs.T) + bias) + end
        loss = torch.nn.functional.binary_cross_entropy_with_logits(scores[0], torch.tensor(cohort.target.y))
        (loss + 0.02 * (first.square().sum() + last.square().sum()) / 2).backward()
        optimiser.step()
    for ours, expected in zip(descend([problem], DOUBLE)[0], theirs, strict=True):
        np.testing.assert_allclose(ours, expected.detach(), atol=1e-8)


def test_a_row_of_weight_zero_is_a_row_left_out():
    family, cohort = NeuralNetwork(epochs=20), clinic_study().cohort
    whole, response = family._training(cohort, 0).whole, family._response(cohort)
    rows = np.arange(len(cohort)) % 3 > 0
    weighted = replace(whole, loss=RowLoss.of(response, rows[None]))
    taken = replace(whole, inputs=whole.inputs[rows], loss=RowLoss.of(response.take(rows), rows[None, rows]))
    for one, other in zip(*descend([weighted, taken], replace(DOUBLE, block_cells=1)), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9)


def test_rows_in_blocks_give_the_same_fit():
    cohort = study_of(clinic(1500), OUTCOMES["binary"], features=FEATURES).cohort
    problem = NeuralNetwork(epochs=20)._training(cohort, 0).whole
    found = [descend([problem], replace(DOUBLE, block_cells=cells))[0] for cells in (1, 2**30)]
    for one, other in zip(*found, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9)


def test_one_failure_spoils_no_other_fit():
    cohort, survival = clinic_study().cohort, clinic_study("time_to_event").cohort
    calm = NeuralCox(hidden_layers=3, weight_decay=0, epochs=50)
    tasks = [
        Task(calm.model_copy(update={"learning_rate": 10}), survival, 0),
        Task(calm, survival, 0),
        *(Task(one, cohort.take(cohort.target.y == 0), 0) for one in (NeuralNetwork(), Ridge(penalty=1))),
    ]
    wild, good, *lacking = refit_all(tasks, "cpu")
    assert "no longer finite" in str(wild)
    assert [type(one) for one in lacking] == [FitError] * 2
    assert np.array_equal(
        good.predict(survival.matrix), calm.refit(survival, 0, "cpu").predict(survival.matrix)
    )


def test_a_path_s_fits_come_back_by_cohort():
    prepared, path = clinic_study(), [NeuralNetwork(epochs=epochs) for epochs in (9, 4)]
    cohorts = [(prepared.training(fold), fold) for fold in range(3)]
    for (cohort, seed), fits in zip(cohorts, fit_along_each(path, cohorts, "cpu"), strict=True):
        alone = [one.fit(cohort, seed, "cpu").predict(cohort.matrix) for one in path]
        assert np.array_equal([fit.predict(cohort.matrix) for fit in fits], alone)
