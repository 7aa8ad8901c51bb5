"""One file for each method. A method explains each model on its own, and one summary compares them."""

from plurisk.core.explain.base import Method
from plurisk.core.explain.explained import Explained, MethodSpec
from plurisk.core.explain.partial_dependence import PartialDependence, Profile
from plurisk.core.explain.results import Part
from plurisk.core.explain.scene import Scene

__all__ = ["Explained", "Method", "MethodSpec", "Part", "PartialDependence", "Profile", "Scene"]
