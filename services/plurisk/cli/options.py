"""The flags that every analysis of a cohort takes, gathered into values that can be passed on."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import typer
from typer.core import TyperCommand

from plurisk.cli import flags


@dataclass(frozen=True)
class _Options:
    @classmethod
    def taken_from(cls, parsed: dict[str, Any]) -> Self:
        """Out of a command's `context.params`, where a repeatable flag that wasn't given is empty."""
        own = {field.name: parsed.pop(field.name) for field in fields(cls)}
        lists = {name: list(one) or None for name, one in own.items() if isinstance(one, tuple | list)}
        return cls(**(own | lists))

    @classmethod
    def as_params(cls) -> list[Any]:
        alone = typer.Typer(add_completion=False)
        alone.command()(cls)
        return typer.main.get_command(alone).params


@dataclass(frozen=True)
class QuestionOptions(_Options):
    """What to predict, from what, and how to fit."""

    outcome: flags.Outcome
    type: flags.Kind = None
    outcome_scale: flags.Scale = None
    positive: flags.Positive = None
    time: flags.Time = None
    horizon: flags.Horizon = None
    horizons: flags.Horizons = None
    censored: flags.Censored = None
    competing: flags.Competing = None
    features: flags.Features = None
    exclude: flags.Exclude = None
    patient_id: flags.PatientId = None
    drop_rows: flags.DropRows = False
    folds: flags.Folds = 5
    seed: flags.Seed = 0
    device: flags.Device = "auto"
    start: flags.Start = None
    time_unit: flags.TimeUnit = None
    fold_by: flags.FoldBy = None
    multiple_imputation: flags.MultipleImputation = False
    titles: flags.Titles = None
    sample: flags.Sample = None
    where: flags.Where = None
    validation_where: flags.ValidationWhere = None
    landmark: flags.Landmark = None
    entry: flags.Entry = None
    changes_at: flags.ChangesAt = None
    known_at_prediction: flags.KnownAtPrediction = None
    as_sent: flags.AsSent = None
    first_visit: flags.FirstVisit = None
    weights: flags.Weights = None
    prevalence: flags.Prevalence = None
    copies: flags.Copies = True
    blank_means: flags.BlankMeans = None
    convert: flags.Convert = None
    inapplicable: flags.Inapplicable = None
    expect: flags.Expect = None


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
    bad_bytes: flags.BadBytes = None
    last_row: flags.LastRow = None
    missing_in: flags.MissingIn = None
    date: flags.Date = None
    split: flags.Split = None
    levels: flags.Levels = None
    unit: flags.Unit = None
    latest_year: flags.LatestYear = None
    as_written: flags.AsWritten = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class ReadsFile(TyperCommand):
    """A command that has its `groups` of flags beside its own, and finds their values in `context.obj`."""

    groups: tuple[type[_Options], ...] = (ReadingOptions,)

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += [param for group in self.groups for param in group.as_params()]

    def invoke(self, context: Any) -> Any:
        context.obj = tuple(group.taken_from(context.params) for group in self.groups)
        return super().invoke(context)


class Analysis(ReadsFile):
    groups = (QuestionOptions, ReadingOptions)
