"""The models and rows that an explanation or an evaluation is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from plurisk.core.errors import InputError
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.models.model import Model
from plurisk.findings.names import model_names
from plurisk.schemas.models import ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import Subjects
from plurisk.store.loader import Loader


@dataclass(frozen=True)
class ResolvedSubjects:
    """The first of `model_ids` is the base, and one may come twice. `trained_on` gives each one's dataset."""

    model_ids: list[str]
    trained_on: dict[str, str]
    dataset_id: str
    rashomon_set_id: str | None

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys([self.dataset_id, *self.trained_on.values()]))

    @property
    def needs(self) -> list[str]:
        return [*self.model_ids, *self.datasets, *filter(None, [self.rashomon_set_id])]

    @property
    def own_rows(self) -> bool:
        """Every model was fitted to the dataset that is used."""
        return len(self.datasets) == 1

    def models(self, loader: Loader) -> dict[str, Model]:
        return {model_id: loader.model(model_id) for model_id in self.trained_on}

    def context(self, loader: Loader, seed: int) -> ExplanationContext:
        validation = loader.validation if self.own_rows else None
        return ExplanationContext(self.models(loader), loader.table(self.dataset_id), validation, seed)


def resolve_subjects(loader: Loader, subjects: Subjects) -> ResolvedSubjects:
    model_ids = subjects.model_ids or []
    if subjects.rashomon_set_id:
        model_ids = [member.model_id for member in loader.body(subjects.rashomon_set_id, RashomonSet).members]
    trained_on = {model_id: loader.body(model_id, ModelSummary).dataset_id for model_id in model_ids}
    if subjects.dataset_id is None and len(set(trained_on.values())) > 1:
        raise InputError(
            "These models were fitted to different datasets. Give a dataset_id to compare them on.",
            "/dataset_id",
        )
    return ResolvedSubjects(
        model_ids, trained_on, subjects.dataset_id or trained_on[model_ids[0]], subjects.rashomon_set_id
    )


def names_of_models(loader: Loader, model_ids: Sequence[str]) -> dict[str, str]:
    names = model_names(loader.model_bodies(model_ids))
    return dict(zip(model_ids, names, strict=True))
