"""What a model was made from, and the cohort that it reads."""

from itertools import dropwhile

from plurisk.core.cohort.preparation import PreparedCohort, prepare_cohort
from plurisk.core.evaluate.second_cohort import same_cohort
from plurisk.core.models.sharing.writing import write_shared
from plurisk.core.values import Notice
from plurisk.findings.own_models import seen_before
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.models import (
    FittedModel,
    ModelSummary,
)
from plurisk.store.loader import Loader


def lineage(loader: Loader, model_id: str) -> list[ModelSummary]:
    """The model, and then whatever it recalibrates, back to one that was fitted, combined or imported."""
    line = [loader.body(model_id, ModelSummary)]
    while line[-1].origin == "recalibrated":
        line.append(loader.body(line[-1].parent_ids[0], ModelSummary))
    return line


def learners(loader: Loader, model_id: str) -> list[ModelSummary]:
    """Those of its lineage that learned from their dataset."""
    return [one for one in lineage(loader, model_id) if one.origin != "imported"]


def cohort_of(loader: Loader, model_id: str) -> PreparedCohort:
    """Its own dataset, in the matrix that it and its recipe read."""
    summary, model = loader.body(model_id, ModelSummary), loader.model(model_id)
    if summary.origin in ("fitted", "combined"):
        return loader.prepared(summary.dataset_id, model.question)

    def build() -> tuple[PreparedCohort, int]:
        table = loader.table(summary.dataset_id)
        prepared = prepare_cohort(table, model.question, model)
        return prepared, prepared.whole.cohort.matrix.nbytes

    return loader.cached(model_id, "cohort", build)


def made_from(loader: Loader, model_id: str) -> list[str]:
    """The SHA-256 of each file that it is known to have learned from."""
    own = [loader.body(one.dataset_id, DatasetSummary).sha256 for one in learners(loader, model_id)]
    return [*dict.fromkeys([*own, *loader.body(lineage(loader, model_id)[-1].id, FittedModel).made_from])]


def seen_by_ancestors(loader: Loader, model_id: str, dataset_id: str, itself: bool = False) -> list[Notice]:
    """A warning if what the model was made from, or with `itself` the model too, has seen these patients.

    Those at the head of the line that learned from this very dataset don't count, since they have its folds.
    """
    line = lineage(loader, model_id)
    if loader.body(dataset_id, DatasetSummary).sha256 in loader.body(line[-1].id, FittedModel).made_from:
        return [seen_before()]
    others = dropwhile(lambda one: one.dataset_id == dataset_id, line)
    fitted = [one for one in others if one.origin != "imported" and (itself or one.id != model_id)]
    each = [(loader.model(one.id), loader.table(one.dataset_id)) for one in fitted]
    return same_cohort(each, loader.table(dataset_id)) if each else []


def shared_archive(loader: Loader, model_id: str) -> bytes:
    first, training = lineage(loader, model_id)[-1], None
    if first.origin != "imported":
        cohort = cohort_of(loader, first.id).whole.cohort
        training = cohort.matrix, cohort.patients
    return write_shared(loader.model(model_id), training, made_from(loader, model_id))


def learned_from(loader: Loader, parent_id: str, dataset_id: str) -> bool:
    parent = loader.body(parent_id, ModelSummary)
    return parent.origin != "imported" and parent.dataset_id == dataset_id
