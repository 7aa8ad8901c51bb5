"""What a model's logged patients are held against, and how their outcomes are read."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcome.event_codes import each_code, level_of
from plurisk.core.cohort.outcome.kinds import Binary, Multiclass, TimeToEvent
from plurisk.core.errors import InputError, quoted
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.matrix import Feature
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.models.imported_parts import gives_points, lower_is_riskier
from plurisk.core.models.model import Model
from plurisk.core.tables.table import label, match
from plurisk.core.values import Code, Floats, Result

INPUT_BINS = 10

_MOST_INPUTS = 100
# In thousandths, so that every usual threshold is an edge.
RISK_EDGES = np.r_[np.arange(1, 10) / 10, 1:100, 100:300:5, 300:1000:10] / 1000
_LOWER, _UPPER = [0, 0.01, 0.1, 0.25], [0.5, 0.75, 0.9, 0.99, 1]
_FARTHEST = 1000
_UNCERTAINTY = 0.04, 0.09


class Input(Result):
    """A number is binned by its `cuts`. A category has a bin for each of its `commonest`, and one more."""

    name: str
    position: int
    cuts: list[float] | None = None
    commonest: dict[int, str] = Field(default_factory=dict)
    mean: float = 0
    sd: float = 1

    @classmethod
    def of(cls, feature: Feature, position: int, values: Floats) -> Self:
        if feature.levels is not None:
            order = np.argsort(
                -np.bincount(values.astype(np.int64), minlength=len(feature.levels)), kind="stable"
            )
            commonest = {k: feature.levels[k] for k in order[: INPUT_BINS - 1].tolist()}
            return cls(name=feature.name, position=position, commonest=commonest)
        lower, upper = (np.quantile(values, shares, method="nearest") for shares in (_LOWER, _UPPER))
        cuts = [*lower, *np.nextafter(upper, np.inf)]
        return cls(name=feature.name, position=position, cuts=cuts, mean=values.mean(), sd=values.std() or 1)

    def marks(self, matrix: Floats) -> Floats:
        """For each row, a 1 in its bin, and then its standard score. A gap has only zeros."""
        values, marks = matrix[:, self.position], np.zeros((len(matrix), INPUT_BINS + 1))
        rows = np.flatnonzero(values == values)
        if self.cuts is None:
            own = values[rows, None] == [*self.commonest]
            marks[rows, np.where(own.any(axis=1), own.argmax(axis=1), INPUT_BINS - 1)] = 1
        else:
            marks[rows, np.searchsorted(self.cuts, values[rows], side="right")] = 1
            marks[rows, -1] = ((values[rows] - self.mean) / self.sd).clip(-_FARTHEST, _FARTHEST)
        return marks


class Baseline(Result):
    """Tallies mean nothing without it, so it is stored with them.

    `bins` holds how many of the cohort's `rows` lay in each input's bins, and `edges` bin the predictions.
    `codes` gives each of the outcome's codes its meaning: 1 for the event, 0 for none so far, 2 for a rival.
    `error` is a number's usual one, and `uncertainty` the standard error of a risk's level, in log odds.
    """

    scale: Literal["risk", "number", "points"]
    lower_is_riskier: bool
    class_name: str | None
    output: int
    horizon: float | None
    codes: dict[str, int]
    labels: dict[str, str]
    edges: list[float]
    mean: float
    error: float
    uncertainty: float
    rows: int
    inputs: list[Input]
    bins: list[list[float]]

    @classmethod
    def of(cls, model: Model, matrix: Floats, appraisal: Appraisal, levels: Sequence[str]) -> Self:
        """`matrix` is a sample of its cohort, and `levels` are those of the outcome's column."""
        assert model.influence
        outcome, known = model.question.outcome, matrix == matrix
        scale = (
            "points" if gives_points(model.pipeline) else "number" if outcome.type == "continuous" else "risk"
        )
        output = model.classes.index(appraisal.class_) if appraisal.class_ else 0
        values = model.predict(matrix)[:, output]
        values = values[np.isfinite(values)]
        edges = np.unique(np.quantile(values, np.linspace(0, 1, 201), method="nearest"))
        leading = [j for j in np.argsort(-model.influence.sizes, kind="stable").tolist() if known[:, j].any()]
        inputs = [Input.of(model.features[j], j, matrix[known[:, j], j]) for j in leading[:_MOST_INPUTS]]
        column = outcome.event if isinstance(outcome, TimeToEvent) else outcome.column
        return cls(
            scale=scale,
            lower_is_riskier=lower_is_riskier(model.pipeline),
            class_name=appraisal.class_,
            output=output,
            horizon=outcome.horizon if isinstance(outcome, TimeToEvent) else None,
            codes=_codes(model, appraisal, levels),
            labels=model.conventions.labels.get(column, {}),
            edges=(RISK_EDGES if scale == "risk" else edges).tolist(),
            mean=values.mean(),
            error=(appraisal.metrics["rmse"].value or 1) if outcome.type == "continuous" else 1,
            uncertainty=_uncertainty(appraisal),
            rows=len(matrix),
            inputs=inputs,
            bins=[one.marks(matrix)[:, :INPUT_BINS].sum(axis=0).tolist() for one in inputs],
        )

    def spelled(self, cell: Code) -> str:
        """A reported outcome as the cohort wrote it. Where its codes are words, 1 is the event too."""
        text = self.labels.get(label(cell), label(cell))
        if not self.codes:
            if isinstance(cell, bool) or not _is_number(text):
                raise InputError("The outcome must be a number.")
            return text
        codes, answer = [*self.codes], level_of(text, ["0", "1"])
        if len(found := match(text, codes)) == 1:
            return found[0]
        if answer and level_of(0, codes) and level_of(1, codes):
            return level_of(answer, codes) or text
        is_words = not any(_is_number(one) or level_of(one, ["0", "1"]) for one in codes)
        if answer and is_words and not self.class_name:
            meant = [one for one in codes if self.codes[one] == int(answer)]
            if meant:
                return meant[0]
        raise InputError(f"The outcome must be one of the model's codes, which are {quoted(codes)}.")

    def meaning(self, outcome: str | None) -> float:
        """Of what `spelled` gave. NaN if there is none, or it was another target's."""
        if self.codes:
            return self.codes.get(outcome or "", np.nan)
        return float(outcome) if outcome and _is_number(outcome) else np.nan


def _uncertainty(appraisal: Appraisal) -> float:
    """Within bounds, since a model from a small cohort may be off by enough to matter."""
    level = appraisal.calibration.intercept
    error = np.inf if level.low is None or level.high is None else (level.high - level.low) / (2 * Z_95)
    return float(np.clip(error, *_UNCERTAINTY))


def _codes(model: Model, appraisal: Appraisal, levels: Sequence[str]) -> dict[str, int]:
    match outcome := model.question.outcome:
        case Binary():
            others = levels if outcome.negative is None else each_code(outcome.negative)
            return dict.fromkeys(others, 0) | dict.fromkeys(each_code(outcome.positive), 1)
        case Multiclass():
            return {name: int(name == appraisal.class_) for name in model.classes}
        case TimeToEvent():
            lists = [outcome.censored or [0], outcome.positive, outcome.competing]
            return {code: meaning for meaning, codes in enumerate(lists) for code in each_code(codes)}
    return {}


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < 1e100
    except ValueError:
        return False
