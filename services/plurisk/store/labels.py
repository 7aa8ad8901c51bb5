"""Labels as a column that a list can be filtered by."""

from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, SQLColumnExpression, func


def label_terms(labels: Mapping[str, str] | Sequence[str]) -> str:
    """Every way of asking for these labels, each on a line of its own. No label holds a line break."""
    terms = list(labels)
    if isinstance(labels, Mapping):
        terms += [f"{key}{sign}{value}" for key, value in labels.items() for sign in ":="]
    else:
        terms += [label.partition(sign)[0] for label in labels for sign in ":=" if sign in label]
    return "".join(f"\n{term}\n" for term in terms)


def has_label(terms: SQLColumnExpression[str], term: str) -> ColumnElement[bool]:
    # Not LIKE, which on SQLite ignores case.
    return func.replace(terms, f"\n{term}\n", "") != terms
