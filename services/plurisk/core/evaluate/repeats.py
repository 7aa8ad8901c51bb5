"""Cross-validation again on other folds. On a small cohort, which model wins can depend on the split."""

from dataclasses import replace

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.families.recipe import Recipe, cross_validate
from plurisk.core.values import Device, Floats, derive_seed

SMALL_COHORT = 2000
REPEATS = 4

_MOST_MODELS = 4


def default_repeats(rows: int, models: int) -> int:
    return REPEATS if rows <= SMALL_COHORT and 2 <= models <= _MOST_MODELS else 0


def repeated_predictions(
    prepared: PreparedCohort, recipe: Recipe, seed: int, repeat: int, device: Device
) -> Floats:
    """Out of fold, (rows, C). Models of the same rows get the same folds for a `seed` and a `repeat`."""
    design, own_seed = prepared.design, derive_seed(seed, repeat, 2)
    fold = assign_folds(design.target, design.patients, design.question.folds, own_seed)
    split = replace(prepared, design=replace(design, fold=fold), _derived={})
    return cross_validate(split, recipe, own_seed, device).predictions
