"""Why one patient gets their prediction, worked out at once. Nothing of the patient is kept."""

from typing import cast

import pyarrow as pa

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.explain.base import Method
from plurisk.core.explain.catalogue import summarise
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.explain.results import ModelContributions
from plurisk.core.limits import Limits
from plurisk.core.models.imported_parts import refuse_points
from plurisk.core.tables.table import Table
from plurisk.findings.assembly import scores_of
from plurisk.findings.signal import NO_SIGNAL, has_signal
from plurisk.schemas.models import FittedModel
from plurisk.schemas.predictions import PatientRequest
from plurisk.serving.targets import Served
from plurisk.store.loader import Loader

_REFERENCE_ROWS = 1000
# Someone is waiting, so sampling stops sooner than in a job. The intervals say how near it came.
_ORDERS = 16
_WHAT_IFS, _POINTS = 6, 41


def explain_patient(
    loader: Loader, target: Served, request: PatientRequest, limits: Limits
) -> tuple[Explained, Explained] | None:
    """By SHAP, and what other values of the largest contributions would give. None without signal."""
    model, body = target.model, loader.body(target.model_id, FittedModel)
    refuse_points(model.pipeline, "An explanation")
    read_rows(request.rows, model.features, model.conventions)
    voided = any(one.code == NO_SIGNAL.code for one in target.forecaster.caveats)
    if voided or not (target.set_id or has_signal(scores_of([body])[0])):
        return None
    context = ExplanationContext({body.id: model}, _reference(loader, body), None, seed=0)

    def explained(method: Method) -> Explained:
        settled = method.settle(context, limits)
        return summarise(settled, [settled.explain(context, body.id)])

    asked = {"rows": request.rows, "class": request.class_}
    shap = explained(Shap.model_validate(asked | {"orders": _ORDERS}))
    entry = cast(ModelContributions, shap.models[0])
    largest = sorted(entry.rows[0].contributions, key=lambda term: -abs(term.contribution.value or 0))
    varied = {"features": [term.feature for term in largest[:_WHAT_IFS]], "points": _POINTS}
    return shap, explained(CeterisParibus.model_validate(asked | varied))


def _reference(loader: Loader, body: FittedModel) -> Table:
    """A sample of the model's own rows, so that the cohort's size costs time only once."""

    def build() -> tuple[Table, int]:
        table = loader.table(body.dataset_id)
        own = ExplanationContext({body.id: loader.model(body.id)}, table, loader.validation, seed=0)
        rows = own.rows[own.sample(_REFERENCE_ROWS)]
        columns = [table.find(name) for name in dict.fromkeys([*own.names, *body.outcome.columns])]
        cells = pa.table({column.name: table.cells(column.name).take(rows) for column in columns})
        return Table(columns, len(rows), table.conventions, cells), cells.nbytes

    return loader.cached(body.id, "reference rows", build)
