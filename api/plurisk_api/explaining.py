"""Why one patient gets their prediction, worked out at once. Nothing of the patient is kept."""

from typing import cast

import pyarrow as pa

from plurisk.core.cohort.labels import Phrases
from plurisk.core.cohort.matrix import read_rows
from plurisk.core.explain import Explained, ExplanationContext, Method, summarise
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.explain.results import ModelContributions
from plurisk.core.findings.cautions import likely_codes
from plurisk.core.findings.patients import patient_findings
from plurisk.core.findings.subjects import Quantity
from plurisk.core.models.imported_parts import refuse_points
from plurisk.core.tables.table import Table
from plurisk.reports.charts.theme import CONFIG
from plurisk.reports.document import figure_document
from plurisk.reports.roster import Roster
from plurisk.reports.sections.patients import contributions_figure, what_if_figure, with_sentences
from plurisk.schemas.models import FittedModel
from plurisk.schemas.patients import PatientExplanation, PatientRequest
from plurisk.store.loader import Loader
from plurisk_api.access import Access

_REFERENCE_ROWS = 1000
# Someone is waiting, so sampling stops sooner than in a job. The intervals say how near it came.
_ORDERS = 16
_WHAT_IFS, _POINTS = 6, 41


def explain_patient(
    access: Access, body: FittedModel, request: PatientRequest, signal: bool
) -> PatientExplanation:
    """Without `signal`, no factor is named."""
    model, roster = access.loader.model(body.id), Roster([body])
    refuse_points(model.pipeline, "An explanation")
    read_rows(request.rows, model.features, model.conventions)
    if not signal:
        return PatientExplanation(contributions=None, figures=[], theme=CONFIG)
    context = ExplanationContext({body.id: model}, _reference(access.loader, body), None, seed=0)

    def explained(method: Method) -> Explained:
        settled = method.settle(context, access.settings)
        return summarise(settled, [settled.explain(context, body.id)])

    asked = {"rows": request.rows, "class": request.class_}
    shap = explained(Shap.model_validate(asked | {"orders": _ORDERS}))
    entry = cast(ModelContributions, shap.models[0])
    largest = sorted(entry.rows[0].contributions, key=lambda term: -abs(term.contribution.value or 0))
    varied = {"features": [term.feature for term in largest[:_WHAT_IFS]], "points": _POINTS}
    what_if = explained(CeterisParibus.model_validate(asked | varied))

    quantity, codes = Quantity.labelled(Phrases.of(body), shap.method.class_), likely_codes(body.warnings)
    figures = [
        with_sentences(
            draw(one, roster, quantity),
            patient_findings(one, roster.names, quantity, roster.phrases, signal, codes),
        )
        for one, draw in ((shap, contributions_figure), (what_if, what_if_figure))
    ]
    return PatientExplanation(
        contributions=entry.rows[0], figures=list(map(figure_document, figures)), theme=CONFIG
    )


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
