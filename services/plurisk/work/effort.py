"""Roughly how many seconds of one core a fit or an explanation takes. It may be out by a factor of ten."""

import math
from dataclasses import dataclass

from plurisk.core.explain.base import Method
from plurisk.core.explain.methods.lime import Lime
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.explain.methods.shapley_effects import ShapleyEffects
from plurisk.core.explain.methods.subset_permutation import SURVIVORS, SubsetPermutation
from plurisk.core.families.networks.gradient import GradientTrained, Layered
from plurisk.core.families.networks.projection_pursuit import ProjectionPursuit
from plurisk.core.families.recalibration import INNER_FOLDS, RecalibrationRecipe
from plurisk.core.families.recipe import AverageRecipe, FixedRecipe, Recipe
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.svm import SupportVectorMachine
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.families.trees.xgboost import XGBoost

_NANOSECOND = 1e-9
# With early stopping: the runs that find when to stop, and the last one.
USUAL_EPOCHS = 400


@dataclass(frozen=True)
class CohortSize:
    rows: int
    features: int


def fit_seconds(recipe: Recipe, shape: CohortSize) -> float:
    rows, features = shape.rows, shape.features
    match recipe:
        case FixedRecipe():
            work = 0.0
        case AverageRecipe():
            return sum(fit_seconds(member, shape) for member in recipe.members)
        case RecalibrationRecipe():
            return (1 + INNER_FOLDS * recipe.learns) * fit_seconds(recipe.parent, shape)
        case XGBoost():
            nodes = min(2**recipe.max_depth, rows / (20 * max(recipe.min_child_weight, 0.25)))
            histograms = rows * recipe.subsample * min(recipe.max_depth, math.log2(rows + 1)) / 2
            splits = 5 * nodes * min(recipe.max_bin, rows) * recipe.colsample_bytree
            work = recipe.rounds * (1e5 + 50 * rows + features * (histograms + splits))
        case RandomForest():
            tried = features * recipe.feature_fraction if recipe.feature_fraction else math.sqrt(features)
            work = recipe.trees * (5e5 + 500 * rows * recipe.sample_fraction * max(tried, 1))
        case GradientTrained():
            weights, units = _size(recipe, features)
            work = (recipe.epochs or USUAL_EPOCHS) * (3e5 + 5 * weights + rows * (weights / 8 + 5 * units))
        case SupportVectorMachine():
            work = 10 * rows**2 * (features + 20)
        case GeneralisedAdditive():
            terms = features * (6 if recipe.flexibility else 3)
            work = rows * terms * (200 + min(rows, terms)) / 3
        case _:
            work = rows * features * (200 + min(rows, features))
    return work * _NANOSECOND


def _size(network: GradientTrained, features: int) -> tuple[int, int]:
    """Its weights and its hidden units."""
    if isinstance(network, ProjectionPursuit):
        return features * network.terms, 20 * network.terms
    if not isinstance(network, Layered) or network.hidden_layers == 0:
        return features, 1
    width, layers = network.width, network.hidden_layers
    return features * width + (layers - 1) * width**2, layers * width


def counts_of(method: Method) -> tuple[str, ...]:
    """The settings that buy precision with time."""
    names = ("repeats", "samples", "subsets", "survivors", "background", "orders", "budget", "sample")
    return tuple(name for name in names if name in type(method).model_fields)


def explanation_seconds(method: Method, shape: CohortSize) -> float:
    """For one model, at most: some methods stop once they are precise enough."""
    rows, features = shape.rows, shape.features
    match method:
        case Permutation():
            shuffled = len(method.features or ()) or features
            work = 60.0 * rows * method.repeats * (shuffled + len(method.groups))
        case SubsetPermutation():
            survivors = method.survivors or SURVIVORS
            subsets = (method.subsets or 100) if features > survivors else 0
            work = 5_000 * min(rows, 6_000) * subsets
            work += 200 * rows * method.repeats * min(features, survivors)
        case Shap():
            work = 15 * len(method.rows) * min(method.background, rows) * method.orders * features
        case Lime():
            work = len(method.rows) * method.samples * method.repeats * (1_000 + 10 * features)
        case ShapleyEffects():
            work = method.budget * (2_000 + min(method.sample, rows))
        case _:
            work = 3 * rows * features * getattr(method, "points", 1)
    return work * _NANOSECOND
