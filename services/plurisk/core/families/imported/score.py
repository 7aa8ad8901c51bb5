"""Predictions that are already in the table, such as a vendor's."""

from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.cohort.outcome.times import numeric_column
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import InputError
from plurisk.core.families.imported.base import Brought, Import
from plurisk.core.matrix import Feature
from plurisk.core.models.imported_parts import GivenScore, Points
from plurisk.core.models.links import Identity, Link, Probability, Sigmoid
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.tables.table import Table
from plurisk.core.values import Notice, Remedy

Scale = Literal["probability", "percent", "log_odds", "points", "value"]

# Each scale's link, and the score that means certainty.
_SCALES: dict[Scale, tuple[Link, float | None]] = {
    "probability": (Probability(), 1.0),
    "percent": (Probability(), 100.0),
    "log_odds": (Sigmoid(), None),
    "points": (Points(), None),
    "value": (Identity(), None),
}


def _rescaled(scale: str) -> Remedy:
    return Remedy.question(f"The scale is {scale.replace('_', ' ')}", model={"scale": scale})


class ColumnScore(Import):
    """A column that holds each patient's prediction. Rows without one are left out."""

    family: Literal["score"] = "score"
    column: str
    scale: Scale = Field(
        "probability", description="Points only rank patients. `value` is for a continuous outcome."
    )

    def settings(self) -> dict[str, JsonValue]:
        return {"column": self.column, "scale": self.scale}

    def bring(self, table: Table, observed: Observed) -> Brought:
        kind, name = observed.target.kind, numeric_column(table, self.column, "/column").name
        if kind == "multiclass":
            raise InputError("One column can't give a probability for each class. Ask about one class.")
        if (kind == "continuous") != (self.scale == "value"):
            scales = "'value'" if kind == "continuous" else "'probability', 'percent', 'log_odds' or 'points'"
            raise InputError(f"For a {kind} outcome, the scale is {scales}.", "/scale")
        (link, most), values = _SCALES[self.scale], table.numbers(name)
        basis, values = GivenScore(name, most), values[~np.isnan(values)]
        try:
            basis.expand(values)
        except InputError as error:
            fitting = {
                "percent": values.min() >= 0 and values.max() <= 100,
                "points": True,
                "log_odds": values.min() < 0,
            }
            remedies = [_rescaled(scale) for scale, fits in fitting.items() if fits]
            raise InputError(error.detail, "/scale", remedies) from None
        if np.ptp(values) == 0:
            raise InputError(f"Column '{name}' gives every patient the same score.", "/column")
        warnings = []
        if self.scale == "percent" and values.max() <= 1:
            message = f"No value of '{name}' is above 1%. If 0.2 means 20%, the scale is 'probability'."
            warnings.append(
                Notice(
                    code="doubtful_scale",
                    message=message,
                    columns=[name],
                    remedies=[_rescaled("probability")],
                )
            )
        features = (Feature(name),)
        predictor = Linear(np.array([[1 / (most or 1)]]), np.zeros(1))
        function = Pipeline(Encoder.of(features, {0: basis}), predictor, link)
        return Brought(features, function, table.conventions, warnings, needs_every_value=True)
