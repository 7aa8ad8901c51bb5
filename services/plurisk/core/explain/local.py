"""What the methods that explain single patients share."""

from typing import Self

from pydantic import Field

from plurisk.core.cohort.matrix import read_rows
from plurisk.core.explain.base import Method
from plurisk.core.explain.scene import Scene, new_levels
from plurisk.core.limits import Limits
from plurisk.core.values import Floats, Notice, Row


class LocalMethod(Method):
    rows: list[Row] = Field(min_length=1, description="The patients to explain, as for a prediction.")

    def settle(self, scene: Scene, limits: Limits) -> Self:
        limits.enforce("max_prediction_rows", len(self.rows), "rows to explain", "/method/rows")
        settled = super().settle(scene, limits)
        self.patients(scene)
        return settled

    def patients(self, scene: Scene) -> tuple[Floats, list[Notice]]:
        """The rows as a feature matrix."""
        read = read_rows(self.rows, scene.features, scene.base.conventions, "/method/rows")
        return read.matrix, new_levels(scene.names, read.new_level.any(axis=0), "A row")
