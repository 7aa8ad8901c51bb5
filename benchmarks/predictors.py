"""Partial dependence for a network and an SVM, beside batched prediction by torch and scikit-learn.

The peers get their inputs already encoded, rewrite only the changed column, and use every core.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.svm import SVC
from torch import nn

from benchmarks.harness import Row, faster, icu_cohort, report, study_of, timed
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.svm import SupportVectorMachine
from plurisk.core.matrix import Cohort
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.network import Network
from plurisk.core.parallel import map_blocks, thread_count
from plurisk.core.values import Floats

POINTS = 101
Grids = dict[int, Floats]


def grids_of(cohort: Cohort) -> Grids:
    """101 points for every number, and every level of a category."""
    return {
        j: np.arange(len(feature.levels), dtype=float)
        if feature.levels
        else np.linspace(*np.nanquantile(cohort.matrix[:, j], [0, 1]), POINTS)
        for j, feature in enumerate(cohort.features)
    }


def batched(
    predict: Callable[[Floats], Floats], pipeline: Pipeline, inputs: Floats, grids: Grids, batch: int
) -> Grids:
    """One whole prediction for each row and grid point, `batch` points at a time."""
    curves, tiled = {}, np.tile(inputs, (batch, 1, 1))
    for j, grid in grids.items():
        change, means = pipeline.encoder.change(j, grid[:, None]), []
        for start in range(0, len(grid), batch):
            values = change.values[start : start + batch]
            part = tiled[: len(values)]
            part[:, :, change.columns] = values
            means.append(predict(part.reshape(-1, part.shape[-1])).reshape(len(values), -1).mean(axis=1))
        tiled[:, :, change.columns] = inputs[:, change.columns]
        curves[j] = np.concatenate(means)
    return curves


def compared(
    work: str, peer: str, ours: Callable[[], Grids], part: Grids, theirs: float, target: float
) -> Row:
    """`part` holds the peer's answers for the first points of some features, which took it `theirs`."""
    seconds, curves = timed(ours, repeats=3 if target < 10 else 1)
    gap = max(np.abs(curves[j][: len(curve), 0] - curve).max() for j, curve in part.items())
    assert gap < 1e-4, f"The curves differ by {gap}."
    done, points = (sum(map(len, each.values())) for each in (part, curves))
    note = f"curves within {gap:.0e}; the peer is timed on {done:,} of {points:,} grid points and scaled"
    return faster(work, peer, seconds, theirs * points / done, target, note)


def network_row(cohort: Cohort, grids: Grids, activation: str, unit: nn.Module) -> Row:
    pipeline = NeuralNetwork(activation=activation, epochs=40).fit(cohort, 0, "cpu").export()
    network = pipeline.predictor
    assert isinstance(network, Network)
    layers = [nn.Linear(*weights.shape) for weights in network.weights]
    for layer, weights, bias in zip(layers, network.weights, network.biases, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
    module = nn.Sequential(layers[0], unit, layers[1], nn.Sigmoid())
    torch.set_num_threads(thread_count())

    @torch.inference_mode()
    def predict(inputs: Floats) -> Floats:
        return module(torch.from_numpy(inputs)).numpy()

    inputs = pipeline.encoder.encode(cohort.matrix).astype(np.float32)
    some = dict(list(grids.items())[::15])
    runs = [timed(partial(batched, predict, pipeline, inputs, some, batch), repeats=2) for batch in (1, 8)]
    theirs, part = min(runs, key=lambda run: run[0])
    ours = partial(pipeline.partial_dependence, cohort.matrix, grids)
    work = f"Partial dependence, network of 32 {activation} units"
    return compared(work, "batched torch, float32", ours, part, theirs, 3)


def svm_row(cohort: Cohort, grids: Grids) -> Row:
    pipeline = SupportVectorMachine(cost=1, gamma=0.002).fit(cohort, 0, "cpu").export()
    inputs = pipeline.encoder.encode(cohort.matrix)
    machine = SVC(C=1, gamma=0.002).fit(inputs, cohort.target.y)

    def predict(rows: Floats) -> Floats:
        parts = map_blocks(lambda part: machine.decision_function(rows[part]), len(rows), 1000)
        return pipeline.link(np.concatenate(list(parts))[:, None])

    some = {j: grids[j][:4] for j in list(grids)[::50]}
    theirs, part = timed(partial(batched, predict, pipeline, inputs, some, 4))
    ours = partial(pipeline.partial_dependence, cohort.matrix, grids)
    work = f"Partial dependence, SVM of {len(machine.support_):,} support vectors"
    return compared(work, "batched scikit-learn", ours, part, theirs, 30)


def main() -> None:
    cohort = study_of(icu_cohort()).cohort
    grids = grids_of(cohort)
    units = {"relu": nn.LeakyReLU(NeuralNetwork().leak), "tanh": nn.Tanh()}
    rows = [network_row(cohort, grids, activation, unit) for activation, unit in units.items()]
    report("predictors", [*rows, svm_row(cohort, grids)])


if __name__ == "__main__":
    main()
