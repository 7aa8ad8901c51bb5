"""Keyword arguments, for type checkers and editors. They are the API's fields, which the service checks."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from plurisk.core.metrics.scoring import Metric
from plurisk.core.tables.aggregation import Statistic
from plurisk.core.tables.options import DateOrder, Mark
from plurisk.core.values import Spec

Fields = Mapping[str, Any] | Spec
"""A nested part of a request, such as an outcome: as a dictionary, or as a result echoes it."""


class Starting(TypedDict, total=False):
    idempotency_key: str


class Reading(Starting, total=False):
    name: str
    format: str
    encoding: str
    delimiter: str
    decimal: Mark
    header_row: int
    sheet: str | int
    missing: Sequence[str | float]
    not_missing: Sequence[str]
    date_order: DateOrder
    numeric: Sequence[str]
    categorical: Sequence[str]
    text: Sequence[str]
    detection_limits: Literal["limit", "half", "missing"]
    duplicate_headers: Literal["number"]
    ragged_rows: Literal["pad", "skip"]
    skip_rows: Sequence[int]
    value_labels: bool


class Aggregating(Starting, total=False):
    statistics: Sequence[Statistic]
    window: Fields
    name: str


class Asking(Starting, total=False):
    features: Sequence[str]
    exclude: Sequence[str]
    categorical: Sequence[str]
    patient_id: str
    missing: Literal["impute", "drop_rows", "multiple"]
    folds: int
    labels: Mapping[str, str]
    units: Mapping[str, str]
    seed: int
    device: Literal["auto", "cpu", "gpu"]


class Searching(Asking, total=False):
    families: Sequence[str]
    trials: int
    metric: Metric
    keep: Fields
    racing: bool
    profile: Fields
    search_space: Mapping[str, Mapping[str, Any]]
    monotone: Mapping[str, Literal["increasing", "decreasing"]]
    compare_to: str


class Batching(Starting, total=False):
    patient_id: str


class Seeding(Starting, total=False):
    seed: int


class Evaluating(Seeding, total=False):
    thresholds: Sequence[float]
    subgroups: Sequence[str | Fields]
    class_: str
