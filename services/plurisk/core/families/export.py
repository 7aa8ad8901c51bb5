"""From fitted weights to a pipeline."""

from dataclasses import replace
from typing import Any

from plurisk.core.cohort.encoding import Encoder
from plurisk.core.cohort.projection import Projection
from plurisk.core.families.base import Fit
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.linear import Linear
from plurisk.core.models.predictors.weighted_sum import WeightedSum


def weighted_sum_pipeline(encoder: Encoder, predictor: WeightedSum, link: Link) -> Pipeline:
    """A linear reduction becomes part of the first weights, so explanations keep their fast path."""
    if isinstance(reduction := encoder.reduction, Projection):
        weights, bias = predictor.first
        predictor = predictor.with_first(reduction.axes @ weights, reduction.offset @ weights + bias)
        encoder = replace(encoder, reduction=None)
    return Pipeline(encoder, predictor, link)


def linear_fit(encoder: Encoder, predictor: Linear, link: Link, **more: Any) -> Fit:
    """`more` are the other fields of `Fit`."""
    unfolded = Pipeline(encoder, predictor, link)
    return Fit(unfolded.predict, lambda: weighted_sum_pipeline(encoder, predictor, link), **more)
