"""A fitted model as it is stored. Using one needs neither torch nor XGBoost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from plurisk.core.archive import stored
from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.table import Conventions
from plurisk.core.pipeline import Pipeline
from plurisk.core.values import Floats, Ints


@stored("model")
@dataclass(frozen=True)
class Model:
    """The pipeline fitted to all rows. `question` has its defaults filled in."""

    family: str
    question: Question
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    conventions: Conventions
    pipeline: Pipeline

    def over(self, features: Sequence[Feature]) -> Self:
        """The same model, reading a matrix of these features, which include its own by name."""
        return replace(self, features=tuple(features), pipeline=widen(self.pipeline, self.features, features))


@stored("cross_validation")
@dataclass(frozen=True)
class CrossValidation:
    """What is needed to judge a model on rows that it hasn't seen.

    Row `rows[i]` of the dataset is in fold `fold[i]`. The pipeline of that fold was fitted without it, and
    gave it `predictions[i]`.
    """

    rows: Ints
    fold: Ints
    pipelines: tuple[Pipeline, ...]
    predictions: Floats


def widen(pipeline: Pipeline, own: Sequence[Feature], wider: Sequence[Feature]) -> Pipeline:
    if tuple(own) == tuple(wider):
        return pipeline
    return replace(pipeline, encoder=pipeline.encoder.over(own, wider))
