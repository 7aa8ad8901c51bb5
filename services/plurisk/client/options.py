"""Keyword arguments, for type checkers and editors. They are the API's fields, which the service checks."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

from plurisk.client.transport import Ref
from plurisk.core.records.aggregation import Statistic
from plurisk.core.tables.options import DateOrder, Mark
from plurisk.core.values import Metric, Spec

Fields = Mapping[str, Any] | Spec
"""A nested part of a request, such as an outcome: as a dictionary, or as a result echoes it."""

Labels = Mapping[str, str] | Sequence[str]
"""Your own marks on a job and its result: keys with values, or keys alone."""


class Starting(TypedDict, total=False):
    idempotency_key: str
    name: str
    labels: Labels


class Filtering(TypedDict, total=False):
    dataset: Ref
    job_id: str
    name: str
    labels: Labels
    created_after: datetime | str


class Reading(Starting, total=False):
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
    bad_bytes: Literal["replace"]
    last_row: int
    missing_in: Sequence[str]
    date: Sequence[str]
    split: Sequence[str]
    levels: Sequence[str]
    unit: Sequence[str]
    latest_year: int
    as_written: Sequence[str]


class Aggregating(Starting, total=False):
    statistics: Sequence[Statistic]
    window: Fields
    unit: str
    readings: Mapping[str, Fields]
    as_sent: Sequence[str]


class ReadingRows(TypedDict, total=False):
    where: Sequence[Fields]
    patient_id: str
    copies_by: Sequence[str]
    first_visit: str
    weights: str
    prevalence: float
    as_sent: Sequence[str]
    missing_in: Sequence[str]
    convert: Mapping[str, Fields]
    blank_means: Mapping[str, str | float]
    inapplicable: Mapping[str, Fields]


class Asking(Starting, ReadingRows, total=False):
    features: Sequence[str]
    exclude: Sequence[str]
    categorical: Sequence[str]
    known_at_prediction: Sequence[str]
    expectations: Sequence[Fields]
    validation_where: Sequence[Fields]
    missing: Literal["impute", "drop_rows", "multiple"]
    also_complete: Sequence[str]
    folds: int
    fold_by: str
    merge_sites: bool
    sample: int
    titles: Mapping[str, str]
    units: Mapping[str, str]
    seed: int
    device: Literal["auto", "cpu", "gpu"]


class Studying(Asking, total=False):
    threshold: float
    subgroups: Sequence[str | Fields]
    compare_with: Sequence[str]
    members: int
    bootstraps: int
    monotone: Mapping[str, Literal["increasing", "decreasing"]]


class Revising(Starting, total=False):
    exclude: Sequence[str]
    margin: float
    bootstraps: int


class Searching(Asking, total=False):
    strategy: Literal["random", "portfolio"]
    families: Sequence[str]
    trials: int
    metric: Metric
    keep: Fields
    racing: bool
    profile: Fields
    search_space: Mapping[str, Mapping[str, Any]]
    monotone: Mapping[str, Literal["increasing", "decreasing"]]
    compare_to: str


class Replaying(TypedDict, total=False):
    as_of: str | datetime
    readings: Mapping[str, Fields]


class Extracting(Starting, Replaying, total=False):
    pass


class Recording(Replaying, total=False):
    threshold: float
    force: bool


class Batching(Starting, Replaying, total=False):
    patient_id: str
    force: bool


class Seeding(Starting, total=False):
    seed: int


class Recalibrating(Seeding, ReadingRows, total=False):
    outcome: Fields
    folds: int
    over_time: Fields
    pool: bool


class Evaluating(Seeding, ReadingRows, total=False):
    over_time: Fields
    ward: Fields
    thresholds: Sequence[float]
    subgroups: Sequence[str | Fields]
    class_: str
    repeats: int
    keep_training_rows: bool


class Planning(TypedDict, total=False):
    r_squared: float
    prevalence: float
    prevalences: Sequence[float]
    rate: float
    mean_follow_up: float
    horizon: float
    mean: float
    standard_deviation: float
