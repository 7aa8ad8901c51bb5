"""Models' bodies, each saying whether a search chose it. The first release stored that with the set alone."""

from collections.abc import Sequence

from sqlalchemy import select

from plurisk.core.findings.names import model_names
from plurisk.core.rashomon.optimism import Selection
from plurisk.core.values import Estimate
from plurisk.schemas.kinds import RASHOMON_SET
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.store.loader import Loader
from plurisk.store.tables import DependencyRow, ResourceRow

_DEFAULT_TRIALS = 160
_UNKNOWN = Estimate(value=None)


def model_bodies(loader: Loader, model_ids: Sequence[str]) -> list[FittedModel]:
    bodies = {one: _with_selection(loader, loader.body(one, FittedModel)) for one in set(model_ids)}
    return [bodies[one] for one in model_ids]


def names_of_models(loader: Loader, model_ids: Sequence[str]) -> dict[str, str]:
    names = model_names([loader.body(one, ModelSummary).family for one in model_ids])
    return dict(zip(model_ids, names, strict=True))


def _with_selection(loader: Loader, body: FittedModel) -> FittedModel:
    request = body.provenance.request
    if body.selection or body.origin != "fitted" or "keep" not in request:
        return body
    query = (
        select(ResourceRow.id)
        .join(DependencyRow, DependencyRow.resource_id == ResourceRow.id)
        .where(DependencyRow.needs_id == body.id, ResourceRow.kind == RASHOMON_SET.name)
        .where(ResourceRow.hidden_in.is_(None))
    )
    with loader.database.read() as session:
        set_id = session.scalars(query.order_by(ResourceRow.id)).first()
    found, trials = set_id and loader.body(set_id, RashomonSet), request.get("trials")
    if found and found.selection:
        return body.model_copy(update={"selection": found.selection})
    selection = Selection(
        candidates=len(found.trials) if found else trials if isinstance(trials, int) else _DEFAULT_TRIALS,
        metric=found.metric if found else "roc_auc",
        corrected_score=found.corrected_score if found else _UNKNOWN,
        baseline=0,
        gain=_UNKNOWN,
    )
    return body.model_copy(update={"selection": selection})
