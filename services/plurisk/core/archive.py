"""The stored form of models: versioned JSON and plain arrays in a zip file. Never a pickle.

A class joins the format under a tag that may never change. Its fields are stored by name, so a field
added later needs a default, and any other change needs a new `FORMAT_VERSION` and an upgrade in `load`.
"""

import dataclasses
import io
import json
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from plurisk.core.errors import InputError

FORMAT_VERSION = 1

T = TypeVar("T")

_classes: dict[str, type] = {}
_tags: dict[type, str] = {}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass or a Pydantic model be archived."""

    def register(cls: type[T]) -> type[T]:
        _classes[tag], _tags[cls] = cls, tag
        return cls

    return register


def dump(value: object) -> bytes:
    """Archive stored classes, arrays, tuples and JSON scalars, nested in any way."""
    arrays: dict[str, Any] = {}

    def describe(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            name = f"array_{len(arrays)}"
            arrays[name] = part
            return {"array": name}
        if isinstance(part, tuple):
            return [describe(item) for item in part]
        if isinstance(part, BaseModel):
            return {"class": _tags[type(part)], "json": part.model_dump(mode="json")}
        if dataclasses.is_dataclass(part):
            fields = {f.name: describe(getattr(part, f.name)) for f in dataclasses.fields(part) if f.init}
            return {"class": _tags[type(part)], "fields": fields}
        return part.item() if isinstance(part, np.generic) else part

    manifest = json.dumps({"version": FORMAT_VERSION, "value": describe(value)})
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def load(data: bytes, expected: type[T]) -> T:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        manifest = json.loads(arrays["manifest"].tobytes())
        if manifest["version"] > FORMAT_VERSION:
            raise InputError(
                f"This model is stored in format {manifest['version']}, and this release reads formats "
                f"up to {FORMAT_VERSION}. Upgrade plurisk."
            )

        def build(part: Any) -> Any:
            if isinstance(part, list):
                return tuple(build(item) for item in part)
            if not isinstance(part, dict):
                return part
            if "array" in part:
                return arrays[part["array"]]
            cls: Any = _classes[part["class"]]
            if "json" in part:
                return cls.model_validate(part["json"])
            return cls(**{name: build(field) for name, field in part["fields"].items()})

        value = build(manifest["value"])
    if not isinstance(value, expected):
        raise TypeError(f"The archive holds a {type(value).__name__}, not a {expected.__name__}.")
    return value
