"""One file for each method. A method explains each model on its own, and one summary compares them."""

from plurisk.core.explain.base import Method
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.explained import Explained, MethodSpec, summarise
from plurisk.core.explain.methods.partial_dependence import PartialDependence, Profile
from plurisk.core.explain.results import ModelExplanation

__all__ = [
    "Explained",
    "ExplanationContext",
    "Method",
    "MethodSpec",
    "ModelExplanation",
    "PartialDependence",
    "Profile",
    "summarise",
]
