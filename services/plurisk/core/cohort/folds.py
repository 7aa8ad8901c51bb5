"""Cross-validation folds that are stratified and keep each patient's rows together."""

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.metrics.target import Target
from plurisk.core.values import Ints


def assign_folds(target: Target, patients: Ints, count: int, seed: int) -> Ints:
    """Each row's fold. Patients are shuffled, sorted by stratum and dealt out like cards.

    A patient whose rows differ belongs to the rarest of their strata, so that events are spread first.
    """
    _, patient = np.unique(patients, return_inverse=True)
    strata = target.strata
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    stratum = np.full(patient.max() + 1, len(rarity))
    np.minimum.at(stratum, patient, rarity[strata])
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    fold = np.empty(len(stratum), dtype=np.int64)
    fold[shuffled[np.argsort(stratum[shuffled], kind="stable")]] = np.arange(len(stratum)) % count
    return fold[patient]


def check_folds(target: Target, patients: Ints, fold: Ints, count: int) -> None:
    """Refuse folds that couldn't all be scored."""
    if target.kind == "continuous":
        needed = {"in all": np.ones(len(target), dtype=bool)}
    elif target.kind == "multiclass":
        needed = {f"in class '{name}'": target.y == k for k, name in enumerate(target.classes)}
    else:
        when = " by the horizon" if target.follow_up else ""
        needed = {
            f"with the event{when}": target.y == 1,
            f"without the event{when}": (target.y == 0) & (target.weights > 0),
        }
    for description, rows in needed.items():
        if len(np.unique(fold[rows])) < count:
            raise InputError(
                f"Too few patients {description} for {count} folds: there are "
                f"{len(np.unique(patients[rows]))}, and each fold needs one. Use fewer folds or more data.",
                "/folds",
            )
