"""What differs between databases. The rest of the SQL is written once, and sqlglot translates it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import sqlglot
from sqlglot import exp

from plurisk.core.errors import InputError, LimitError, quoted
from plurisk.core.models.equations.form import DialectName

K = TypeVar("K")

_NUMBER = "'^( *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?0?[0-9][0-9]?)? *)$'"
# BigQuery and Snowflake take no longer query.
_MOST_CHARACTERS = 1_000_000
_PLAIN_NAME = re.compile("[A-Za-z][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Dialect:
    """`text` is a template over a `column` of any type, and `is_number` and `number` over both.

    `name` is sqlglot's. Without one, the SQL is left as it was written, which suits SQLite and PostgreSQL.
    """

    name: str | None
    text: str
    is_number: str
    number: str
    bounded: str = "CASE WHEN {x} > {most} THEN {most} WHEN {x} < -{most} THEN -{most} ELSE {x} END"
    # Its 4-byte floats can only be read by widening them, which turns 37.1 into 37.09999847.
    widens_reals: bool = False
    capitalises: bool = False
    forbidden: str = ""
    subqueries: bool = True

    def column(self, name: str) -> str:
        """A plain name is spelled as the database keeps one that was given without quotes."""
        if found := set(name) & set(self.forbidden):
            raise InputError(f"In {self.name}, a column's name can't hold {quoted(found)}, as '{name}' does.")
        return _quoted(name.upper() if self.capitalises and _PLAIN_NAME.fullmatch(name) else name, '"')

    def let(self, alias: str, values: dict[K, str], body: Callable[[dict[K, str]], str]) -> str:
        """The `body`, given what to call each of the `values`, so that they are worked out once."""
        if self.subqueries and values:
            names, source = self.source(alias, values)
            return f"(SELECT {body(names)}\nFROM {source})"
        # Marks first, which no user's text can hold, so that a body that would grow too long never does.
        marks = {key: f"\0{alias}{k}\0" for k, key in enumerate(values)}
        meant = {mark: f"({values[key]})" for key, mark in marks.items()}
        parts = [meant.get(part, part) for part in re.split(r"(\x00\w+\x00)", body(marks))]
        self._check_length(sum(map(len, parts)))
        return "".join(parts)

    def _check_length(self, length: int) -> None:
        if self.name and length > _MOST_CHARACTERS:
            raise LimitError(
                f"For {self.name}, an expression may have {_MOST_CHARACTERS:,} characters, and this model's "
                "has more. Use a batch prediction, or a model with fewer terms."
            )

    def source(self, alias: str, values: dict[K, str]) -> tuple[dict[K, str], str]:
        """A subquery without a table of its own, so that it reads the row in hand."""
        names = {key: f"{alias}_{k}" for k, key in enumerate(values, 1)}
        columns = ",\n  ".join(f"{values[key]} AS {name}" for key, name in names.items())
        # The limit keeps the database from copying each value's expression to wherever it is used.
        return names, f"(SELECT\n  {columns}\n{'' if self.name else 'LIMIT 1'}) AS {alias}s"

    def translated(self, sql: str) -> str:
        if self.name is None:
            return sql
        self._check_length(len(sql))
        tree = sqlglot.parse_one(sql)
        for node in list(tree.find_all(exp.Literal)):
            if node.is_string and self.name == "tsql":
                node.replace(exp.National(this=node.this))
            elif not node.is_string and "." in node.this and "e" not in node.this:
                # Otherwise it is a decimal, whose arithmetic may drop digits.
                node.set("this", f"{node.this}e0")
        if self.name == "oracle":
            _for_old_oracle(tree)
        return tree.sql(
            self.name, copy=False, pretty=self.subqueries, unsupported_level=sqlglot.ErrorLevel.RAISE
        )


def _for_old_oracle(tree: exp.Expr) -> None:
    """Before release 23 it has no list of values, and no query without a table."""
    for values in list(tree.find_all(exp.Values)):
        names = values.alias_column_names
        rows = [exp.select(*map(exp.alias_, row.expressions, names)) for row in values.expressions]
        query = exp.union(*rows, distinct=False, copy=False) if rows[1:] else rows[0]
        values.replace(query.subquery(values.alias, copy=False))
    for select in list(tree.find_all(exp.Select)):
        if not select.args.get("from_"):
            select.from_("dual", copy=False)


# SQLite takes the type NAME for a number, and the pattern for a position before the start. It then finds the
# sides equal only if all of the text is a number. PostgreSQL takes NAME for text, so the pattern decides.
# And by way of NAME, SQLite keeps all of a float's digits, while PostgreSQL reads a real as it was typed.
_COMMON = Dialect(
    None,
    "CAST({column} AS TEXT)",
    f"SUBSTRING({{text}}, {_NUMBER}) = CAST({{text}} AS NAME)",
    "CAST(CAST({column} AS NAME) AS DOUBLE PRECISION)",
)
_MATCHES = f"REGEXP_LIKE({{text}}, {_NUMBER})"
_SQL_SERVER = Dialect(
    "tsql",
    "CAST({column} AS NVARCHAR(4000))",
    "{text} LIKE '%[0-9]%' AND NOT {text} LIKE '%[^-+0-9.eE ]%' AND TRY_CAST({column} AS DOUBLE) IS NOT NULL",
    "TRY_CAST({column} AS DOUBLE)",
    widens_reals=True,
)
DIALECTS: dict[DialectName, Dialect] = {
    "sqlite": _COMMON,
    "postgres": _COMMON,
    "postgresql": _COMMON,
    "duckdb": Dialect("duckdb", _COMMON.text, _MATCHES, "TRY_CAST(TRIM({text}) AS DOUBLE)"),
    "tsql": _SQL_SERVER,
    "sqlserver": _SQL_SERVER,
    "oracle": Dialect(
        "oracle",
        "CAST({column} AS VARCHAR(4000))",
        _MATCHES,
        "TO_BINARY_DOUBLE({column})",
        widens_reals=True,
        capitalises=True,
        forbidden='"',
    ),
    # Its text of a float has too few digits, and it can't run such subqueries as ours.
    "snowflake": Dialect(
        "snowflake",
        "CAST({column} AS VARCHAR)",
        _MATCHES,
        "CAST(TO_VARIANT({column}) AS DOUBLE)",
        "LEAST(GREATEST({x}, -{most}), {most})",
        capitalises=True,
        subqueries=False,
    ),
    "bigquery": Dialect(
        "bigquery", _COMMON.text, _MATCHES, "TRY_CAST(TRIM({text}) AS DOUBLE)", forbidden="`\\\n\r"
    ),
}


def number(value: float) -> str:
    """In brackets if negative, since two minus signs would start a comment."""
    text = repr(float(np.clip(value, -1e125, 1e125)))
    return f"({text})" if text.startswith("-") else text


def string(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(
            "A name or a level holds the character NUL, which SQL can't. Remove it from the data."
        )
    return mark + text.replace(mark, mark * 2) + mark
