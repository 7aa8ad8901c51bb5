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
from plurisk.core.metrics.discrimination import rank_association
from plurisk.core.metrics.significance import critical_z, logit
from plurisk.core.metrics.target import Target
from plurisk.core.models.imported_parts import GivenScore, Points
from plurisk.core.models.links import Identity, Link, Probability, Sigmoid
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.tables.table import Table
from plurisk.core.values import Floats, Notice, Remedy
from plurisk.core.wording import percent

Scale = Literal["probability", "percent", "log_odds", "points", "value"]

# Each scale's link, and the score that means certainty.
_SCALES: dict[Scale, tuple[Link, float | None]] = {
    "probability": (Probability(), 1.0),
    "percent": (Probability(), 100.0),
    "log_odds": (Sigmoid(), None),
    "points": (Points(), None),
    "value": (Identity(), None),
}


_FAR = np.log(3)


def _words(scale: str) -> str:
    return scale.replace("_", " ")


def _rescaled(scale: str) -> Remedy:
    return Remedy.question(f"The scale is {_words(scale)}", model={"scale": scale})


class ColumnScore(Import):
    """A column that holds each patient's prediction. Rows without one are left out."""

    family: Literal["score"] = "score"
    column: str
    scale: Scale = Field(
        "probability", description="Points only rank patients. `value` is for a continuous outcome."
    )
    lower_is_riskier: bool | None = Field(
        None, description="For points, such as Braden's. By default, if the outcomes clearly say so."
    )

    def settings(self) -> dict[str, JsonValue]:
        return self.model_dump(mode="json", exclude={"family"}, exclude_none=True)

    def bring(self, table: Table, observed: Observed) -> Brought:
        kind, name = observed.target.kind, numeric_column(table, self.column, "/column").name
        if kind == "multiclass":
            raise InputError("One column can't give a probability for each class. Ask about one class.")
        if (kind == "continuous") != (self.scale == "value"):
            scales = "'value'" if kind == "continuous" else "'probability', 'percent', 'log_odds' or 'points'"
            raise InputError(f"For a {kind} outcome, the scale is {scales}.", "/scale")
        if self.lower_is_riskier and self.scale != "points":
            raise InputError("Only points can run the other way.", "/lower_is_riskier", [_rescaled("points")])
        (link, most), column = _SCALES[self.scale], table.numbers(name)
        basis, values = GivenScore(name, most), column[~np.isnan(column)]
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
        scored = ~np.isnan(column[observed.known])
        scores, target = column[observed.known][scored], observed.target.take(scored)
        if self.scale == "points":
            stated = self.lower_is_riskier
            link = Points(rank_association(scores, target).z < -critical_z(5) if stated is None else stated)
        features = (Feature(name),)
        predictor = Linear(np.array([[1 / (most or 1)]]), np.zeros(1))
        function = Pipeline(Encoder.of(features, {0: basis}), predictor, link)
        warnings = self._doubts(name, scores, target)
        return Brought(features, function, table.conventions, warnings, needs_every_value=True)

    def _doubts(self, name: str, scores: Floats, target: Target) -> list[Notice]:
        """If the risks are far from what happened, and would be near it on another scale."""
        if self.scale in ("points", "value") or not (weights := target.weights).any():
            return []
        observed = (weights @ target.y + 0.5) / (weights.sum() + 1)
        means = {
            scale: float(np.average(link(scores / (most or 1)).ravel(), weights=target.sampling_weights))
            for scale, (link, most) in _SCALES.items()
            if scale == "log_odds" or (most and 0 <= scores.min() <= scores.max() <= most)
        }
        gaps = {scale: abs(logit(mean) - logit(observed)) for scale, mean in means.items()}
        # Log odds that are all positive would only be chosen for a cohort in which half have the event.
        best = min(
            (scale for scale in gaps if scale != "log_odds" or scores.min() < 0),
            key=gaps.__getitem__,
            default=self.scale,
        )
        if gaps[self.scale] < max(_FAR, 2 * gaps[best]):
            return []
        message = (
            f"As {_words(self.scale)}, '{name}' gives a mean risk of {percent(means[self.scale])}, and "
            f"{percent(observed)} had the event. As {_words(best)}, it gives {percent(means[best])}."
        )
        return [Notice(code="doubtful_scale", message=message, columns=[name], remedies=[_rescaled(best)])]
