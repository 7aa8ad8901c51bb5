"""DataFrames on their way to the service."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plurisk.client.errors import ClientError
from plurisk.client.transport import Ref, id_of
from plurisk.core.tables.formats.parquet import widened
from plurisk.core.tables.table import label
from plurisk.core.values import Cell, Row

Patients: TypeAlias = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A DataFrame, one patient, or a list of them."""


Tables: TypeAlias = Mapping[str, Ref | Sequence[Ref]]
"""By a recipe's name for a table, its dataset or datasets."""


def ids_of(tables: Tables) -> dict[str, list[str]]:
    return {
        name: [id_of(own)] if isinstance(own, Ref) else [*map(id_of, own)] for name, own in tables.items()
    }


def batch_source(source: Ref | Tables) -> dict[str, Any]:
    return {"tables": ids_of(source)} if isinstance(source, Mapping) else {"dataset_id": id_of(source)}


def write_frame(frame: pd.DataFrame, file: BinaryIO) -> dict[str, list[str]]:
    """Write Parquet. Returns the reading options that keep categories and text from being read as numbers."""
    columns = _columns(frame)
    pq.write_table(pa.table([_stored(cells) for _, cells in columns], [name for name, _ in columns]), file)
    file.flush()
    kinds: dict[str, list[str]] = {"categorical": [], "text": []}
    for name, cells in columns:
        if isinstance(cells.dtype, pd.CategoricalDtype):
            kinds["categorical"].append(name)
        elif pd.api.types.infer_dtype(cells) == "string":
            distinct = cells.dropna().drop_duplicates()
            if len(distinct) and pd.to_numeric(distinct, errors="coerce").notna().all():
                kinds["categorical" if 2 * len(distinct) <= cells.count() else "text"].append(name)
    return kinds


def rows_of(patients: Patients) -> list[Row]:
    """Rows that JSON can hold. An absent key stays absent, so that the service can name it."""
    if isinstance(patients, pd.DataFrame):
        columns = _columns(patients)
        names = [name for name, _ in columns]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ClientError(f"The DataFrame has more than one column named '{min(twice)}'.")
        values = zip(*(_array(cells).to_pylist() for _, cells in columns), strict=True)
        return [dict(zip(names, map(_cell, row), strict=True)) for row in values]
    rows: Any = [patients] if isinstance(patients, Mapping | pd.Series) else patients
    return [{_name(key): _cell(value) for key, value in row.items()} for row in rows]


def _columns(frame: pd.DataFrame) -> list[tuple[str, Any]]:
    """The index comes first, unless it is only unnamed row numbers, as filtering or shuffling leaves."""
    columns = [(_name(name), cells) for name, cells in frame.items()]
    index = []
    for depth, name in enumerate(frame.index.names):
        level = pd.Series(frame.index.get_level_values(depth))
        if name is None and pd.api.types.is_integer_dtype(level):
            continue
        title = _name(name) if name is not None else "index" if frame.index.nlevels == 1 else f"level_{depth}"
        if not any(own == title and level.equals(cells.reset_index(drop=True)) for own, cells in columns):
            index.append((title, level))
    return index + columns


def _name(name: object) -> str:
    return "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def _stored(cells: Any) -> Any:
    """A category keeps the order of its levels, unless that is only the one that pandas sorted them into."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = pc.unique(_array(pd.Series(pd.Categorical(cells.cat.categories)))).drop_null()
        if cells.cat.ordered or levels != levels.sort():
            return pa.DictionaryArray.from_arrays(pc.index_in(_array(cells), levels), levels, ordered=True)
    return _array(cells)


def _array(cells: Any) -> Any:
    if not isinstance(cells.dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        try:
            array = pa.array(cells, from_pandas=True)
            return widened(array) if array.type == pa.float32() else array
        except (pa.ArrowException, OverflowError):
            pass  # A column of mixed types goes as text, like one in a spreadsheet.
    return pa.array([None if cell is None else label(cell) for cell in map(_cell, cells)], pa.string())


def _cell(value: Any) -> Cell:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return None
    if isinstance(value, np.number | np.bool_):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    # An infinity goes as text, for the service to refuse by its column's name if the model needs it.
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)
