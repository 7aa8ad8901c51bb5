"""Reading an archive that anyone may have written.

Sizes are bounded before anything is unpacked, and each field must have the type that its class declares.
"""

import base64
import dataclasses
import io
import json
import math
import tokenize
import types
import typing
import zipfile
import zlib
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.lib import format as npy
from pydantic import BaseModel

from plurisk.core.errors import InputError, LimitError
from plurisk.core.models import archive
from plurisk.core.models.average import Average
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import Uncertainty
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.models.sharing.checks import SHAREABLE, check_groups, check_model, malformed
from plurisk.core.models.sharing.form import SharedModel
from plurisk.core.untrusted_json import bulk_of, validated

MOST_BYTES = 2**27
_MOST_MANIFEST_BYTES = 2**24
_MOST_MANIFEST_VALUES = 2_000_000
_MOST_MEMBERS = 10_000
_MOST_DEPTH = 40
_KINDS_OF: dict[Any, Any] = {
    PredictionFunction: Pipeline | Average | Recalibrated,
    Uncertainty: ScoreUncertainty,
}
# What the readers of zip, npy, JSON and base64 raise on damage, and a lookup in a manifest of the wrong form.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    SyntaxError,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
    OverflowError,
)


def read_shared(data: bytes) -> SharedModel:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            shared: SharedModel = _Reader(file).read()
    except _DAMAGE:
        raise InputError(
            "This is no archive of a plurisk model, or it was damaged on the way.", "/content"
        ) from None
    check_model(shared.model)
    check_groups(shared.unfollowed, shared.model.features)
    return shared


def read_arrays(data: bytes) -> dict[str, np.ndarray]:
    """Those of an .npz file."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            reader, names = _Reader(file), [name.removesuffix(".npy") for name in file.namelist()]
            return {name: reader.member(name) for name in names}
    except _DAMAGE:
        raise malformed("its arrays were damaged on the way") from None


class _Reader:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file, self._members = file, {one.filename: one for one in file.infolist()}
        sizes = [one.file_size for one in self._members.values()]
        manifest = max(
            (one.file_size for one in file.infolist() if one.filename == "manifest.npy"), default=0
        )
        if len(sizes) > _MOST_MEMBERS or sum(sizes) > MOST_BYTES or manifest > _MOST_MANIFEST_BYTES:
            raise LimitError(
                f"An archive may unpack to {MOST_BYTES >> 20} MiB in {_MOST_MEMBERS:,} arrays, of which "
                f"{_MOST_MANIFEST_BYTES >> 20} MiB may be its manifest.",
                "/content",
            )

    def read(self) -> Any:
        if bulk_of(text := self.member("manifest").tobytes()).values > _MOST_MANIFEST_VALUES:
            raise LimitError(f"An archive's manifest may hold {_MOST_MANIFEST_VALUES:,} values.", "/content")
        manifest = json.loads(text)
        if manifest["version"] > archive.FORMAT_VERSION:
            raise InputError("A later release of plurisk wrote this archive. Upgrade plurisk.", "/content")
        return self._build(manifest["value"], SharedModel, 0)

    def member(self, name: str) -> np.ndarray:
        """Each can be read once, so a manifest can't multiply one."""
        info = self._members.pop(f"{name}.npy")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError
        with self._file.open(info) as member:
            content = io.BytesIO(member.read(info.file_size))
        if npy.read_magic(content) != (1, 0):
            raise ValueError
        shape, fortran, dtype = npy.read_array_header_1_0(content)
        return _array(content.read(), dtype.str, shape, "F" if fortran else "C")

    def _build(self, part: Any, wanted: Any, depth: int) -> Any:
        if depth > _MOST_DEPTH:
            raise malformed("its parts are nested too deeply")
        options = _options(wanted)
        if isinstance(part, list):
            (item,) = [get_args(one)[0] for one in options if get_origin(one) is tuple]
            return tuple(self._build(one, item, depth + 1) for one in part)
        if not isinstance(part, dict):
            return _scalar(part, options)
        if "class" not in part:
            (dtype,) = [get_args(get_args(one)[1])[0] for one in options if get_origin(one) is np.ndarray]
            array = (
                self.member(part["array"])
                if "array" in part
                else _array(base64.b64decode(part["bytes"]), part["dtype"], part["shape"], "C")
            )
            # Kernels are compiled for each type of array, so only the declared one gets to them.
            return np.array(array.astype(dtype, casting="safe"), order="C")
        cls = archive.CLASSES.get(part["class"])
        allowed = cls is SharedModel or cls in SHAREABLE
        if not (cls and allowed and any(isinstance(one, type) and issubclass(cls, one) for one in options)):
            raise malformed("it holds a part that no shared model may have there")
        if issubclass(cls, BaseModel):
            return validated(cls, part["json"], _MOST_MANIFEST_VALUES)
        hints = _hints(cls)  # type: ignore[arg-type]  # a class is hashable
        return cls(
            **{key: self._build(own, hints[key], depth + 1) for key, own in dict(part["fields"]).items()}
        )


def _options(wanted: Any) -> list[Any]:
    # From numpy 2.5 and Python 3.12, NDArray is an alias that has to be unwrapped.
    if hasattr(get_origin(wanted), "__value__"):
        wanted = get_origin(wanted).__value__[get_args(wanted)]
    wanted = _KINDS_OF.get(wanted, wanted)
    if get_origin(wanted) in (Union, types.UnionType):
        return [option for one in get_args(wanted) for option in _options(one)]
    return [wanted]


def _scalar(value: Any, options: list[Any]) -> Any:
    if type(value) in (int, float) and float in options:
        return float(value)
    literals = [one for option in options if get_origin(option) is Literal for one in get_args(option)]
    if type(value) not in options and value not in literals:
        raise ValueError
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair, which nothing could store
    return value


def _array(data: bytes, dtype: str, shape: Any, order: Literal["C", "F"]) -> np.ndarray:
    if dtype not in ("<f8", "<f4", "<f2", "<i8", "<i4", "|b1", "|u1") or not 1 <= len(shape) <= 3:
        raise ValueError
    if not all(type(size) is int and 0 <= size <= MOST_BYTES for size in shape):
        raise ValueError
    flat = np.frombuffer(data, np.uint8) > 0 if dtype == "|b1" else np.frombuffer(data, dtype)
    if len(flat) != math.prod(shape):
        raise ValueError
    return flat.reshape(shape, order=order)


@cache
def _hints(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}
