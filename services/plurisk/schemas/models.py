from pydantic import Field, JsonValue

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.results import CohortSummary, Exclusions
from plurisk.core.cohort.titles import Labelled
from plurisk.core.evaluate.results import AtHorizon
from plurisk.core.evaluate.sample_size import SampleSize
from plurisk.core.families.inference import Inference, Recalibration
from plurisk.core.models.equations.form import WrittenEquation
from plurisk.core.rashomon.results import Selection
from plurisk.core.records.recipe import Recipe
from plurisk.core.values import Device, Estimate, Notice, Origin, is_none
from plurisk.schemas.resources import Listed, Resource


class ModelSummary(Listed, Labelled):
    dataset_id: str
    origin: Origin = "fitted"
    parent_ids: list[str] = Field(default_factory=list, description="What it combines or recalibrates.")
    family: str = Field(description="How it was fitted or, for another origin, what kind of model it is.")
    outcome: Outcome
    rows_used: int
    number: int | None = Field(
        None, description="Of a set's member: that in its label, wherever it is shown."
    )
    metrics: dict[str, Estimate] = Field(description="Out of fold or, if imported, an external validation.")
    gives_points: bool = Field(False, description="Its values rank patients, but are no risks.")
    lower_is_riskier: bool = Field(False, description="Of points: fewer mean more risk.")


class FittedModel(ModelSummary, Inference, Resource):
    settings: dict[str, JsonValue]
    features: list[str]
    levels: dict[str, list[str]] = Field(
        description="Of each categorical feature. The first is the reference."
    )
    patient_id: str | None
    patients: int
    events: int | None = Field(description="Rows with the event, by the horizon if there is one.")
    exclusions: Exclusions
    cohort: CohortSummary | None = None
    horizons: list[AtHorizon] = Field(
        default_factory=list, description="With `outcome.horizons`: as `metrics`, at each one."
    )
    folds: int
    fold_by: str | None = None
    weights: str | None = None
    prevalence: float | None = None
    seed: int = Field(description="The fit's own seed, which for a member of a set is its trial's.")
    device: Device = Field(description="Where it was fitted.")
    warnings: list[Notice]
    recalibration: Recalibration | None = None
    applies: str | None = Field(None, exclude_if=is_none, description="When, if its dataset was extracted.")
    recipe: Recipe | None = Field(
        None, exclude_if=is_none, description="What of that recipe its features need."
    )
    made_from: list[str] = Field(
        default_factory=list, description="If imported: the SHA-256 of files that it is known to have seen."
    )
    sample_size: SampleSize | None = Field(None, description="By Riley's criteria.")
    selection: Selection | None = Field(
        None, description="If a search chose it: what to expect, once that is allowed for."
    )


class ModelEquation(WrittenEquation):
    model_id: str
    outcome: Outcome
    text: str
    sql: str = Field(description="One expression in the `dialect` asked for, over the features' columns.")
    warnings: list[Notice] = Field(default_factory=list, description="Every prediction's, and any `no_sql`.")
