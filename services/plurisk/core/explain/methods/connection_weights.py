"""Importances read from a network's weights, on standardised inputs: Garson's (1991) and Olden's (2004)."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import reduce
from typing import ClassVar, Literal, Self

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.explain.base import Method, part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import is_ordered
from plurisk.core.explain.results import Importance, ModelExplanation, ModelImportances, Scale, direction_of
from plurisk.core.limits import Limits
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.network import Network
from plurisk.core.values import Estimate, Floats

# Projection pursuit is stored as a network too, but its units are curves of any shape and sign.
_NETWORKS = ("neural_network", "neural_cox")


class _WeightMethod(Method):
    scale: ClassVar[Scale]

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        for model_id, model in context.models.items():
            self._layers(model_id, model)
        return super().settle(context, limits)

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        *hidden, last = self._layers(model_id, context.models[model_id])
        if self.class_ is not None:
            # Adding the same to every class's score changes no probability.
            last = last - last.mean(axis=1, keepdims=True)
        layers = [*hidden, last[:, [self.output(context)]]]
        effects = _feature_effects(context, model_id, reduce(np.matmul, layers)[:, 0])
        importances = self._importances(context, model_id, layers, effects)
        features = [
            Importance(
                name=feature.name,
                importance=Estimate.of(importance),
                direction=direction_of(effect if is_ordered(feature) else np.nan),
            )
            for feature, importance, effect in zip(context.features, importances, effects, strict=True)
        ]
        return part_of(context, ModelImportances(model_id=model_id, features=features), scale=self.scale)

    @abstractmethod
    def _importances(
        self, context: ExplanationContext, model_id: str, layers: Sequence[Floats], effects: Floats
    ) -> Floats: ...

    def _layers(self, model_id: str, model: Model) -> tuple[Floats, ...]:
        pipeline, *others = model.pipeline.pipelines
        network = pipeline.predictor
        if others or model.family not in _NETWORKS or not isinstance(network, Network):
            raise InputError(
                f"{self.type.title()}'s method needs a neural network, and {model_id} is of the family "
                f"'{model.family}'. Use permutation, which works for every family.",
                "/method/type",
            )
        return first_layer(pipeline), *network.weights[1:]


class Garson(_WeightMethod):
    """Each feature's share of a network's absolute weights."""

    scale: ClassVar[Scale] = "share"

    type: Literal["garson"] = "garson"

    def _importances(
        self, context: ExplanationContext, model_id: str, layers: Sequence[Floats], effects: Floats
    ) -> Floats:
        """S_l = Σ_j |v_j| |w_lj| / Σ_i |w_ij|: each unit hands its share down by its weights."""
        sizes = [np.abs(layer) for layer in layers]
        shares = reduce(
            np.matmul, [size / np.maximum(size.sum(axis=0), np.finfo(float).tiny) for size in sizes]
        )
        totals = np.bincount(
            context.pipeline(model_id).pipelines[0].encoder.source, shares[:, 0], len(context.features)
        )
        return totals / (totals.sum() or np.nan)


class Olden(_WeightMethod):
    """The signed sum, over all paths through a network, of the product of the weights."""

    scale: ClassVar[Scale] = "weight"

    type: Literal["olden"] = "olden"

    def _importances(
        self, context: ExplanationContext, model_id: str, layers: Sequence[Floats], effects: Floats
    ) -> Floats:
        return effects


def _feature_effects(context: ExplanationContext, model_id: str, products: Floats) -> Floats:
    """From Olden's product for each encoded column to one for each feature.

    Dummies' products depend on which level is the reference, so their sum means nothing. A category gets the
    standard deviation over patients of their weighted sum, which for one standardised column is |product|.
    """
    encoder = context.pipeline(model_id).pipelines[0].encoder
    effects = np.bincount(encoder.source, products, len(context.features)).astype(np.float64)
    for j, feature in enumerate(context.features):
        if not is_ordered(feature):
            values, position = np.unique(context.matrix[:, j], return_inverse=True)
            change = encoder.change(j, values[None])
            sums = change.values[0] @ products[change.columns]
            effects[j] = np.sqrt(np.cov(sums, aweights=np.bincount(position, context.weights), ddof=0))
    return effects


def first_layer(pipeline: Pipeline) -> Floats:
    """The weights (encoded columns, hidden units) from the standardised columns into the first layer."""
    if not isinstance(pipeline.predictor, Network):
        raise InputError("This method reads the weights of a network, and the model is none.", "/method/type")
    # A linear reduction is part of the first layer already, so only Isomap is left in an encoder.
    if pipeline.encoder.reduction is not None:
        raise InputError(
            "Behind Isomap, a network's weights belong to no column. Use permutation instead.", "/method/type"
        )
    return pipeline.predictor.weights[0]
