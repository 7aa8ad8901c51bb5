"""What the families that torch trains have in common."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field, JsonValue

from plurisk.core.families.base import Choice, Fit, Range, SearchSpace, contained
from plurisk.core.families.inner_folds import held_out_fifths
from plurisk.core.families.response import Response, weighted_sum_pipeline
from plurisk.core.families.shortlist import Shortlisting
from plurisk.core.matrix import Cohort
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Bools, Device, Floats, Notice

if TYPE_CHECKING:
    from plurisk.core.families.networks.torch_networks import Layers
    from plurisk.core.families.networks.torch_training import Loss, Place

_MOST_EPOCHS = 1_000
_HELD_OUT_ROWS = 2_000
_UNCHECKED_EPOCHS = 50
_NO_EARLY_STOPPING = Notice(
    code="no_early_stopping",
    message=f"Too few patients have the outcome to hold some out, so it ran {_UNCHECKED_EPOCHS} epochs.",
)
# The default decay is a fixed prior on the weights, so it matters less as the rows grow. A number's noise
# is only a part of the variance that it is standardised by, which calls for less.
_PRECISION, _NUMERIC_PRECISION = 20, 4


class GradientTrained(Shortlisting):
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

    @abstractmethod
    def _module(self, inputs: int, start: Floats, seed: int) -> "Layers": ...

    def _start(self, cohort: Cohort, response: Response) -> Floats:
        return response.null_scores

    def _loss(self, cohort: Cohort, response: Response, rows: Bools, place: "Place") -> "Loss":
        from plurisk.core.families.networks.torch_training import response_loss

        return response_loss(response.take(rows), False, place)

    def _link(self, cohort: Cohort, response: Response, scores: Floats) -> Link:
        return response.link

    def _response(self, cohort: Cohort) -> Response:
        return Response.of(cohort.target)

    def _can_hold_out(self, response: Response, rows: Bools) -> bool:
        return response.take(rows).has_every_class and response.take(~rows).has_every_class

    def _stopping_folds(self, cohort: Cohort, response: Response, seed: int) -> list[Bools]:
        """One fifth of a small cohort stops training at random, so more fifths take turns."""
        return held_out_fifths(cohort, lambda rows: self._can_hold_out(response, rows), seed, _HELD_OUT_ROWS)

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        from plurisk.core.families.networks.torch_training import scores_of

        cohort = self.shortlisted(cohort)
        encoder, response = self.encoder(cohort, seed), self._response(cohort)
        inputs = encoder.encode(cohort.matrix)
        module, chosen, warnings = self._train(cohort, response, inputs, seed, device)
        link = self._link(cohort, response, scores_of(module, inputs))

        def predict(matrix: Floats) -> Floats:
            return link(scores_of(module, encoder.encode(matrix)) * response.unit + response.shift)

        def export() -> Pipeline:
            network = module.export()
            weights = (*network.weights[:-1], network.weights[-1] * response.unit)
            biases = (*network.biases[:-1], network.biases[-1] * response.unit + response.shift)
            return weighted_sum_pipeline(encoder, replace(network, weights=weights, biases=biases), link)

        return Fit(predict, export, chosen=chosen, warnings=warnings)

    def _train(
        self, cohort: Cohort, response: Response, inputs: Floats, seed: int, device: Device
    ) -> tuple["Layers", dict[str, JsonValue], list[Notice]]:
        from plurisk.core.families.networks.torch_training import (
            Objective,
            best_epoch,
            converge,
            descend,
            placed,
        )

        size = float(cohort.target.counts.sum())
        usual = (_PRECISION if response.is_risk else _NUMERIC_PRECISION) / size
        decay = float(f"{usual:.4g}") if self.weight_decay is None else self.weight_decay
        epochs, warnings, start = self.epochs, [], self._start(cohort, response)
        with placed(device, double=self._is_linear) as place:

            def fresh() -> "Layers":
                return self._module(inputs.shape[1], start, seed).to(place.device, place.dtype)

            def objective(rows: Bools, decay: float) -> Objective:
                # It divides the loss by the rows, and the decay goes with a mean by their weights.
                loss = self._loss(cohort, response, rows, place)
                return Objective(place.numbers(inputs[rows]), loss, decay * (size / len(cohort)))

            if epochs is None and not self._is_linear:
                if folds := self._stopping_folds(cohort, response, seed):
                    runs = [(fresh(), objective(~rows, decay)) for rows in folds]
                    held_out = [(run[0], objective(rows, 0)) for run, rows in zip(runs, folds, strict=True)]
                    epochs = best_epoch(descend(runs, self.learning_rate, _MOST_EPOCHS), held_out)
                else:
                    epochs, warnings = _UNCHECKED_EPOCHS, [_NO_EARLY_STOPPING]
            module, whole = fresh(), objective(np.ones(len(cohort), dtype=bool), decay)
            if epochs is None:
                converge(module, whole)
            else:
                epochs = max(descend([(module, whole)], self.learning_rate, epochs))
            return module.cpu().double(), {"weight_decay": decay, "epochs": epochs}, warnings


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

    def _module(self, inputs: int, start: Floats, seed: int) -> "Layers":
        from plurisk.core.families.networks.torch_networks import Perceptron

        sizes = [inputs, *[self.width] * self.hidden_layers, len(start)]
        return Perceptron(sizes, start, seed, self.activation, self.leak)
