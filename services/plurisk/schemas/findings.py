from pydantic import Field

from plurisk.core.values import Finding, Result


class Findings(Result):
    items: list[Finding] = Field(description="Warnings that undermine the result come first.")
