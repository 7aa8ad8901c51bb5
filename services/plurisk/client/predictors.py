"""Models, Rashomon sets and studies: fitting them, and predicting with them."""

import base64
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Unpack

import pandas as pd

from plurisk.client.collection import Collection, Full, ReportedCollection, Summary
from plurisk.client.datasets import Datasets
from plurisk.client.errors import ClientError, ProblemError
from plurisk.client.frames import Patients, Tables, batch_source, rows_of
from plurisk.client.jobs import Pending
from plurisk.client.options import (
    Asking,
    Batching,
    Fields,
    Recalibrating,
    Recording,
    Revising,
    Searching,
    Starting,
    Studying,
)
from plurisk.client.results import BatchPrediction, Equation, Model, RashomonSet, Review, Study
from plurisk.client.tables import Record, frame_of
from plurisk.client.transport import Ref, Transport, id_of
from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.models.equations.form import DialectName
from plurisk.schemas.kinds import BATCH_PREDICTION, MODEL, RASHOMON_SET, STUDY
from plurisk.schemas.models import ModelSummary
from plurisk.schemas.predictions import BatchSummary, with_flat_risks
from plurisk.schemas.rashomon_sets import RashomonSetSummary
from plurisk.schemas.studies import StudySummary

# Within the service's default limits on rows, and on bytes for cohorts of any likely width.
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 1000, 100_000
_CHECKED_ROWS = 3000

FileFamily = Literal["equation", "xgboost_file", "lightgbm_file", "archive"]


def model_in_file(file: str | os.PathLike[str], family: FileFamily) -> dict[str, Any]:
    path = Path(file).expanduser()
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ClientError(f"'{path}' can't be read: {error.strerror}.") from None
    # A booster's JSON goes as text, since it may hold NaN, which a request's JSON can't.
    is_text = family != "archive" and b"\0" not in data
    content = data.decode("utf-8-sig", "replace") if is_text else base64.b64encode(data).decode()
    if family == "archive" or (family != "equation" and not data.startswith(b"\x80")):
        return {"family": family, "content": content}
    try:
        return json.loads(data) | {"family": family}
    except (ValueError, TypeError, RecursionError):
        wanted = "JSON object" if family == "equation" else "saved booster"
        raise ClientError(f"'{path}' holds no {wanted}. Pickles are never read.") from None


class _Predictors(ReportedCollection[Full, Summary]):
    def risk_assessments(
        self,
        ref: Ref,
        patients: Patients,
        *,
        subjects: Sequence[str] | None = None,
        time_unit: str | None = None,
        start: datetime | None = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """Predictions as a FHIR R4 Bundle. `subjects` are references such as `Patient/123`."""
        body = {
            "rows": rows_of(patients),
            "fhir": {"subjects": subjects, "time_unit": time_unit, "start": start},
            "force": force,
        }
        path = self._path(ref, "predictions")
        return self._transport.send("POST", path, json=body, accept="application/fhir+json").json()

    def predict_records(
        self, ref: Ref, records: Mapping[str, Patients], **options: Unpack[Recording]
    ) -> pd.DataFrame:
        """As `predict`, from raw tables by the model's recipe: a row for each `patient_id` and `moment`."""
        return predictions_for_records(self._transport, self._path(ref, "predictions"), records, **options)

    def survival_curves(
        self, ref: Ref, patients: Patients, times: Sequence[float] | None = None, *, force: bool = False
    ) -> pd.DataFrame:
        """For a time to an event: `time`, `risk` and `survival`, in several rows for each patient."""
        answers = self._predictions(ref, patients, curves=True, times=times, force=force)
        none: Record = {"times": [], "risk": [], "survival": []}
        said = [
            one.get("curve", none) | {key: one[key] for key in ("withheld", "warnings")} for one in answers
        ]
        curves = aligned(said, patients)
        series = dict.fromkeys(["time", "risk", "survival"], float)
        return curves.rename(columns={"times": "time"}).explode(list(series)).astype(series)

    def _predictions(self, ref: Ref, patients: Patients, **fields: Any) -> list[Record]:
        return predictions_of(self._transport, self._path(ref, "predictions"), patients, **fields)


class Models(_Predictors[Model, ModelSummary]):
    _kind, _body = MODEL, Model

    def create(
        self, dataset: Ref, outcome: str | Fields, model: str | Fields, **options: Unpack[Asking]
    ) -> Pending[Model]:
        """Fit one model. `outcome` may be just a binary column's name, and `model` just a family's."""
        family = {"family": model} if isinstance(model, str) else model
        return self._start(MODEL.path, Model, {**_question(dataset, outcome), "model": family, **options})

    def import_file(
        self,
        dataset: Ref,
        outcome: str | Fields,
        file: str | os.PathLike[str],
        family: FileFamily,
        settings: Mapping[str, Any] | None = None,
        **options: Unpack[Asking],
    ) -> Pending[Model]:
        """Validate the model in a file. `settings` are the family's others, such as `columns`."""
        return self.create(dataset, outcome, {**model_in_file(file, family), **(settings or {})}, **options)

    def import_estimator(
        self,
        dataset: Ref,
        outcome: str | Fields,
        estimator: Any,
        settings: Mapping[str, Any] | None = None,
        **options: Unpack[Asking],
    ) -> Pending[Model]:
        """Validate a fitted pipeline or booster. It goes as plain arrays, with predictions to check them by.

        `settings` may have `columns`, if it was fitted to an array, and XGBoost's `missing`.
        """
        from plurisk.client.estimators.export import estimator_settings

        datasets = Datasets(self._transport, self._jobs)
        body = datasets.get(dataset)
        rows = datasets.rows(body, max(_CHECKED_ROWS // (1 + len(body.columns) // 100), 20))
        model = estimator_settings(estimator, body.columns, rows, settings or {})
        return self.create(dataset, outcome, model, **options)

    def recalibrate(
        self,
        model: Ref,
        dataset: Ref,
        method: Literal["intercept", "slope", "auto"] = "auto",
        **options: Unpack[Recalibrating],
    ) -> Pending[Model]:
        """A new model, whose predictions are this one's moved, or also stretched, to fit the dataset."""
        fields = {"dataset_id": id_of(dataset), "method": method, **options}
        return self._start(self._path(model, "recalibrations"), Model, fields)

    def archive(self, model: Ref, to: str | os.PathLike[str]) -> Path:
        """Save the model without its patients, for `import_file` on another service."""
        answer = self._transport.send("GET", self._path(model, "archive"), accept="application/zip")
        path = Path(to).expanduser()
        path.write_bytes(answer.content)
        return path

    def predict(self, model: Ref, patients: Patients, *, force: bool = False) -> pd.DataFrame:
        """`value`, `if_known`, `withheld` and `warnings` for each patient, under a DataFrame's own index."""
        return aligned(self._predictions(model, patients, force=force), patients)

    def equation(
        self,
        model: Ref,
        *,
        class_: str | None = None,
        dialect: DialectName | None = None,
        force: bool = False,
    ) -> Equation:
        """A regression in the columns' own units, and as `text` and `sql`. The SQL predicts `class_`."""
        query = {"class": class_, "dialect": dialect, "force": force}
        return self._transport.get(self._path(model, "equation"), Equation, **query)

    def batch_predict(
        self, model: Ref, dataset: Ref | Tables, **options: Unpack[Batching]
    ) -> Pending[BatchPrediction]:
        fields = {**batch_source(dataset), **options}
        return self._start(self._path(model, "batch-predictions"), BatchPrediction, fields)


class RashomonSets(_Predictors[RashomonSet, RashomonSetSummary]):
    _kind, _body = RASHOMON_SET, RashomonSet

    def create(
        self, dataset: Ref, outcome: str | Fields, **options: Unpack[Searching]
    ) -> Pending[RashomonSet]:
        """Search for the models that predict about equally well."""
        return self._start(RASHOMON_SET.path, RashomonSet, {**_question(dataset, outcome), **options})

    def cut(self, rashomon_set: Ref, keep: Fields, **options: Unpack[Starting]) -> Pending[RashomonSet]:
        """A new set from the same trials, by another rule."""
        return self._start(self._path(rashomon_set, "cuts"), RashomonSet, {"keep": keep, **options})

    def consensus(
        self, rashomon_set: Ref, bootstraps: int | None = None, **options: Unpack[Starting]
    ) -> Pending[Model]:
        """The members' average, as an ordinary model. `bootstraps` refits give its predictions intervals."""
        return self._start(
            self._path(rashomon_set, "consensus"), Model, {"bootstraps": bootstraps, **options}
        )

    def review(
        self, rashomon_set: Ref, expectations: Sequence[Fields], **options: Unpack[Starting]
    ) -> Pending[Review]:
        """Rank the members by how far their curves depart from the expectations."""
        fields = {"expectations": expectations, **options}
        return self._start(self._path(rashomon_set, "reviews"), Review, fields)

    def multiplicity(self, rashomon_set: Ref, threshold: float | None = None) -> Multiplicity:
        """For how many patients the choice of member changes the answer."""
        path = self._path(rashomon_set, "multiplicity")
        return self._transport.get(path, Multiplicity, threshold=threshold)

    def predict(
        self, rashomon_set: Ref, patients: Patients, threshold: float | None = None, *, force: bool = False
    ) -> pd.DataFrame:
        """As a model's, with `low`, `high` and `crosses_threshold` too."""
        return aligned(self._predictions(rashomon_set, patients, threshold=threshold, force=force), patients)

    def batch_predict(
        self,
        rashomon_set: Ref,
        dataset: Ref | Tables,
        threshold: float | None = None,
        **options: Unpack[Batching],
    ) -> Pending[BatchPrediction]:
        fields = {**batch_source(dataset), "threshold": threshold, **options}
        return self._start(self._path(rashomon_set, "batch-predictions"), BatchPrediction, fields)


class Studies(_Predictors[Study, StudySummary]):
    _kind, _body = STUDY, Study

    def create(
        self,
        dataset: Ref,
        outcome: str | Fields,
        *,
        validation: Ref | None = None,
        **options: Unpack[Studying],
    ) -> Pending[Study]:
        """Find the good models, average them, and give a verdict. `validation` is a second cohort."""
        second = {"validation_dataset_id": validation and id_of(validation)}
        return self._start(STUDY.path, Study, {**_question(dataset, outcome), **second, **options})

    def review(
        self, study: Ref, expectations: Sequence[Fields], **options: Unpack[Starting]
    ) -> Pending[Review]:
        """Judge the consensus and the members by the expectations, and say what to use or to run."""
        return self._start(self._path(study, "reviews"), Review, {"expectations": expectations, **options})

    def revise(
        self, study: Ref, expectations: Sequence[Fields] = (), **options: Unpack[Revising]
    ) -> Pending[Study]:
        """A new study on the same folds, which keeps the expectations. Its `revision` has the cost."""
        return self._start(self._path(study, "revisions"), Study, {"expectations": expectations, **options})

    def predict(
        self, study: Ref, patients: Patients, threshold: float | None = None, *, force: bool = False
    ) -> pd.DataFrame:
        """As a set's, but `value` is the consensus's, within `interval_low` and `interval_high`."""
        return aligned(self._predictions(study, patients, threshold=threshold, force=force), patients)

    def batch_predict(
        self, study: Ref, dataset: Ref | Tables, threshold: float | None = None, **options: Unpack[Batching]
    ) -> Pending[BatchPrediction]:
        fields = {**batch_source(dataset), "threshold": threshold, **options}
        return self._start(self._path(study, "batch-predictions"), BatchPrediction, fields)


class BatchPredictions(Collection[BatchPrediction, BatchSummary]):
    _kind, _body = BATCH_PREDICTION, BatchPrediction

    def rows(self, batch: Ref) -> pd.DataFrame:
        """All of the predictions, indexed by their `row` in the dataset."""
        return _frame(self._transport.pages(self._path(batch), Record, limit=1000)).set_index("row")


def _question(dataset: Ref, outcome: str | Fields) -> Mapping[str, Any]:
    stated = {"type": "binary", "column": outcome} if isinstance(outcome, str) else outcome
    return {"dataset_id": id_of(dataset), "outcome": stated}


def predictions_of(
    transport: Transport,
    path: str,
    patients: Patients,
    each: Mapping[str, Sequence[Any]] | None = None,
    **fields: Any,
) -> list[Record]:
    """`each` has the fields with an entry for every row."""
    rows, answers = rows_of(patients), []
    width = len(rows[0]) if rows else 0
    size = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // (1 + width))
    for first in range(0, max(len(rows), 1), size):
        body = {
            name: own[first : first + size] for name, own in {"rows": rows, **(each or {})}.items()
        } | fields
        try:
            response = transport.send("POST", path, json=body)
        except ProblemError as error:
            if first:
                error.add_note(f"The rows went in parts. Add {first} to a row's number in this message.")
            raise
        answers += _answers(response.json())
    return answers


def _answers(answer: Record) -> list[Record]:
    served = {"target_id": answer["target_id"]} if "target_id" in answer else {}
    logged = [{"reference": one} for one in answer.get("references") or ()] or [{}] * len(
        answer["predictions"]
    )
    return [one | served | own for one, own in zip(answer["predictions"], logged, strict=True)]


def predictions_for_records(
    transport: Transport, path: str, records: Mapping[str, Patients], **fields: Any
) -> pd.DataFrame:
    body = {"records": {name: rows_of(rows) for name, rows in records.items()}, **fields}
    return _frame(_answers(transport.send("POST", path, json=body).json()))


def _frame(answers: Iterable[Record]) -> pd.DataFrame:
    """`withheld` stays one column, and a figure that every row lacks is still a number."""
    table = frame_of(map(with_flat_risks, answers), whole=["withheld"])
    empty = [name for name in ("value", "low", "high") if name in table and table[name].isna().all()]
    return table.astype(dict.fromkeys(empty, float))


def aligned(answers: list[Record], patients: Patients) -> pd.DataFrame:
    table = _frame(answers)
    return table.set_axis(patients.index) if isinstance(patients, pd.DataFrame) else table
