"""Requests for models that no family fits here: imports and recalibrations."""

from typing import Annotated

from pydantic import Field

from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.cohort.question import MAX_FOLDS
from plurisk.core.families import AnyFamily
from plurisk.core.families.imported import AnyImport
from plurisk.core.families.recalibration import Method
from plurisk.core.values import Seed
from plurisk.schemas.models import DatasetQuestion
from plurisk.schemas.resources import Named


class AnyModelRequest(DatasetQuestion):
    model: Annotated[AnyFamily | AnyImport, Field(discriminator="family")]


class ImportRequest(DatasetQuestion):
    model: Annotated[AnyImport, Field(discriminator="family")]


class RecalibrationRequest(Named):
    dataset_id: str
    method: Method = Field(
        "auto", description="`slope` fits both. `auto` changes no more than a closed test asks for."
    )
    outcome: Outcome | None = Field(None, description="If this dataset names or codes it otherwise.")
    patient_id: str | None = Field(None, description="By default the parent's, if the dataset has it.")
    folds: int = Field(5, ge=2, le=MAX_FOLDS, description="A parent fitted to this dataset keeps its own.")
    seed: Seed = 0
