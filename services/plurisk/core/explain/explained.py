"""The methods, and the result of any of them. To add a method, add its class to `AnyMethod`."""

from typing import Annotated

from pydantic import Field

from plurisk.core.explain.across import AcrossModels
from plurisk.core.explain.methods.accumulated_local_effects import AccumulatedLocalEffects
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.explain.methods.connection_weights import Garson, Olden
from plurisk.core.explain.methods.lek import LekProfile
from plurisk.core.explain.methods.lime import Lime
from plurisk.core.explain.methods.partial_dependence import PartialDependence
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.explain.methods.shapley_effects import ShapleyEffects
from plurisk.core.explain.methods.subset_permutation import SubsetPermutation
from plurisk.core.explain.results import ModelEntry, Scale
from plurisk.core.values import Notice, Result

AnyMethod = (
    PartialDependence
    | AccumulatedLocalEffects
    | LekProfile
    | CeterisParibus
    | Permutation
    | SubsetPermutation
    | Garson
    | Olden
    | ShapleyEffects
    | Shap
    | Lime
)
MethodSpec = Annotated[AnyMethod, Field(discriminator="type")]


class Explained(Result):
    method: MethodSpec
    scale: Scale = Field(description="What the values are measured in.")
    models: list[ModelEntry]
    across_models: AcrossModels | None = Field(description="Null for one model.")
    warnings: list[Notice]
