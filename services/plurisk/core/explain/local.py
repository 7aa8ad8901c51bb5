"""What the methods that explain single patients share."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError, LimitError
from plurisk.core.explain.base import Method
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import is_ordered
from plurisk.core.explain.results import FeatureEffect, direction_of
from plurisk.core.explain.served_rows import ServedRows
from plurisk.core.limits import Limit, Limits
from plurisk.core.matrix import Feature
from plurisk.core.values import Estimate, Floats, Notice, Remedy, Row

MAX_CONTRIBUTIONS = 500_000


class LocalMethod(Method):
    rows: list[Row] = Field(min_length=1, description="The patients to explain, as for a prediction.")
    force: bool = Field(False, description="Explain rows too whose predictions would be withheld.")

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        limits.enforce(Limit.PREDICTION_ROWS, len(self.rows), "rows to explain", "/method/rows")
        settled = super().settle(context, limits)
        for model_id in context.models:
            screened = ServedRows(self.rows, context, model_id).screened
            if not self.force and screened.withheld.any():
                row = int(screened.withheld.argmax())
                reasons = " ".join(one.message for one in screened.reasons_of(row))
                raise InputError(
                    f"Row {row + 1} has no prediction to explain. {reasons}",
                    f"/method/rows/{row}",
                    [Remedy.question("Explain it as I sent it, for research", method={"force": True})],
                )
        return settled

    def patients(self, context: ExplanationContext, model_id: str) -> tuple[ServedRows, list[Notice]]:
        """The rows as the model serves them, and the base model's warnings about them, each once."""
        own = ServedRows(self.rows, context, model_id)
        return own, own.warnings_in_all() if context.models[model_id] is context.base else []

    def limit_contributions(self, context: ExplanationContext, each: int) -> None:
        if (count := len(context.models) * len(self.rows) * each) > MAX_CONTRIBUTIONS:
            raise LimitError(
                f"The result would hold {count:,} contributions, and the limit is {MAX_CONTRIBUTIONS:,}. "
                "Ask for fewer rows or models.",
                "/method/rows",
            )


def contribution_effects(
    features: Sequence[Feature], patients: Floats, reference: Floats, contributions: Floats
) -> list[FeatureEffect]:
    """The global view of contributions (patients, features): their mean size, and their direction.

    A feature is increasing if it adds where a patient's value is high among the `reference` rows.
    """
    effects = []
    for feature, own, others, amounts in zip(features, patients.T, reference.T, contributions.T, strict=True):
        others, known = np.sort(others[~np.isnan(others)]), ~np.isnan(own)
        below, up_to = (np.searchsorted(others, own[known], side) for side in ("left", "right"))
        trend = (
            (below + up_to - len(others)) @ amounts[known] if known.any() and is_ordered(feature) else np.nan
        )
        size = Estimate.of(np.abs(amounts).mean())
        effects.append(FeatureEffect(name=feature.name, importance=size, direction=direction_of(trend)))
    return effects
