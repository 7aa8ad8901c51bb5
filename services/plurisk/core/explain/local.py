"""What the methods that explain single patients share."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.new_patients.reading import Patients, read_rows
from plurisk.core.errors import LimitError
from plurisk.core.explain.base import Method
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import is_ordered
from plurisk.core.explain.results import FeatureEffect, direction_of
from plurisk.core.limits import Limit, Limits
from plurisk.core.matrix import Feature
from plurisk.core.models.missing_values import warnings_for, warnings_in_all
from plurisk.core.values import Estimate, Floats, Notice, Row

MAX_CONTRIBUTIONS = 500_000


class LocalMethod(Method):
    rows: list[Row] = Field(min_length=1, description="The patients to explain, as for a prediction.")

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        limits.enforce(Limit.PREDICTION_ROWS, len(self.rows), "rows to explain", "/method/rows")
        settled = super().settle(context, limits)
        self.patients(context)
        return settled

    def patients(self, context: ExplanationContext) -> tuple[Floats, list[Notice]]:
        """The rows as a feature matrix, and their warnings, each once."""
        read = self._read(context)
        if len(self.rows) == 1:
            return read.matrix, self.row_warnings(context)[0]
        return read.matrix, warnings_in_all(context.widened, read)

    def row_warnings(self, context: ExplanationContext) -> list[list[Notice]]:
        """For each row, those that a prediction would give."""
        return warnings_for(context.widened, self._read(context))

    def _read(self, context: ExplanationContext) -> Patients:
        return read_rows(self.rows, context.features, context.base.conventions, "/method/rows")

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
