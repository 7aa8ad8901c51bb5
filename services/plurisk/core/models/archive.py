"""The stored form of models: versioned JSON and plain arrays in a zip file. Never a pickle.

A class joins the format under a tag that may never change. Its fields are stored by name, so a field
added later needs a default, and any other change needs an upgrade in `load`. A release that makes any such
change raises `FORMAT_VERSION`, so that earlier ones refuse its archives by name.
"""

import base64
import dataclasses
import io
import json
from collections.abc import Callable
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from plurisk.core.cohort.question import Question
from plurisk.core.encoding.bases import Bands, Dummies, LevelBands, PiecewiseLinear, Positions, Ranks, Spline
from plurisk.core.encoding.copula import Copula
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.encoding.isomap import Isomap
from plurisk.core.encoding.projection import Projection
from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.compound_incidence import StratifiedIncidence, Subdistribution
from plurisk.core.models.imported_parts import AtHorizon, FlaggedLevels, FlaggedNumber, GivenScore, Points
from plurisk.core.models.incidence import CumulativeIncidence
from plurisk.core.models.influence import Influence
from plurisk.core.models.links import (
    Antilog,
    Calibrated,
    Identity,
    NotNegative,
    Probability,
    Sigmoid,
    Softmax,
)
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.activations import Exponential, Leaky, Logistic, Splines
from plurisk.core.models.predictors.kernel import Kernel
from plurisk.core.models.predictors.network import Network
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.models.scope import Scope
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.models.timing import Hazard, Timing
from plurisk.core.tables.table import Conventions

# Format 2 added the encoder's bases and interactions, a model's uncertainty, and small arrays in the JSON.
FORMAT_VERSION = 3
# A member of the zip file costs far more to open than to read, and an additive model has hundreds of arrays.
_INLINE_BYTES = 4096

T = TypeVar("T")

# All that a model may be made of.
_classes: dict[str, type] = {
    "at_horizon": AtHorizon,
    "average": Average,
    "bands": Bands,
    "bootstrap_spread": BootstrapSpread,
    "calibrated": Calibrated,
    "conventions": Conventions,
    "copula": Copula,
    "cross_validation": CrossValidation,
    "cumulative_incidence": CumulativeIncidence,
    "dummies": Dummies,
    "encoder": Encoder,
    "exponential_activation": Exponential,
    "feature": Feature,
    "flagged_levels": FlaggedLevels,
    "flagged_number": FlaggedNumber,
    "gaps": Gaps,
    "given_score": GivenScore,
    "groups": Groups,
    "hazard": Hazard,
    "identity": Identity,
    "not_negative": NotNegative,
    "antilog": Antilog,
    "influence": Influence,
    "isomap": Isomap,
    "kernel": Kernel,
    "leaky_activation": Leaky,
    "level_bands": LevelBands,
    "linear": Linear,
    "logistic_activation": Logistic,
    "model": Model,
    "network": Network,
    "piecewise_linear": PiecewiseLinear,
    "pipeline": Pipeline,
    "points": Points,
    "positions": Positions,
    "probability": Probability,
    "projection": Projection,
    "question": Question,
    "ranks": Ranks,
    "recalibrated": Recalibrated,
    "scope": Scope,
    "score_uncertainty": ScoreUncertainty,
    "sigmoid": Sigmoid,
    "softmax": Softmax,
    "spline": Spline,
    "spline_activation": Splines,
    "stratified_incidence": StratifiedIncidence,
    "subdistribution": Subdistribution,
    "timing": Timing,
    "trees": Trees,
}
_tags = {cls: tag for tag, cls in _classes.items()}
CLASSES = MappingProxyType(_classes)


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a job's working data be archived too. Whoever loads it names its class, so has imported it."""

    def register(cls: type[T]) -> type[T]:
        _classes[tag], _tags[cls] = cls, tag
        return cls

    return register


def dump(value: object) -> bytes:
    """Archive stored classes, arrays, tuples and JSON scalars, nested in any way."""
    arrays: dict[str, Any] = {}

    def describe(part: Any) -> Any:
        if isinstance(part, np.ndarray) and _is_small(part):
            text = base64.b64encode(part.tobytes()).decode()
            return {"bytes": text, "dtype": part.dtype.str, "shape": part.shape}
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


def _is_small(array: np.ndarray) -> bool:
    """And in the order in which it would come back, since BLAS rounds by the order."""
    return array.nbytes <= _INLINE_BYTES and array.dtype.kind in "biuf" and array.flags.c_contiguous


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
            if "bytes" in part:
                return (
                    np.frombuffer(base64.b64decode(part["bytes"]), part["dtype"])
                    .reshape(part["shape"])
                    .copy()
                )
            cls: Any = _classes[part["class"]]
            if "json" in part:
                return cls.model_validate(part["json"])
            return cls(**{name: build(field) for name, field in part["fields"].items()})

        value = build(manifest["value"])
    if not isinstance(value, expected):
        raise TypeError(f"The archive holds a {type(value).__name__}, not a {expected.__name__}.")
    return value
