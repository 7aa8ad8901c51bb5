"""Conditions on a row, and their words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from plurisk.core.values import Code, Spec
from plurisk.core.wording import joined, listed

Op = Literal["=", "!=", "<", "<=", ">", ">=", "in", "not_in", "starts_with", "missing", "present"]
_WORDS = {
    "=": "is",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
    "in": "is",
    "not_in": "is not",
    "starts_with": "starts with",
    "missing": "is missing",
    "present": "is present",
}


class Condition(Spec):
    """An empty cell meets no condition but `missing`. A date stands for its whole day, month or year."""

    column: str
    op: Op
    value: Code | Annotated[list[Code], Field(min_length=1, max_length=10_000)] | None = Field(
        None, description="A list for `in` and `not_in`, and optionally for `starts_with`."
    )

    @model_validator(mode="after")
    def _value_fits(self) -> Self:
        if (self.value is None) != (self.op in ("missing", "present")):
            raise ValueError(f"The op {self.op} {'needs a' if self.value is None else 'takes no'} value")
        if isinstance(self.value, list) and self.op not in ("in", "not_in", "starts_with"):
            raise ValueError(f"The op {self.op} takes one value. For a list, use in or not_in")
        return self

    @property
    def values(self) -> list[Code]:
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]

    @property
    def options(self) -> list["Condition"]:
        return [self]

    @property
    def words(self) -> str:
        shown = (
            f"'{one}'" if isinstance(one, str) else str(one).lower().removesuffix(".0") for one in self.values
        )
        return f"'{self.column}' {_WORDS[self.op]} {listed(shown, 10, 'or')}".rstrip()


class AnyOf(Spec):
    any: list[Condition] = Field(min_length=1, max_length=100, description="At least one must hold.")

    @property
    def options(self) -> list[Condition]:
        return self.any

    @property
    def words(self) -> str:
        return joined([one.words for one in self.any], "or")


Where = Annotated[list[Condition | AnyOf], Field(max_length=100)]


def columns_in(where: Iterable[Condition | AnyOf]) -> list[str]:
    return list(dict.fromkeys(option.column for one in where for option in one.options))


def located(where: Sequence[Condition | AnyOf], pointer: str) -> Iterator[tuple[Condition, str]]:
    """Every simple condition, with its place in the request."""
    for k, one in enumerate(where):
        for j, option in enumerate(one.options):
            yield option, f"{pointer}/{k}" + f"/any/{j}" * isinstance(one, AnyOf)
