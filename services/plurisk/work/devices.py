"""Which steps are worth a GPU."""

from plurisk.core.errors import InputError
from plurisk.core.families.networks.gradient import GradientTrained
from plurisk.core.families.recipe import AverageRecipe, Recipe
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.jobs.plans import GPU_GAIN, DeviceChoice
from plurisk.jobs.workers import NO_GPU, live_slots
from plurisk.work.effort import USUAL_EPOCHS, CohortSize, fit_seconds
from plurisk.work.planner import Planner

# The seconds that a GPU takes however few the rows are, in launching kernels. They are estimates.
_FOR_A_STEP, _FOR_A_ROUND, _FOR_AN_EPOCH = 0.5, 0.002, 0.001


def device_for(recipe: Recipe, shape: CohortSize, asked: DeviceChoice, fits: int = 1) -> DeviceChoice:
    """For a step that makes so many `fits`, each of this `shape`."""
    if not recipe.accelerated:
        return "cpu"
    gains = fits * fit_seconds(recipe, shape) >= GPU_GAIN * (
        _FOR_A_STEP + _least_seconds(recipe, shape, fits)
    )
    return asked if gains or asked == "gpu" else "cpu"


def _least_seconds(recipe: Recipe, shape: CohortSize, fits: int) -> float:
    """On a GPU's worker, where networks train together, and what can't use the GPU is no faster."""
    match recipe:
        case GradientTrained():
            return (recipe.epochs or USUAL_EPOCHS) * _FOR_AN_EPOCH
        case XGBoost():
            return fits * recipe.rounds * _FOR_A_ROUND
        case AverageRecipe():
            return sum(_least_seconds(member, shape, fits) for member in recipe.members)
        case _:
            return fits * fit_seconds(recipe, shape)


def gpu_is_served(planner: Planner) -> bool:
    with planner.loader.database.read() as session:
        return "gpu" in live_slots(session)


def check_device(planner: Planner, device: str, accelerated: bool) -> None:
    if device != "gpu":
        return
    if not gpu_is_served(planner):
        raise InputError(NO_GPU, "/device")
    if not accelerated:
        raise InputError("Only XGBoost and the networks run on a GPU. Use the device 'auto'.", "/device")
