"""From the flags that shape a regression to its settings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plurisk.cli.question import by_column, column_and_value, each_setting
from plurisk.core.errors import InputError, quoted
from plurisk.core.tables.table import Column, match

REGRESSIONS = {"binary": "logistic", "multiclass": "logistic", "continuous": "linear", "time_to_event": "cox"}

_USUAL_KNOTS = "4"
_BY_FEATURE = ("splines", "transforms", "reference", "contrasts")


@dataclass(frozen=True)
class Terms:
    splines: list[str] | None
    transforms: list[str] | None
    references: list[str] | None
    interactions: list[str] | None
    strata: str | None
    contrasts: list[str] | None
    others: Mapping[str, Any]

    def settings_for(self, columns: Sequence[Column]) -> dict[str, Any]:
        splines = by_column("--spline", self.splines, columns, _USUAL_KNOTS)
        contrasts = by_column("--contrast", self.contrasts, columns)
        each = each_setting(self.interactions, columns)
        pairs = [column_and_value("--interaction", entry, columns) for entry in each]
        settings = {
            "splines": {
                name: int(knots) if knots.isdecimal() else _numbers("--spline", name, knots)
                for name, knots in splines.items()
            },
            "transforms": by_column("--transform", self.transforms, columns),
            "reference": by_column("--reference", self.references, columns),
            "interactions": list(map(list, pairs)),
            "strata": self.strata,
            "contrasts": {name: _numbers("--contrast", name, text) for name, text in contrasts.items()},
        }
        given = {name: value for name, value in settings.items() if value}
        if twice := [name for name in given if name in self.others]:
            raise InputError(f"Give {quoted(twice)} by flags or in --settings, not both.")
        return given | dict(self.others)


def without(markers: Sequence[str], request: Mapping[str, Any], features: Sequence[str]) -> dict[str, Any]:
    """The request for the same model, less these features and every term that holds one."""
    if unknown := [marker for marker in markers if len(match(marker, features)) != 1]:
        raise InputError(f"--marker names {quoted(unknown)}, but the features are {quoted(features, 20)}.")
    left_out = [match(marker, features)[0] for marker in markers]
    if not (kept := [name for name in features if name not in left_out]):
        raise InputError("--marker names every feature, so there is no model to add them to.")

    def stays(name: str) -> bool:
        return match(name, features)[0] in kept

    model = dict(request["model"])
    for setting in set(_BY_FEATURE) & set(model):
        model[setting] = {name: value for name, value in model[setting].items() if stays(name)}
    if "interactions" in model:
        model["interactions"] = [pair for pair in model["interactions"] if all(map(stays, pair))]
    return {**request, "features": kept, "exclude": None, "model": model}


def _numbers(flag: str, name: str, text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"{flag} takes numbers with commas between them, and got '{text}' for '{name}'.")
    return numbers
