"""Projection pursuit regression (Friedman and Stuetzle 1981)."""

from typing import ClassVar, Literal

from pydantic import Field

from plurisk.core.families.base import Range, SearchSpace
from plurisk.core.families.networks.gradient import GradientTrained
from plurisk.core.families.networks.layers import Layers, RidgeFunctions


class ProjectionPursuit(GradientTrained):
    """A sum of smooth functions of projections, whose directions and shapes are all learned together."""

    search_space: ClassVar[SearchSpace] = {"terms": Range(low=1, high=8)}

    family: Literal["projection_pursuit"] = "projection_pursuit"
    learning_rate: float = Field(0.03, ge=1e-6, le=10)
    terms: int = Field(4, ge=1, le=64)
    smoothing: float = Field(1, ge=0, le=1e6, description="The roughness penalty, in weight decays.")

    @property
    def _layers(self) -> Layers:
        return RidgeFunctions((self.terms,), self.smoothing)
