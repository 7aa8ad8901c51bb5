"""The flags of a command that analyses a cohort, gathered into values that can be passed on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from plurisk.cli import flags


@dataclass(frozen=True)
class _Options:
    @classmethod
    def among(cls, parsed: Mapping[str, Any]) -> Self:
        """From a command's `context.params`, where a repeatable flag that wasn't given is empty."""
        own = {field.name: parsed[field.name] for field in fields(cls)}
        lists = {name: list(one) or None for name, one in own.items() if isinstance(one, tuple | list)}
        return cls(**(own | lists))


@dataclass(frozen=True)
class QuestionOptions(_Options):
    """What to predict, from what, and how to fit."""

    outcome: flags.Outcome
    type: flags.Kind = None
    positive: flags.Positive = None
    time: flags.Time = None
    horizon: flags.Horizon = None
    censored: flags.Censored = None
    competing: flags.Competing = None
    features: flags.Features = None
    exclude: flags.Exclude = None
    patient_id: flags.PatientId = None
    drop_rows: flags.DropRows = False
    folds: flags.Folds = 5
    seed: flags.Seed = 0
    device: flags.Device = "auto"


@dataclass(frozen=True)
class ReadingOptions(_Options):
    """How to read the file. The fields are the upload's own."""

    format: flags.Format = None
    encoding: flags.Encoding = None
    delimiter: flags.Delimiter = None
    decimal: flags.Decimal = None
    header_row: flags.HeaderRow = None
    sheet: flags.Sheet = None
    missing: flags.Missing = None
    not_missing: flags.NotMissing = None
    date_order: flags.DateOrder = None
    numeric: flags.Numeric = None
    categorical: flags.Categorical = None
    text: flags.TextColumns = None
    detection_limits: flags.DetectionLimits = None
    duplicate_headers: flags.DuplicateHeaders = None
    ragged_rows: flags.RaggedRows = None
    skip_rows: flags.SkipRows = None
    value_labels: flags.ValueLabels = True

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}
