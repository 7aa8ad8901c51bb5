"""Scenes to explain: of fitted models, and of models written down by hand."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.gaps import Gaps
from plurisk.core.explain.catalogue import MethodSpec, summarise
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.results import ModelExplanation
from plurisk.core.families.catalogue import FamilySpec
from plurisk.core.families.training import train
from plurisk.core.limits import Limits
from plurisk.core.models.links import Identity
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.base import Predictor
from plurisk.core.models.readiness import made_ready
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_as_sent, study_of, table_of

_METHOD, _FAMILY = TypeAdapter(MethodSpec), TypeAdapter(FamilySpec)


def settled(scene, type, **settings):
    return _METHOD.validate_python({"type": type} | settings).settle(scene, Limits())


def explain(scene, type, **settings):
    """The whole explanation, with each part stored and read back as a job does."""
    method = settled(scene, type, **settings)
    parts = [method.explain(scene, model_id).model_dump_json() for model_id in scene.models]
    return summarise(method, [ModelExplanation.model_validate_json(part) for part in parts], context=scene)


def by_name(entry):
    return {feature.name: feature for feature in entry.features}


def importances(entry):
    return {feature.name: feature.importance.value for feature in entry.features}


def fit(frame, outcome, family, **question):
    settings = {"family": family} if isinstance(family, str) else family
    return train(study_of(frame, outcome, **question), _FAMILY.validate_python(settings), 0, "cpu")


def scene_of(frame, seed=0, **trained):
    models = {name: own.model for name, own in trained.items()}
    return ExplanationContext(models, table_of(frame), lambda name: trained[name].validation, seed)


@cache
def clinic_model(family, kind="binary", **settings):
    return fit(clinic(), OUTCOMES[kind], {"family": family} | settings, features=FEATURES, folds=2)


@dataclass(frozen=True)
class Formula(Predictor):
    """Any function of the feature matrix, answered by brute force."""

    function: object

    def scores(self, inputs):
        return self.function(*inputs.T)[:, None] + 0.0

    def varied_scores(self, inputs, changes):
        for change in changes:
            changed = np.repeat(inputs[None], len(change.values), axis=0)
            changed[:, :, change.columns] = change.values
            yield np.stack([self.scores(variant) for variant in changed])


def formula_scene(columns, y=None, seed=0, **functions):
    """Models of a number, each a function of the columns in order, on a cohort that none has seen."""
    frame = pd.DataFrame(columns)
    names = list(frame)
    frame["y"] = np.arange(len(frame)) if y is None else y
    study = study_as_sent(frame, {"type": "continuous", "column": "y"}, features=names)
    encoder, features = Encoder.passing(study.cohort), study.cohort.features
    models = {
        name: Model(
            "formula",
            study.question,
            features,
            (),
            study.conventions,
            Pipeline(encoder, Formula(f), Identity()),
        )
        for name, f in functions.items()
    }
    # A formula reads its gaps as it is written.
    gaps = Gaps.of(study.cohort, np.ones(len(names), dtype=bool))
    models = {name: made_ready(model, study, gaps) for name, model in models.items()}
    return ExplanationContext(models, table_of(frame), None, seed)
