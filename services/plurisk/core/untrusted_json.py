"""JSON that anyone may have written, measured before it is parsed and validated to its first faults."""

from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import SchemaValidator, core_schema

from plurisk.core.errors import LimitError

_PIECE_BYTES = 2**18
# Once parsed and validated, these take about so many times the memory of a number.
_CONTAINER, _TEXT, _NEW_TEXT = 6, 1, 2
_MOST_UNKNOWN_FIELDS = 20
# A name in a list takes about as long to check as so many fields.
_NAME = 10


class Bulk(NamedTuple):
    """How deeply it nests, and its `values`, with lists, objects and texts counted by their memory."""

    depth: int
    values: int


def bulk_of(text: bytes) -> Bulk:
    """Without parsing, which would recurse that deep, and take up to thirty times the text's size."""
    text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    inside, level, depth, values = 0, 0, 0, 0
    for start in range(0, len(text), _PIECE_BYTES):
        parts = text[start : start + _PIECE_BYTES].split(b'"')
        outside, texts = b"".join(parts[inside::2]), parts[1 - inside :: 2]
        inside = (inside + len(parts) - 1) % 2
        marks = np.frombuffer(outside, np.uint8) | 0x20  # which makes a square bracket a curly one
        opens = marks == ord("{")
        levels = level + np.cumsum(opens.astype(np.int32) - (marks == ord("}")))
        level, depth = int(levels[-1]) if len(levels) else level, int(levels.max(initial=depth))
        values += outside.count(b",") + _CONTAINER * int(opens.sum())
        values += _TEXT * max(len(texts) - outside.count(b":"), 0) + _NEW_TEXT * len(set(texts))
    return Bulk(depth, values)


def validated(cls: Any, given: Any, most_values: int) -> Any:
    """It gives up on a list or an object at its first fault, where pydantic would report a million."""
    return _hasty_validator(cls).validate_python(
        given, context={"fields": most_values // 2, "keys": most_values // (2 * _NAME)}
    )


@cache
def _hasty_validator(cls: Any) -> SchemaValidator:
    return SchemaValidator(_hasty(TypeAdapter(cls).core_schema), _use_prebuilt=False)


def _spend(info: core_schema.ValidationInfo[Any], fields: int) -> None:
    info.context["fields"] -= fields
    if info.context["fields"] < 0:
        raise LimitError("This request holds too many objects and names.")


def _few_names(given: Any, info: core_schema.ValidationInfo[Any]) -> Any:
    """Each is looked up many times over."""
    _spend(info, _NAME * len(given) if isinstance(given, list) else 0)
    return given


def _few_keys(given: Any, info: core_schema.ValidationInfo[Any]) -> Any:
    """One object may hold as many names as a list. They aren't summed, since each row repeats them."""
    if isinstance(given, dict) and len(given) > info.context["keys"]:
        _spend(info, _NAME * len(given))
    return given


def _hasty(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(map(_hasty, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    data = ("default", "expected", "members", "metadata", "serialization") if isinstance(kind, str) else ()
    own = {key: part if key in data else _hasty(part) for key, part in schema.items()}
    if kind == "list" and own.get("items_schema", {}).get("type") == "str":
        return core_schema.with_info_before_validator_function(_few_names, own | {"fail_fast": True})
    if kind == "dict":
        return core_schema.with_info_before_validator_function(_few_keys, own | {"fail_fast": True})
    if kind in ("list", "set", "frozenset", "tuple"):
        return own | {"fail_fast": True}
    if kind != "model-fields":
        return own
    known = {name for key, field in own["fields"].items() for name in (key, field.get("validation_alias"))}

    def few_unknown(given: Any, info: core_schema.ValidationInfo[Any]) -> Any:
        # An empty object costs as much as the defaults that it is given.
        _spend(info, len(known) + 2)
        if not isinstance(given, dict) or len(given) <= len(known) + _MOST_UNKNOWN_FIELDS:
            return given
        unknown = islice((key for key in given if key not in known), _MOST_UNKNOWN_FIELDS)
        return {key: given[key] for key in [*unknown, *(given.keys() & known)]}

    return core_schema.with_info_before_validator_function(few_unknown, own)
