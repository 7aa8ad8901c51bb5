from datetime import datetime

from pydantic import Field

from plurisk.core.values import Notice, Result, Spec
from plurisk.schemas.predictions import Prediction, SetPrediction

ALIAS_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


class AliasRequest(Spec):
    target_id: str = Field(description="A model, a Rashomon set or a study.")


class AliasMove(Result):
    target_id: str | None = Field(description="Null where the alias was deleted.")
    moved_at: datetime
    key_id: str = Field(description="Who moved it.")


class AliasSummary(Result):
    name: str
    target_id: str
    moved_at: datetime


class Alias(AliasSummary):
    history: list[AliasMove] = Field(description="The newest first, and at most the last 1,000.")
    warnings: list[Notice] = Field(
        default_factory=list, description="On a move: how the new target differs for those who call it."
    )


class AliasPredictions(Result):
    target_id: str = Field(description="What served these predictions.")
    predictions: list[SetPrediction | Prediction]
