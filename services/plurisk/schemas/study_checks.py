from pydantic import Field

from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.cohort.question import Question
from plurisk.core.values import Notice, Result
from plurisk.schemas.problems import Problem


class CheckedCohort(Result):
    question: Question = Field(description="With its defaults filled in, such as the features and the codes.")
    predicts: str = Field(description='After "the": `risk of death within 365 days`.')
    rows_used: int
    patients: int
    events: int | None = Field(description="Rows with the event, by the horizon if there is one.")
    exclusions: Exclusions
    screened: bool = Field(description="False if it is too large to look for leaks before the study runs.")
    warnings: list[Notice]


class StudyCheck(Result):
    """One of the two is null."""

    refusal: Problem | None = Field(description="What `POST /v1/studies` would answer, if not a job.")
    cohort: CheckedCohort | None
