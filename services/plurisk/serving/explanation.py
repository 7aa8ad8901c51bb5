"""Why one patient gets their prediction, worked out at once. Nothing of the patient is kept."""

from typing import cast

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError, LimitError
from plurisk.core.explain.base import Method
from plurisk.core.explain.catalogue import summarise
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.explain.results import ModelContributions
from plurisk.core.limits import Limits
from plurisk.core.models.imported_parts import refuse_points
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.kernel import Kernel
from plurisk.core.models.predictors.network import Network
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.tables.table import Table
from plurisk.schemas.models import FittedModel
from plurisk.schemas.predictions import PatientRequest, Withheld
from plurisk.serving.forecaster import withheld_for
from plurisk.serving.predictions import predict_rows
from plurisk.serving.records import replayed_rows
from plurisk.serving.targets import Served
from plurisk.store.loader import Loader

_REFERENCE_ROWS = 1000
# Someone is waiting, so sampling stops sooner than in a job. The intervals say how near it came.
_ORDERS, _BACKGROUND = 16, (8, 100)
_SECONDS = 1.2
_WHAT_IFS, _UNKNOWNS, _POINTS = 6, 2, 41


def explain_patient(
    loader: Loader, target: Served, request: PatientRequest, limits: Limits
) -> tuple[Explained, Explained] | Withheld | None:
    """By SHAP, and what other values of the largest contributions would give. None without signal."""
    model, body = target.model, loader.body(target.model_id, FittedModel)
    refuse_points(model.pipeline, "An explanation")
    rows = request.rows
    if request.records is not None:
        if len(found := replayed_rows(loader, target, request, limits)) > 1:
            detail = (
                f"An explanation is of one moment, and these records give {len(found):,}. Send one "
                "patient's, with as_of."
            )
            raise InputError(detail, "/records")
        if found[0].row is None:
            return withheld_for(found[0].notices)
        rows = [found[0].row]
    (prediction,) = predict_rows(target, rows, limits, force=request.force)
    if prediction.withheld:
        return prediction.withheld
    if target.refusal and target.refusal.code == "no_signal":
        return None
    context = ExplanationContext({body.id: model}, reference_rows(loader, body), None, seed=0)

    def explained(method: Method) -> Explained:
        settled = method.settle(context, limits)
        return summarise(settled, [settled.explain(context, body.id)])

    asked = {"rows": rows, "class": request.class_, "force": True}
    shap = explained(Shap.model_validate(asked | {"orders": _ORDERS, "background": _background(model)}))
    entry = cast(ModelContributions, shap.models[0])
    largest = sorted(entry.rows[0].contributions, key=lambda term: -abs(term.contribution.value or 0))
    # A gap contributes nothing, but its curve shows what measuring it would give.
    names = [one.feature for one in prediction.if_known[:_UNKNOWNS]] + [term.feature for term in largest]
    varied = {"features": [*dict.fromkeys(names)][:_WHAT_IFS], "points": _POINTS}
    return shap, explained(CeterisParibus.model_validate(asked | varied))


def _background(model: Model) -> int:
    """As many rows as can be walked in the time."""
    fewest, most = _BACKGROUND
    each = _ORDERS * sum(_walk_seconds(one, len(model.features)) for one in model.pipeline.pipelines)
    if fewest * each > 2 * _SECONDS:
        raise LimitError(
            "This model is too large to explain while you wait. Start a job: POST /v1/explanations, with "
            "the method shap and this patient in its rows."
        )
    return int(np.clip(_SECONDS / each, fewest, most))


def _walk_seconds(pipeline: Pipeline, features: int) -> float:
    """Going by its size and not by a clock, so that a patient always gets the same explanation."""
    match predictor := pipeline.predictor:
        case Trees():
            fixed, step = 30 * len(predictor.roots), 0
        case Kernel():
            fixed, step = 0, 5 * len(predictor.vectors)
        case Network():
            fixed, step = 0, sum(10 * one.shape[1] for one in predictor.weights)
            step += sum(one.size for one in predictor.weights[1:]) // 8
        case _:
            fixed, step = 0, 0
    if (reduction := pipeline.encoder.reduction) is not None:
        step += fixed + sum(one.size for one in vars(reduction).values() if isinstance(one, np.ndarray)) // 8
        step += 10 * features
    return 1e-9 * (fixed + features * (step + 40))


def reference_rows(loader: Loader, body: FittedModel, typical: bool = False) -> Table:
    """A sample of the model's own rows, so that the cohort's size costs time only once.

    If `typical`, it stands for their population without any weights.
    """

    def build() -> tuple[Table, int]:
        table = loader.table(body.dataset_id)
        own = ExplanationContext({body.id: loader.model(body.id)}, table, loader.validation, seed=0)
        rows = own.rows[(own.typical if typical else own.sample)(_REFERENCE_ROWS)]
        columns = [table.find(name) for name in dict.fromkeys([*own.names, *body.outcome.columns])]
        cells = pa.table({column.name: table.cells(column.name).take(rows) for column in columns})
        return Table(columns, len(rows), table.conventions, cells), cells.nbytes

    return loader.cached(body.id, ("reference rows", typical), build)
