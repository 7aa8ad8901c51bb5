"""What answers for a model, a set or a study, kept in the loader's cache."""

from collections.abc import Sequence

from plurisk.core.findings.signal import NO_SIGNAL, any_signal
from plurisk.core.models.prediction import Forecaster
from plurisk.core.studies.verdict import row_caveats
from plurisk.core.values import Notice
from plurisk.reports.findings import scores_of
from plurisk.schemas.alternatives import Alternatives
from plurisk.schemas.kinds import ALTERNATIVE, MODEL, STUDY, kind_of
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.resources import Resource
from plurisk.schemas.studies import Study
from plurisk.store.loader import Loader
from plurisk.store.resources import dependents
from plurisk.store.selections import model_bodies


def forecaster_of(loader: Loader, resource_id: str) -> Forecaster:
    def build() -> tuple[Forecaster, int]:
        if (kind := kind_of(resource_id)) is MODEL:
            (body,) = model_bodies(loader, [resource_id])
            made = Forecaster(loader.model(resource_id), caveats=caveats_of(loader, body, [body]))
            return made, loader.model_bytes([resource_id])
        if kind is STUDY:
            study = loader.body(resource_id, Study)
            explained = loader.body(study.rashomon_set_id, RashomonSet).explained_class
            made = Forecaster.of_study(
                loader.model(study.consensus_model_id), explained, row_caveats(study.verdict)
            )
            return made, loader.model_bytes([study.consensus_model_id])
        found = loader.body(resource_id, RashomonSet)
        ids = [member.model_id for member in found.members]
        caveats = caveats_of(loader, found, model_bodies(loader, ids))
        made = Forecaster.of_set(list(map(loader.model, ids)), found.explained_class, caveats)
        return made, loader.model_bytes(ids)

    return loader.cached(resource_id, "forecaster", build)


def caveats_of(loader: Loader, result: Resource, models: Sequence[FittedModel]) -> list[Notice]:
    """What goes with every prediction of a model, or of a set of these `models`.

    An imported model has its evidence elsewhere, which a small cohort here can't undo. A model of
    release 0.1.0, which has no `cohort`, answers as it did then, and its findings say what it lacks.
    """
    if (study := _study_behind(loader, result)) and study.verdict != "supported":
        return row_caveats(study.verdict)
    if models[0].origin == "imported" or models[0].cohort is None:
        return []
    return [] if any_signal(scores_of(models)) else [NO_SIGNAL]


def _study_behind(loader: Loader, result: Resource) -> Study | None:
    """The study that made it, or for which it was made as a simpler alternative."""
    with loader.database.read() as session:
        later = dependents(session, result.id)
    for one in later:
        if kind_of(one) is STUDY and (study := loader.body(one, Study)).job_id == result.job_id:
            return study
        if kind_of(one) is ALTERNATIVE and (ladder := loader.body(one, Alternatives)).job_id == result.job_id:
            return loader.body(ladder.study_id, Study)
    return None
