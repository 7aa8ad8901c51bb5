from pydantic import Field

from plurisk.core.values import Result


class Dependent(Result):
    id: str
    kind: str
    name: str | None


class Dependents(Result):
    """What deleting something with `cascade` would take along, as things stand."""

    results: list[Dependent] = Field(description="All that was made from it, directly or not.")
    job_ids: list[str] = Field(description="The unfinished jobs that would be cancelled.")
    aliases: list[str] = Field(description="These serve it, or one of `results`, and so forbid the deletion.")
