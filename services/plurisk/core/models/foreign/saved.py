"""A booster's file: its trees, and what it says of its features."""

import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from plurisk.core.errors import InputError, quoted
from plurisk.core.models.foreign.form import MOST_INPUTS, MOST_TREES, Forest, LinkName, damaged, too_large
from plurisk.core.tables.table import label
from plurisk.core.values import Code

Library = Literal["XGBoost", "LightGBM"]

_READER = Path(__file__).with_name("libraries.py")
_OF_NUMBERS = "regression", "regression_l1", "huber", "fair", "quantile", "mape"
_OF_NUMBERS_IN_XGBOOST = "squarederror", "linear", "absoluteerror", "pseudohubererror", "quantileerror"
_LINKS: dict[Library, dict[str, LinkName]] = {
    "XGBoost": {"binary:logistic": "logit", "reg:logistic": "logit"}
    | {"multi:softprob": "softmax", "multi:softmax": "softmax"}
    | {f"reg:{name}": "identity" for name in _OF_NUMBERS_IN_XGBOOST},  # type: ignore[dict-item]
    "LightGBM": {"binary": "logit", "cross_entropy": "logit", "multiclass": "softmax"}
    | dict.fromkeys(_OF_NUMBERS, "identity"),  # type: ignore[dict-item]
}


class About(BaseModel):
    """A feature's `levels` are in the order of their codes, and None if the file garbles them.

    LightGBM lists those of a DataFrame's categories without saying whose they are. `ranges` are of the values
    or the codes in training.
    """

    objective: str
    width: int = Field(ge=1, le=MOST_INPUTS)
    names: list[str] = Field(fail_fast=True)
    categorical: set[int]
    levels: dict[int, list[Code] | None] = {}
    unplaced_levels: list[list[Code]] = Field([], max_length=MOST_INPUTS, fail_fast=True)
    ranges: list[tuple[float, float] | None] = []
    trees_in_a_round: int = Field(ge=1)
    best_rounds: int | None = None
    of_scikit_learn: bool = False
    zero_is_a_gap: bool = False

    def link(self, library: Library) -> LinkName:
        if (link := _LINKS[library].get(self.objective)) is None:
            raise InputError(
                f"The objective '{self.objective[:80]}' isn't supported. These are: "
                f"{quoted(_LINKS[library])}.",
                "/content",
            )
        return link

    def placed_levels(self, held: Callable[[int], Iterable[str] | None]) -> dict[int, list[Code] | None]:
        """By feature, with None where it may have levels, but the file doesn't show which.

        `held` gives the first levels that a feature has in the data at hand, if it is there.
        """
        lists = self.unplaced_levels

        def suits(j: int, levels: list[Code]) -> bool:
            ends = self.ranges[j] if j < len(self.ranges) else None
            if ends and not (-1 <= ends[0] <= ends[1] < len(levels) and ends[0] % 1 == ends[1] % 1 == 0):
                return False
            own = {one.casefold() for one in held(j) or ()}
            return 2 * len(own & {label(one).casefold() for one in levels}) >= min(len(own), len(levels))

        def in_turn(features: Iterable[int], each: list[list[Code]]) -> list[int]:
            found: list[int] = []
            for j in features:
                if len(found) < len(each) and suits(j, each[len(found)]):
                    found.append(j)
            return found

        if not lists:
            return self.levels
        # An ordered category has levels too, though LightGBM splits it as a number.
        for among in sorted(self.categorical), range(self.width):
            if len(first := in_turn(among, lists)) == len(lists):
                last = in_turn(reversed(among), lists[::-1])[::-1]
                found: dict[int, list[Code] | None] = {}
                for low, high, levels in zip(first, last, lists, strict=True):
                    # Of two columns that it could be for, one that holds other values isn't its.
                    could = [low] if low == high else [j for j in range(low, high + 1) if suits(j, levels)]
                    plain = levels == list(range(len(levels)))
                    found |= dict.fromkeys(could, levels if low == high else [] if plain else None)
                return found
        return dict.fromkeys(self.categorical)


def read_saved(library: Library, data: bytes) -> tuple[Forest, About]:
    """In a process whose time and memory go by the file's size."""
    if max(data.count(b"\nTree="), data.count(b"{") // 2, data.count(b"[") // 16) > MOST_TREES + 100:
        raise too_large()
    seconds, memory = 3 + len(data) // 10**6, 2**27 + 40 * len(data)
    command = [sys.executable, "-P", str(_READER), library, str(seconds), str(memory)]
    with tempfile.TemporaryDirectory() as folder:
        own = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TMPDIR": folder}
        done = subprocess.run(
            command, input=data, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | own
        )
    if done.returncode:
        raise damaged(f"{library}'s file made its reader fail")
    with np.load(io.BytesIO(done.stdout)) as file:
        arrays = dict(file)
    facts = json.loads(arrays["facts"].tobytes())
    if "fault" in facts:
        raise InputError(f"{library}'s file can't be used. {facts['fault']}", "/content")
    try:
        about = About.model_validate_json(arrays["facts"].tobytes())
    except ValidationError:
        raise damaged("what it says of its features makes no sense") from None
    return Forest.of(arrays, about.width), about
