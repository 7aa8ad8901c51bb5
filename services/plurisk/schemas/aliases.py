from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from plurisk.core.values import Notice, Result, Spec
from plurisk.schemas.predictions import ModelFeatures, PatientExplanation, Prediction, SetPrediction
from plurisk.schemas.resources import ONE_LINE

ALIAS_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


class MoveRequest(Spec):
    reason: Annotated[str, StringConstraints(max_length=1000, pattern=ONE_LINE)] | None = Field(
        None, description="For the history, which outlives the data. Name no patient."
    )
    force: bool = Field(False, description="Move it despite the objections, which become warnings.")


class AliasRequest(MoveRequest):
    target_id: str | None = Field(
        None, description="A model, a Rashomon set or a study. A new alias needs one."
    )
    log: bool | None = Field(None, description="Keep what it is asked and answers. If left out, as before.")
    shadow_id: str | None = Field(
        None, description="A challenger, which is judged on the log and never served. If left out, as before."
    )


class AliasMove(Result):
    target_id: str | None = Field(description="Null where the alias was deleted.")
    moved_at: datetime
    key_id: str = Field(description="Who moved it.")
    reason: str | None = None
    forced_past: list[str] = Field(default_factory=list, description="The codes of objections overruled.")
    undo: bool = Field(False, description="It took back an earlier move.")
    log: bool = False
    shadow_id: str | None = None


class AliasSummary(Result):
    name: str
    target_id: str
    log: bool = False
    shadow_id: str | None = None
    moved_at: datetime
    etag: str = Field(description="Send it as `If-Match`, to change the alias only if nobody else has.")


class Alias(AliasSummary):
    previous_target_id: str | None = Field(None, description="Where an undo would point it.")
    history: list[AliasMove] = Field(description="The newest first, and at most the last 1,000.")
    warnings: list[Notice] = Field(
        default_factory=list, description="On a move: how the new target differs for those who call it."
    )


class FromTarget(Result):
    target_id: str = Field(description="What the alias pointed at for this answer.")


class AliasPredictions(FromTarget):
    predictions: list[SetPrediction | Prediction]
    references: list[str] | None = Field(None, description="If the rows were logged: under these.")


class AliasExplanation(PatientExplanation, FromTarget):
    pass


class AliasFeatures(ModelFeatures, FromTarget):
    pass
