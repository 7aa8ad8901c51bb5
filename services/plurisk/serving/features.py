"""What a row to predict must hold."""

import numpy as np

from plurisk.core.cohort.titles import Phrases
from plurisk.core.models.imported_parts import GivenScore
from plurisk.core.models.model import Model
from plurisk.core.values import finite
from plurisk.schemas.models import ModelSummary
from plurisk.schemas.predictions import ModelFeature, ModelFeatures
from plurisk.store.loader import Loader


def features_of(loader: Loader, model_id: str) -> ModelFeatures:
    model = loader.model(model_id)
    ranges = loader.cached(model_id, "ranges", lambda: (_ranges(loader, model_id), 100 * len(model.features)))
    units = dict.fromkeys(_percentages(model), "%") | model.conventions.units | model.question.units
    features = [
        ModelFeature(
            name=feature.name,
            title=model.question.titles.get(feature.name),
            unit=units.get(feature.name),
            levels=None if feature.levels is None else list(feature.levels),
            low=low,
            high=high,
            leading=feature.name in model.leading,
        )
        for feature, (low, high) in zip(model.features, ranges, strict=True)
    ]
    return ModelFeatures(predicts=Phrases.of(model.question).title, features=features)


def _ranges(loader: Loader, model_id: str) -> list[tuple[float | None, float | None]]:
    """A model from elsewhere doesn't say what it saw, so it goes by the cohort that checked it."""
    model = loader.model(model_id)
    ranges = {one.name: (one.low, one.high) for one in model.features}
    if unseen := [one.name for one in model.features if one.levels is None and one.low is None]:
        table = model.question.correcting(loader.table(loader.body(model_id, ModelSummary).dataset_id))
        for column in (table.find(name) for name in unseen if table.has(name)):
            if column.type == "numeric" and column.name in ranges:
                values = table.numbers(column.name)
                ranges[column.name] = finite(np.fmin.reduce(values)), finite(np.fmax.reduce(values))
    return [*ranges.values()]


def _percentages(model: Model) -> list[str]:
    encoders = [one.encoder for one in model.pipeline.pipelines]
    return [
        model.features[encoder.source[columns[0]]].name
        for encoder in encoders
        for basis, columns, _ in encoder.formulas
        if isinstance(basis, GivenScore) and basis.most == 100
    ]
