"""What answers for a model, a set or a study, kept in the loader's cache."""

from plurisk.core.models.prediction import Forecaster
from plurisk.core.studies.verdict import row_caveats
from plurisk.schemas.kinds import MODEL, STUDY, kind_of
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.studies import Study
from plurisk.store.loader import Loader


def forecaster_of(loader: Loader, resource_id: str) -> Forecaster:
    def build() -> tuple[Forecaster, int]:
        if (kind := kind_of(resource_id)) is MODEL:
            return Forecaster(loader.model(resource_id)), loader.model_bytes([resource_id])
        if kind is STUDY:
            study = loader.body(resource_id, Study)
            explained = loader.body(study.rashomon_set_id, RashomonSet).explained_class
            made = Forecaster.of_study(
                loader.model(study.consensus_model_id), explained, row_caveats(study.verdict)
            )
            return made, loader.model_bytes([study.consensus_model_id])
        found = loader.body(resource_id, RashomonSet)
        ids = [member.model_id for member in found.members]
        return Forecaster.of_set(list(map(loader.model, ids)), found.explained_class), loader.model_bytes(ids)

    return loader.cached(resource_id, "forecaster", build)
