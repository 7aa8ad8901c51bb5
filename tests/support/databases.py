"""Databases in which an equation's SQL runs."""

import sqlite3
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import psycopg
import sqlglot
from sqlglot import exp

RUN = ["sqlite", "postgres", "duckdb"]
# No such server is at hand. Their SQL is translated for DuckDB, which checks its logic but not its syntax.
TRANSLATED = ["tsql", "oracle", "snowflake", "bigquery"]


class Warehouse:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def fill(self, rows, types):
        """The table `cohort`, with a column of each of these types, by name."""
        columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in types.items())
        self.connection.execute("DROP TABLE IF EXISTS cohort")
        self.connection.execute(f"CREATE TABLE cohort (id INTEGER, {columns})")
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * (1 + len(types)))
        cells = [(i, *(row[name] for name in types)) for i, row in enumerate(rows)]
        self.connection.cursor().executemany(f"INSERT INTO cohort VALUES ({marks})", cells)

    def values(self, expression):
        query = f"SELECT {expression} FROM cohort ORDER BY id"
        if self.dialect in TRANSLATED:
            query = sqlglot.parse_one(query, read=self.dialect).transform(_for_duckdb).sql("duckdb")
        return [value for (value,) in self.connection.execute(query).fetchall()]

    def risks(self, expression):
        return np.array(self.values(expression), dtype=float)


def _for_duckdb(node):
    """What sqlglot doesn't translate."""
    if isinstance(node, exp.Like) and (pattern := node.expression.name).startswith("%["):
        found = exp.RegexpLike(this=node.this, expression=exp.Literal.string(pattern.strip("%")))
        return exp.not_(found) if node.args.get("negate") else found
    if isinstance(node, exp.Bracket):
        return exp.func("list_extract", node.this, exp.Literal.number(int(node.expressions[0].name) + 1))
    if isinstance(node, exp.DataType) and node.is_type("float"):
        return exp.DataType.build("double")
    return node


@contextmanager
def open_warehouse(dialect, request):
    if dialect == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif dialect == "postgres":
        url = request.getfixturevalue("postgres").new_database().replace("+psycopg", "")
        connection = psycopg.connect(url, autocommit=True)
    else:
        connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        connection.execute("CREATE TABLE dual AS SELECT 1 AS dummy")
        connection.execute("CREATE MACRO to_binary_double(x) AS CAST(x AS DOUBLE)")
        connection.execute("CREATE MACRO to_variant(x) AS x")
    with closing(connection):
        yield Warehouse(dialect, connection)
