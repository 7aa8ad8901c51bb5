"""The `reduce` setting of every family."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.isomap import LANDMARKS, Isomap
from plurisk.core.encoding.projection import Projection
from plurisk.core.errors import InputError
from plurisk.core.limits import Limit, Limits
from plurisk.core.matrix import Cohort
from plurisk.core.values import Spec

_NEIGHBORS = 10


class Reduce(Spec):
    """Replace the standardised columns by a few components, fitted anew in each fold."""

    method: Literal["pca", "svd", "mds", "isomap"]
    components: int = Field(10, ge=1, le=1_000)
    neighbors: int | None = Field(None, ge=2, le=200, description=f"For Isomap; by default {_NEIGHBORS}.")

    @model_validator(mode="after")
    def _suits_the_method(self) -> Self:
        if self.method != "isomap" and self.neighbors is not None:
            raise ValueError("neighbors is a setting of isomap alone")
        if self.method == "isomap" and self.components >= LANDMARKS:
            raise ValueError(f"isomap gives fewer than {LANDMARKS} components")
        return self

    def check(self, design: CohortDesign, limits: Limits) -> None:
        if self.method == "isomap":
            limits.enforce(Limit.ISOMAP_ROWS, len(design.rows), "rows for Isomap", "/reduce/method")
        most, bound = smallest_training(design) - 1, "one less than a fold's training rows"
        features = len(design.question.features or [])
        # How many columns a category makes isn't known yet.
        if not design.question.categorical and features < most:
            most, bound = features, "the number of features"
        if self.components > most:
            raise InputError(
                f"{self.components:,} components are too many. Ask for at most {most:,}, {bound}.",
                "/reduce/components",
            )

    def encoder(self, cohort: Cohort, seed: int) -> Encoder:
        encoder = Encoder.standardising(cohort)
        columns = encoder.expand(cohort.matrix)
        if self.method == "isomap":
            isomap = Isomap.of(columns, self.components, self.neighbors or _NEIGHBORS, seed)
            return replace(encoder, reduction=isomap)
        # Classical scaling of Euclidean distances gives the principal components (Gower 1966). The SVD
        # differs from both in leaving the columns uncentred.
        origin = -encoder.center / encoder.scale if self.method == "svd" else np.zeros(columns.shape[1])
        projection = Projection.of(columns, origin, self.components, seed, cohort.target.sampling_weights)
        return replace(encoder, reduction=projection)


def smallest_training(design: CohortDesign) -> int:
    """The rows outside the largest fold."""
    return len(design.fold) - int(np.bincount(design.fold).max())
