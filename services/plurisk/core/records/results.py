"""What an extracted dataset says of how it was made."""

from pydantic import Field

from plurisk.core.values import Result


class Stage(Result):
    """What is left after one step in the flow of patients."""

    step: str
    rows: int
    patients: int = Field(description="Or stays, if the recipe has `stay_id`.")


class Extracted(Result):
    applies: str = Field(description="When a prediction applies, such as `24 hours after “admitted”`.")
    flow: list[Stage]
    in_words: list[str] = Field(description="The recipe, a sentence for each of its parts.")
