"""A model as another hospital may have it. What would tell of one patient is stripped, or else refused."""

import io
import math
import zipfile
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.outcome.kinds import without_horizons
from plurisk.core.cohort.question import Question
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.encoding.isomap import Isomap
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Feature
from plurisk.core.models import archive
from plurisk.core.models.average import Average
from plurisk.core.models.compound_incidence import StratifiedIncidence, Subdistribution
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.imported_parts import AtHorizon
from plurisk.core.models.incidence import CumulativeIncidence, SurvivalLink
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.kernel import Kernel
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.models.sharing.form import SharedModel
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.records.for_models import recipe_for
from plurisk.core.tables.table import Conventions
from plurisk.core.values import Floats, Ints

_REFUSED = "This model can't be archived, since "
_FEWEST_FOR_GAPS, _PATIENTS_FOR_A_COLUMN = 100, 5


def write_shared(model: Model, training: tuple[Floats, Ints] | None, made_from: Sequence[str]) -> bytes:
    """`training` holds the matrix that the model was fitted to and its rows' patients, if that was here."""
    function, names = _stripped(model.pipeline), {feature.name for feature in model.features}
    if training:
        _refuse_lone_patients(model, *training)
    question = model.question
    shared = Model(
        model.family,
        Question(
            outcome=without_horizons(question.outcome),
            titles={},
            units={k: v for k, v in question.units.items() if k in names},
        ),
        tuple(map(_with_rough_range, model.features)),
        model.classes,
        _of_features(model.conventions, names),
        function,
        # Refits to resampled cohorts differ by which patients they saw.
        model.uncertainty if isinstance(model.uncertainty, ScoreUncertainty) else None,
        gaps=_if_of_many(model.gaps),
    )
    unfollowed = model.scope.unfollowed if model.scope else Groups.none()
    data = _compressed(archive.dump(SharedModel(shared, tuple(made_from), unfollowed)))
    try:
        read_shared(data)
    except InputError as error:
        raise InputError(f"{_REFUSED}no service would import it. {error.detail}") from None
    return data


def _if_of_many(gaps: Gaps | None) -> Gaps | None:
    """A covariance of about as many columns as patients would give their rows back."""
    fewest = _FEWEST_FOR_GAPS + _PATIENTS_FOR_A_COLUMN * len(gaps.copula.mean) if gaps else 0
    return gaps if gaps and gaps.patients >= fewest else None


def _stripped(function: PredictionFunction) -> PredictionFunction:
    if isinstance(function, Average):
        return Average(tuple(map(_stripped, function.members)))
    if isinstance(function, Recalibrated):
        return replace(function, parent=_stripped(function.parent))
    if not isinstance(function, Pipeline):
        return function
    if isinstance(function.predictor, Kernel):
        raise InputError(f"{_REFUSED}an SVM's support vectors are patients' rows.")
    if isinstance(function.encoder.reduction, Isomap):
        raise InputError(f"{_REFUSED}Isomap stores patients' rows.")
    link = function.link
    return replace(function, link=_at_horizon(link)) if isinstance(link, SurvivalLink) else function


def _at_horizon(link: SurvivalLink) -> AtHorizon:
    """A baseline jumps at each patient's event, and each jump's size gives away the score of who left."""
    assert isinstance(link, CumulativeIncidence | StratifiedIncidence | Subdistribution)
    parts = [link] if isinstance(link, CumulativeIncidence) else link.parts
    parts = parts[:1] if isinstance(link, Subdistribution) else parts
    totals = np.array([part.hazards[part.times <= link.horizon].sum(axis=0) for part in parts])
    if totals[:, 1:].any():
        raise InputError(
            f"{_REFUSED}with competing events a Cox model's risk needs its baseline at every patient's "
            "event. The family fine_gray doesn't, nor do those that predict at the horizon alone."
        )
    return AtHorizon(totals[:, 0].copy())


def _refuse_lone_patients(model: Model, matrix: Floats, patients: Ints) -> None:
    """What a model learned of a level or a leaf that holds one patient, it learned of that patient."""
    lone = [
        feature.name
        for feature, codes in zip(model.features, matrix.T, strict=True)
        if feature.levels and any(_alone(patients[codes == k]) for k in range(len(feature.levels)))
    ]
    if lone:
        raise InputError(
            f"{_REFUSED}a level of {quoted(lone)} belongs to one patient alone. Group the rare levels, or "
            "exclude the column, and fit again."
        )
    for one in model.pipeline.pipelines:
        if isinstance(one.predictor, Trees) and _has_lone_leaf(
            one.predictor, one.encoder.encode(matrix), patients
        ):
            raise InputError(
                f"{_REFUSED}a leaf of its trees holds one patient alone, and so tells of that patient's "
                "outcome. Fit it with larger leaves: XGBoost's min_child_weight, or a forest's leaf size."
            )


def _alone(patients: Ints) -> bool:
    return len(patients) > 0 and patients.min() == patients.max()


def _has_lone_leaf(trees: Trees, inputs: Floats, patients: Ints) -> bool:
    lowest, highest = np.full(len(trees.column), np.iinfo(np.int64).max), np.full(len(trees.column), -1)
    for at in trees.leaves(inputs):
        np.minimum.at(lowest, at, patients)
        np.maximum.at(highest, at, patients)
    return bool((lowest == highest).any())


def _with_rough_range(feature: Feature) -> Feature:
    """The lowest and the highest value are two patients' own, so they are rounded outwards."""
    missing = None if feature.missing is None else min(feature.missing, 1)
    if feature.low is None or feature.high is None or feature.low == feature.high:
        return replace(feature, low=None, high=None, missing=missing)
    step = 10.0 ** math.floor(math.log10(feature.high - feature.low))
    low, high = math.floor(feature.low / step) * step, math.ceil(feature.high / step) * step
    return replace(feature, low=min(low, feature.low), high=max(high, feature.high), missing=missing)


def _of_features(conventions: Conventions, names: set[str]) -> Conventions:
    """Another column's labels may be patients' names."""
    by_column = {
        field: {name: own for name, own in getattr(conventions, field).items() if name in names}
        for field in ("units", "labels", "missing_codes", "conversions", "inapplicable")
    }
    recipe = recipe_for(conventions, names)
    text = recipe and recipe.model_dump_json(exclude_defaults=True)
    return Conventions(
        missing=conventions.missing, recipe=text, population=conventions.population, **by_column
    )


def _compressed(data: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as plain, zipfile.ZipFile(buffer, "w") as packed:
        for name in plain.namelist():
            packed.writestr(zipfile.ZipInfo(name), plain.read(name), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
