"""What a model was made from, and the cohort that it reads."""

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort, prepare_cohort
from plurisk.core.cohort.question import RowOptions
from plurisk.core.cohort.settling import for_another_table
from plurisk.core.models.model import Model
from plurisk.core.models.sharing.writing import write_shared
from plurisk.core.tables.table import Table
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
        prepared = prepare_cohort(loader.table(summary.dataset_id), model.question, model)
        exclusions = loader.body(model_id, FittedModel).exclusions
        if exclusions.training_rows or exclusions.other_periods or exclusions.conditions:
            own = loader.validation(model_id)
            prepared = prepared.take(
                np.isin(prepared.design.rows, own.rows), fold=own.fold, exclusions=exclusions
            )
        return prepared, prepared.whole.cohort.matrix.nbytes

    return loader.cached(model_id, "cohort", build)


def made_from(loader: Loader, model_id: str) -> list[str]:
    """The SHA-256 of each file that it is known to have learned from."""
    own = [loader.body(one.dataset_id, DatasetSummary).sha256 for one in learners(loader, model_id)]
    return [*dict.fromkeys([*own, *loader.body(lineage(loader, model_id)[-1].id, FittedModel).made_from])]


def training_data(loader: Loader, model_id: str) -> list[tuple[Model, Table]]:
    return [(loader.model(one.id), loader.table(one.dataset_id)) for one in learners(loader, model_id)]


def is_made_from(loader: Loader, model_id: str, dataset_id: str) -> bool:
    """Whether it goes back to an imported model that names this very file."""
    first = loader.body(lineage(loader, model_id)[-1].id, FittedModel)
    return loader.body(dataset_id, DatasetSummary).sha256 in first.made_from


def shared_archive(loader: Loader, model_id: str) -> bytes:
    first, training = lineage(loader, model_id)[-1], None
    if first.origin != "imported":
        cohort = cohort_of(loader, first.id).whole.cohort
        training = cohort.matrix, cohort.patients
    return write_shared(loader.model(model_id), training, made_from(loader, model_id))


def learned_from(loader: Loader, parent_id: str, dataset_id: str, options: RowOptions | None = None) -> bool:
    """Not if the `options` choose only rows that it left out, which makes them a second cohort."""
    parent = loader.body(parent_id, ModelSummary)
    if parent.origin == "imported" or parent.dataset_id != dataset_id:
        return False
    question, table = loader.model(parent_id).question, loader.table(dataset_id)
    if not (options and options.where and (question.where or question.validation_where)):
        return True
    wanted = for_another_table(question, table, options).applied_to(table).chosen
    return bool((wanted & question.applied_to(table).chosen).any())
