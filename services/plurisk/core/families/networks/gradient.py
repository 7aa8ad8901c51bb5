"""What the families that gradient descent trains have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import FitError
from plurisk.core.families.base import Batched, Choice, Fit, Range, SearchSpace, Task, contained
from plurisk.core.families.inner_folds import held_out_fifths
from plurisk.core.families.networks.descent import Problem, best_epochs, converge, descend
from plurisk.core.families.networks.layers import Layers, Perceptron
from plurisk.core.families.networks.losses import Loss, RowLoss
from plurisk.core.families.networks.places import Place, placed
from plurisk.core.families.response import Response, weighted_sum_pipeline
from plurisk.core.families.shortlist import Shortlisting
from plurisk.core.matrix import Cohort
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.activations import Activation, Exponential, Leaky, Logistic
from plurisk.core.values import Bools, Device, Floats, Notice

_HELD_OUT_ROWS = 2_000
# Cohorts wait for a batch until they hold at least so many cells between them.
_LEAST_CELLS = 2**20
_UNCHECKED_EPOCHS = 50
_NO_EARLY_STOPPING = Notice(
    code="no_early_stopping",
    message=f"Too few patients have the outcome to hold some out, so it ran {_UNCHECKED_EPOCHS} epochs.",
)
# The default decay is a fixed prior on the weights, so it matters less as the rows grow. A number's noise
# is only a part of the variance that it is standardised by, which calls for less.
_PRECISION, _NUMERIC_PRECISION = 20, 4
_NOT_FINITE = (
    "The network's loss is no longer finite. Lower learning_rate, raise weight_decay, or look for extreme "
    "values."
)
_ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": Logistic(centred=False),
    "tanh": Logistic(centred=True),
    "elu": Exponential(alpha=1.0, scale=1.0),
    "selu": Exponential(alpha=1.6732632423543772, scale=1.0507009873554805),
    "identity": Leaky(1.0),
}


@dataclass
class _Training:
    """A fit under way. `stopping` finds the epochs of `whole`, which `converges` instead if it is linear."""

    whole: Problem
    stopping: Problem | None
    converges: bool
    finish: Callable[[list[Floats], int | None], Fit]


class GradientTrained(Shortlisting, Batched):
    """Trained with patients held out to learn when to stop, then on all of them for that long."""

    accelerated: ClassVar[bool] = True

    weight_decay: float | None = Field(
        None,
        ge=0,
        le=100,
        description="Adds this |w|² / 2 to the mean loss. By default it falls as 1 / rows.",
    )
    learning_rate: float = Field(0.01, ge=1e-6, le=10)
    epochs: int | None = Field(None, ge=1, le=100_000, description="By default, found by early stopping.")

    @property
    def _is_linear(self) -> bool:
        return False

    @property
    @abstractmethod
    def _layers(self) -> Layers: ...

    def _arranged(self, cohort: Cohort) -> Cohort:
        return cohort

    def _start(self, cohort: Cohort, response: Response) -> Floats:
        return response.null_scores

    def _loss(self, cohort: Cohort, response: Response, runs: Bools) -> Loss:
        return RowLoss.of(response, runs)

    def _link(self, cohort: Cohort, response: Response, scores: Callable[[Floats], Floats]) -> Link:
        return response.link

    def _response(self, cohort: Cohort) -> Response:
        return Response.of(cohort.target)

    def _can_hold_out(self, response: Response, rows: Bools) -> bool:
        return response.take(rows).has_every_class and response.take(~rows).has_every_class

    def _stopping_folds(self, cohort: Cohort, response: Response, seed: int) -> list[Bools]:
        """One fifth of a small cohort stops training at random, so more fifths take turns."""
        return held_out_fifths(cohort, lambda rows: self._can_hold_out(response, rows), seed, _HELD_OUT_ROWS)

    @staticmethod
    def fit_together(tasks: Iterable[Task["GradientTrained"]], device: Device) -> Iterator[Fit | FitError]:
        with placed(device) as place:
            waiting: list[Task[GradientTrained]] = []
            # A cohort is held a few times over while it waits: as it is, encoded, and without repeats.
            cells, enough = 0, max(place.batch_cells // 4, _LEAST_CELLS)
            for task in tasks:
                waiting.append(task)
                if (cells := cells + task.cohort.matrix.size) >= enough:
                    yield from _trained(waiting, place)
                    waiting, cells = [], 0
            yield from _trained(waiting, place)

    def _training(self, cohort: Cohort, seed: int) -> _Training:
        cohort = self.shortlisted(self._arranged(cohort))
        encoder, response, layers = self.encoder(cohort, seed), self._response(cohort), self._layers
        inputs, size = encoder.encode(cohort.matrix), float(cohort.target.counts.sum())
        usual = (_PRECISION if response.is_risk else _NUMERIC_PRECISION) / size
        decay = float(f"{usual:.4g}") if self.weight_decay is None else self.weight_decay
        start = layers.start(inputs.shape[1], self._start(cohort, response), seed)

        def problem(runs: Bools) -> Problem:
            loss, rows = self._loss(cohort, response, runs).merged(inputs)
            # A loss is divided by the rows, and the decay goes with a mean by their weights.
            return Problem(layers, start, rows, loss, decay * (size / len(cohort)), self.learning_rate)

        stopping, warnings = None, []
        if self.epochs is None and not self._is_linear:
            if len(folds := np.array(self._stopping_folds(cohort, response, seed))):
                stopping = replace(problem(~folds), runs=len(folds), held_out=problem(folds).loss)
            else:
                warnings = [_NO_EARLY_STOPPING]

        def finish(parameters: list[Floats], epochs: int | None) -> Fit:
            trained = _Trained(encoder, layers, parameters, response.shift, response.unit)
            link = self._link(cohort, response, trained.scores)
            return Fit(
                lambda matrix: link(trained.scores(matrix)),
                lambda: trained.pipeline(link),
                chosen={"weight_decay": decay, "epochs": epochs},
                warnings=warnings,
            )

        whole = replace(
            problem(np.ones((1, len(cohort)), dtype=bool)), epochs=self.epochs or _UNCHECKED_EPOCHS
        )
        return _Training(whole, stopping, self.epochs is None and self._is_linear, finish)


@dataclass(frozen=True)
class _Trained:
    encoder: Encoder
    layers: Layers
    parameters: list[Floats]
    shift: float
    unit: float

    def scores(self, matrix: Floats) -> Floats:
        parameters, inputs = [one[None, None] for one in self.parameters], self.encoder.encode(matrix).T[None]
        scores, _ = self.layers.forward(Place(precision="float64"), parameters, inputs)
        return np.ascontiguousarray(scores[0, 0].T * self.unit + self.shift)

    def pipeline(self, link: Link) -> Pipeline:
        network = self.layers.export(self.parameters)
        weights = (*network.weights[:-1], network.weights[-1] * self.unit)
        biases = (*network.biases[:-1], network.biases[-1] * self.unit + self.shift)
        return weighted_sum_pipeline(self.encoder, replace(network, weights=weights, biases=biases), link)


@contained()
def _trained(tasks: list[Task[GradientTrained]], place: Place) -> list[Fit | FitError]:
    found: dict[int, Fit | FitError] = {}
    trainings: dict[int, _Training] = {}
    for k, (family, cohort, seed) in enumerate(tasks):
        try:
            trainings[k] = family._training(cohort, seed)
        except FitError as error:
            found[k] = error
    stopping = {k: one.stopping for k, one in trainings.items() if one.stopping}
    for k, epochs in zip(stopping, best_epochs(list(stopping.values()), place), strict=True):
        trainings[k].whole = replace(trainings[k].whole, epochs=epochs)
    stepped = {k: one.whole for k, one in trainings.items() if not one.converges}
    learned = dict(zip(stepped, descend(list(stepped.values()), place), strict=True))
    for k, one in trainings.items():
        parameters = learned.get(k) or converge(one.whole, place)
        try:
            if not all(np.isfinite(part).all() for part in parameters):
                raise FitError(_NOT_FINITE)
            found[k] = one.finish(parameters, None if one.converges else one.whole.epochs)
        except FitError as error:
            found[k] = error
    return [found[k] for k in range(len(tasks))]


class Layered(GradientTrained):
    """A network of equally wide hidden layers. If that makes a linear model, it is trained to convergence."""

    search_space: ClassVar[SearchSpace] = {
        "width": Range(low=4, high=256, log=True),
        "activation": Choice(values=["sigmoid", "tanh", "elu", "relu", "selu", "identity"]),
        "weight_decay": Range(low=1e-6, high=1e-1, log=True),
    }

    hidden_layers: int = Field(1, ge=0, le=8)
    width: int = Field(32, ge=1, le=2048, description="The units in each hidden layer.")
    activation: Literal["sigmoid", "tanh", "elu", "relu", "selu", "identity"] = "relu"
    leak: float = Field(0.01, ge=0, le=1, description="The slope of relu below zero.")

    @property
    def _is_linear(self) -> bool:
        return self.hidden_layers == 0 or self.activation == "identity"

    @property
    def _layers(self) -> Layers:
        activation = _ACTIVATIONS.get(self.activation) or Leaky(self.leak)
        return Perceptron((self.width,) * self.hidden_layers, activation)
