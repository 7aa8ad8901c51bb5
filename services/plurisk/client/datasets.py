"""Uploading cohorts, and reading them back."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from plurisk.client.collection import Collection
from plurisk.client.frames import Tables, ids_of, write_frame
from plurisk.client.jobs import Pending
from plurisk.client.options import Aggregating, Extracting, Fields, Reading, Replaying
from plurisk.client.results import Dataset, TableOne
from plurisk.client.transport import Ref, id_of, parsed
from plurisk.core.cohort.results import Chosen
from plurisk.core.records.recipe import Recipe
from plurisk.core.values import Row
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.extractions import ExtractionCheck
from plurisk.schemas.kinds import DATASET

_DTYPES: dict[str, Any] = {"numeric": "float64", "categorical": "category", "text": "str"}


class Datasets(Collection[Dataset, DatasetSummary]):
    _kind, _body = DATASET, Dataset

    def upload(
        self, source: str | os.PathLike[str] | pd.DataFrame, **options: Unpack[Reading]
    ) -> Pending[Dataset]:
        """Send a file as it is, a piece at a time, or a DataFrame with its types."""
        if isinstance(source, pd.DataFrame):
            return self._upload_frame(source, dict(options))
        path = Path(source).expanduser()
        fields = {"name": os.fsencode(path.name).decode(errors="replace"), **options}
        with path.open("rb") as file:
            if file.seekable():
                return self._start(DATASET.path, Dataset, fields, file)
            # A pipe couldn't be rewound for a second attempt.
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                return self._start(DATASET.path, Dataset, fields, copy)

    def _upload_frame(self, frame: pd.DataFrame, options: dict[str, Any]) -> Pending[Dataset]:
        stated = {kind: _listed(options.get(kind, [])) for kind in _DTYPES}
        settled = {name for names in stated.values() for name in names}
        with tempfile.TemporaryFile() as file:
            for kind, names in write_frame(frame, file).items():
                stated[kind] += [name for name in names if name not in settled]
            return self._start(DATASET.path, Dataset, options | stated | {"format": "parquet"}, file)

    def aggregate(
        self,
        dataset: Ref,
        *,
        patient_id: str,
        time: str,
        variable: str,
        value: str,
        join: Ref | None = None,
        **options: Unpack[Aggregating],
    ) -> Pending[Dataset]:
        """Make one row for each patient from one for each measurement, beside the columns of `join`."""
        columns = {"patient_id": patient_id, "time": time, "variable": variable, "value": value}
        fields = {**columns, "join_dataset_id": join and id_of(join), **options}
        return self._start(self._path(dataset, "aggregations"), Dataset, fields)

    def extract(
        self,
        tables: Tables,
        recipe: Fields | Recipe | None = None,
        *,
        like: Ref | None = None,
        **options: Unpack[Extracting],
    ) -> Pending[Dataset]:
        """Make one row for each moment of prediction, by a recipe or `like` another dataset."""
        return self._start("/v1/extractions", Dataset, {**_extraction(tables, recipe, like), **options})

    def check_extraction(
        self,
        tables: Tables,
        recipe: Fields | Recipe | None = None,
        *,
        like: Ref | None = None,
        **options: Unpack[Replaying],
    ) -> ExtractionCheck:
        """A dry run of `extract`: a `preview` with the flow of patients and some rows, or the `refusal`."""
        fields = {**_extraction(tables, recipe, like), **options}
        return parsed(self._transport.send("POST", "/v1/extraction-checks", json=fields), ExtractionCheck)

    def select(
        self, dataset: Ref, where: Sequence[Fields] = (), *, limit: int = 0, from_row: int = 1
    ) -> Chosen:
        """Count the rows that are `left` after each condition, and show up to 100. It stores nothing."""
        fields = {"where": list(where), "limit": limit, "from_row": from_row}
        return parsed(self._transport.send("POST", self._path(dataset, "selections"), json=fields), Chosen)

    def summary(
        self,
        dataset: Ref,
        by: str | None = None,
        columns: Sequence[str] | None = None,
        weights: str | None = None,
    ) -> TableOne:
        """A Table 1, with missing counts and, between the groups of `by`, standardised differences."""
        return self._transport.get(
            self._path(dataset, "summary"),
            TableOne,
            by=by,
            columns=columns and _listed(columns),
            weights=weights,
        )

    def rows(self, dataset: Ref, limit: int | None = None) -> pd.DataFrame:
        """The first `limit` rows as the service read them, or all."""
        columns = (dataset if isinstance(dataset, Dataset) else self.get(dataset)).columns
        rows = self._transport.pages(self._path(dataset, "rows"), Row, limit=min(limit or 1000, 1000))
        frame = pd.DataFrame(list(islice(rows, limit)), columns=[column.name for column in columns])
        for column in columns:
            cells, dtype = frame[column.name], _DTYPES.get(column.type)
            dtype = pd.CategoricalDtype(column.levels, ordered=True) if column.levels else dtype
            frame[column.name] = cells.astype(dtype) if dtype else pd.to_datetime(cells, format="ISO8601")
        return frame


def _extraction(tables: Tables, recipe: Fields | Recipe | None, like: Ref | None) -> dict[str, Any]:
    return {"tables": ids_of(tables), "recipe": recipe, "like": like and id_of(like)}


def _listed(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
