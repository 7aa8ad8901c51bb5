"""Explanations and evaluations, each of one model, several, or a set."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from plurisk.client.collection import ReportedCollection
from plurisk.client.frames import Patients, rows_of
from plurisk.client.jobs import Pending
from plurisk.client.options import Evaluating, Fields, Seeding
from plurisk.client.results import Evaluation, Explanation
from plurisk.client.transport import Ref, id_of
from plurisk.schemas.analyses import EvaluationSummary, ExplanationSummary
from plurisk.schemas.kinds import EVALUATION, EXPLANATION, RASHOMON_SET
from plurisk.schemas.resources import Listed


class Explanations(ReportedCollection[Explanation, ExplanationSummary]):
    _kind, _body = EXPLANATION, Explanation

    def create(
        self,
        models: Ref | Sequence[Ref],
        method: str | Fields,
        *,
        rows: Patients | None = None,
        dataset: Ref | None = None,
        **options: Unpack[Seeding],
    ) -> Pending[Explanation]:
        """`method` may be just a method's type. `rows` are the patients that SHAP or LIME is to explain."""
        if isinstance(method, str):
            method = {"type": method}
        settings = dict(method) if isinstance(method, Mapping) else method.model_dump()
        if (patients := settings.get("rows") if rows is None else rows) is not None:
            settings["rows"] = rows_of(patients)
        fields = {**_subjects(models, dataset), "method": settings, **options}
        return self._start(EXPLANATION.path, Explanation, fields)


class Evaluations(ReportedCollection[Evaluation, EvaluationSummary]):
    _kind, _body = EVALUATION, Evaluation

    def create(
        self, models: Ref | Sequence[Ref], *, dataset: Ref | None = None, **options: Unpack[Evaluating]
    ) -> Pending[Evaluation]:
        """Judge the models out of fold, or on the second cohort `dataset`."""
        return self._start(EVALUATION.path, Evaluation, {**_subjects(models, dataset), **options})


def _subjects(models: Ref | Sequence[Ref], dataset: Ref | None) -> dict[str, Any]:
    ids = [id_of(models)] if isinstance(models, str | Listed) else [id_of(model) for model in models]
    is_set = len(ids) == 1 and ids[0].startswith(f"{RASHOMON_SET.prefix}_")
    named = {"rashomon_set_id": ids[0]} if is_set else {"model_ids": ids}
    return {**named, "dataset_id": dataset and id_of(dataset)}
