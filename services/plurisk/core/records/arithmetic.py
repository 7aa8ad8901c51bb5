"""Derived columns. A formula is parsed to a tree and worked out on arrays, never run as code or SQL."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple, Self

import numpy as np

from plurisk.core.values import Floats
from plurisk.core.wording import joined

_LONGEST, _MOST_NODES = 1_000, 200
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.USub: np.negative, ast.UAdd: np.positive, ast.Eq: np.equal, ast.NotEq: np.not_equal},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
}
_OF_ONE: dict[str, Callable[..., Any]] = {
    **{"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs, "floor": np.floor},
    **{"years": lambda days: days / 365.25, "days": lambda days: days, "hours": lambda days: days * 24},
    "year": lambda days: np.nan_to_num(days).astype("M8[D]").astype("M8[Y]").astype(float) + 1970 + 0 * days,
}
_OF_MANY: dict[str, Callable[..., Any]] = {
    "min": np.minimum,
    "max": np.maximum,
    "coalesce": lambda first, second: np.where(np.isnan(first), second, first),
}
_MAY_HOLD = (
    "A formula holds columns, numbers, + - * / **, comparisons, and "
    f"{joined([*_OF_ONE, *_OF_MANY])}. Write a name that has spaces or signs between backticks."
)


class Operand(NamedTuple):
    """A date's `values` are days since 1970, so the difference of two is in days."""

    values: Floats
    is_date: bool = False


@dataclass(frozen=True)
class Formula:
    tree: ast.expr
    names: tuple[str, ...]

    @classmethod
    @lru_cache(maxsize=1_000)
    def of(cls, text: str) -> Self:
        if len(text) > _LONGEST:
            raise ValueError(f"A formula may have {_LONGEST:,} characters.")
        spelled = {f"_quoted_{k}": name for k, name in enumerate(re.findall("`([^`]*)`", text))}
        stand_ins = iter(spelled)
        try:
            tree = ast.parse(
                re.sub("`[^`]*`", lambda _: f" {next(stand_ins)} ", text).strip(), mode="eval"
            ).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ValueError(_MAY_HOLD) from None
        if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > _MOST_NODES:
            raise ValueError(f"A formula may have {_MOST_NODES} parts.")
        return cls(tree, tuple(dict.fromkeys(_names(tree, spelled))))

    def of_columns(self, columns: Mapping[str, Operand], rows: int) -> Floats:
        """Whatever has no finite answer, such as a ratio to 0, is missing."""
        with np.errstate(all="ignore"):
            values, is_date = _value(self.tree, columns)
        if is_date:
            raise ValueError("It gives a date. Subtract another from it, for the days between.")
        return np.where(np.abs(values) <= 1e38, values, np.nan) + np.zeros(rows)


def _parts(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(name), [argument], []) if name in _OF_ONE:
            return _OF_ONE[name], [argument]
        case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in _OF_MANY:
            return lambda *values: reduce(_OF_MANY[name], values), arguments
    raise ValueError(_MAY_HOLD)


def _names(node: ast.expr, spelled: Mapping[str, str]) -> list[str]:
    """It also gives each quoted name its spelling back."""
    if isinstance(node, ast.Name):
        node.id = spelled.get(node.id, node.id)
        return [node.id]
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and abs(node.value) <= 1e38:
        return []
    return [name for part in _parts(node)[1] for name in _names(part, spelled)]


def _value(node: ast.expr, columns: Mapping[str, Operand]) -> Operand:
    if isinstance(node, ast.Name):
        return columns[node.id]
    if isinstance(node, ast.Constant):
        return Operand(np.array(node.value, np.float64))
    function, parts = _parts(node)
    operands = [_value(part, columns) for part in parts]
    values, dates = np.asarray(function(*(one.values for one in operands)), np.float64), 0
    called = node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
    if called not in _OF_MANY:
        # Else a comparison with a gap would be false, and a gap to the power of 0 would be 1.
        values = np.where(np.isnan(sum(one.values for one in operands)), np.nan, values)
    kinds = [one.is_date for one in operands]
    if function in (np.add, np.subtract):
        dates = kinds[0] + (kinds[1] if function is np.add else -kinds[1])
    elif called in _OF_MANY or isinstance(node, ast.Compare):
        dates = -1 if len(set(kinds)) > 1 else int(kinds[0] and called is not None)
    elif any(kinds) != (called == "year"):
        dates = -1
    if dates not in (0, 1):
        raise ValueError(
            "A date can be subtracted from another, compared with one, moved by days or give its year."
        )
    return Operand(values, bool(dates))
