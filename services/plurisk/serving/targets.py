"""What answers for a model, a set or a study, kept in the loader's cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from plurisk.core.cohort.intervals import MEANINGS
from plurisk.core.metrics.decisions import check_threshold
from plurisk.core.models.model import Model
from plurisk.core.values import Notice
from plurisk.findings.verdict import row_caveats
from plurisk.schemas.kinds import ALTERNATIVE, MODEL, STUDY, kind_of
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.resources import Resource
from plurisk.schemas.studies import Alternatives, Study
from plurisk.serving.forecaster import Forecaster
from plurisk.serving.refusals import miscalibration, no_signal, refusal_of, refused
from plurisk.store.loader import Loader
from plurisk.store.resources import dependents


@dataclass(frozen=True)
class Served:
    """`model_id` gives the value. A study has the `set_id` of its members, and may have a `threshold`.

    One that shouldn't serve has its `refusal`, which is then among the forecaster's caveats too.
    """

    id: str
    model_id: str
    forecaster: Forecaster
    refusal: Notice | None
    set_id: str | None = None
    threshold: float | None = None

    @property
    def model(self) -> Model:
        return self.forecaster.base

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.model.features]

    def check(self, force: bool) -> None:
        if self.refusal and not force:
            raise refused(self.refusal)

    def settle_threshold(self, asked: float | None) -> float | None:
        """A single model has no range to cross one."""
        check_threshold(self.model.question.outcome.type, asked)
        return None if self.set_id is None else self.threshold if asked is None else asked


def served(loader: Loader, resource_id: str) -> Served:
    def build() -> tuple[Served, int]:
        if (kind := kind_of(resource_id)) is MODEL:
            body = loader.body(resource_id, FittedModel)
            refusal, caveats = _standing(loader, study_behind(loader, body), [body])
            made = Forecaster(loader.model(resource_id), caveats=caveats)
            return Served(resource_id, resource_id, made, refusal), loader.model_bytes([resource_id])
        if kind is STUDY:
            study = loader.body(resource_id, Study)
            explained = loader.body(study.rashomon_set_id, RashomonSet).explained_class
            consensus_id = study.consensus_model_id
            refusal, caveats = _standing(loader, study, loader.model_bodies([consensus_id]))
            made = Forecaster.of_study(loader.model(consensus_id), explained, caveats)
            found = Served(resource_id, consensus_id, made, refusal, study.rashomon_set_id, study.threshold)
            return found, loader.model_bytes([consensus_id])
        members = loader.body(resource_id, RashomonSet)
        ids = [member.model_id for member in members.members]
        refusal, caveats = _standing(loader, study_behind(loader, members), loader.model_bodies(ids))
        made = Forecaster.of_set(list(map(loader.model, ids)), members.explained_class, caveats)
        return Served(resource_id, ids[0], made, refusal, resource_id), loader.model_bytes(ids)

    return loader.cached(resource_id, "served", build)


def _standing(
    loader: Loader, study: Study | None, models: Sequence[FittedModel]
) -> tuple[Notice | None, list[Notice]]:
    """Any reason to refuse a model, or a set of these `models`, and what goes with its every prediction."""
    first, appraisal = models[0], loader.appraisal(models[0].id)
    if study and study.verdict == "no_signal":
        reason = no_signal(first, appraisal, of_study=True)
        return reason, [reason]
    if study and first.id == study.consensus_model_id:
        # The study has shown the signal, and a recalibration is all that can be done for the rest.
        refusal = None if first.recalibration else miscalibration(first, appraisal)
    else:
        refusal = refusal_of(models, appraisal)
    meanings = [one for one in first.warnings if one.code in MEANINGS]
    return refusal, [*filter(None, [refusal]), *meanings, *(row_caveats(study.verdict) if study else ())]


def study_behind(loader: Loader, result: Resource) -> Study | None:
    """The study that made it, or for which it was made as a simpler alternative."""
    with loader.database.read() as session:
        later = dependents(session, result.id)
    for one in later:
        if kind_of(one) is STUDY and (study := loader.body(one, Study)).job_id == result.job_id:
            return study
        if kind_of(one) is ALTERNATIVE and (ladder := loader.body(one, Alternatives)).job_id == result.job_id:
            return loader.body(ladder.study_id, Study)
    return None


def threshold_of(loader: Loader, found: RashomonSet, asked: float | None) -> float | None:
    """By default, that of the study that made the set."""
    check_threshold(found.outcome.type, asked)
    return study.threshold if asked is None and (study := study_behind(loader, found)) else asked
