"""Cross-validation folds by site, or stratified. Both keep each patient's rows together."""

import numpy as np

from plurisk.core.cohort.question import MAX_FOLDS
from plurisk.core.errors import InputError
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.values import Bools, Ints, Remedy
from plurisk.core.wording import by_count, counted

MAX_SITES, SITE_GROUPS = 2_000, 10


def assign_folds(target: Target, patients: Ints, count: int, seed: int) -> Ints:
    """Each row's fold. Patients are shuffled, sorted by stratum and dealt out like cards."""
    patient, stratum = patient_strata(target, patients)
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    fold = np.empty(len(stratum), dtype=np.int64)
    fold[shuffled[np.argsort(stratum.astype(np.int16)[shuffled], kind="stable")]] = (
        np.arange(len(stratum)) % count
    )
    return fold[patient]


def patient_strata(target: Target, patients: Ints) -> tuple[Ints, Ints]:
    """Each row's patient, numbered from 0, and each patient's stratum, numbered from the rarest.

    A patient whose rows differ belongs to the rarest of their strata, so that events are spread first.
    """
    in_order = (patients[1:] > patients[:-1]).all()
    patient = np.arange(len(patients)) if in_order else np.unique(patients, return_inverse=True)[1]
    strata = target.strata
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    stratum = np.full(patient.max() + 1, len(rarity))
    np.minimum.at(stratum, patient, rarity[strata])
    return patient, stratum


def check_folds(target: Target, patients: Ints, fold: Ints, count: int) -> None:
    """Refuse folds that couldn't all be scored."""
    needed = _needed(target)
    for description, rows in needed.items():
        if count_distinct(fold[rows]) < count:
            fewest = min(count_distinct(patients[one]) for one in needed.values())
            raise InputError(
                f"Too few patients {description} for {count} folds: there are "
                f"{count_distinct(patients[rows])}, and each fold needs one. Use fewer folds or more data.",
                "/folds",
                [Remedy.question(f"Use {fewest} folds", folds=fewest)] if 2 <= fewest < count else [],
            )


def folds_by_site(target: Target, patients: Ints, sites: Ints, column: str) -> Ints:
    """One fold for each site. Rows without one, which are -1, make a last fold of their own.

    A site needs no event, so long as the others have some to be fitted to. Very many sites are dealt into a
    few folds.
    """
    count = len(np.unique(sites[sites >= 0]))
    _, fold = np.unique(np.where(sites < 0, sites.max() + 1, sites), return_inverse=True)

    def refusal(detail: str) -> InputError:
        return InputError(detail, "/fold_by", [Remedy.question("Deal the folds at random", fold_by=None)])

    if not 2 <= count <= min(MAX_SITES, max(MAX_FOLDS, len(sites) / 3)):
        raise refusal(
            f"Column '{column}' has {counted(fold.max() + 1, 'value')} in the rows used, and fold_by needs "
            f"2 to {MAX_SITES:,} sites, with several patients each."
        )
    visits = np.unique(patients * (count + 1) + fold) // (count + 1)
    if moved := len(np.unique(visits[1:][np.diff(visits) == 0])):
        raise refusal(
            f"{counted(moved, 'patient')} {by_count(moved, 'has', 'have')} rows in more than one '{column}', "
            "so would be fitted to and judged on at once. Give all of a patient's rows the same site."
        )
    if fold.max() >= MAX_FOLDS:
        fold = _grouped(fold, target)
    for description, rows in _needed(target).items():
        if count_distinct(fold[rows]) < 2:
            raise refusal(
                f"Fewer than two sites of '{column}' have patients {description}, so a fit that leaves one "
                "out would have none."
            )
    return fold


def _grouped(site: Ints, target: Target) -> Ints:
    """Each site joins the fold with the fewest of the rarest outcome so far, or if it has none, of rows."""
    sizes = np.array(
        [np.bincount(site, min(_needed(target).values(), key=np.count_nonzero)), np.bincount(site)]
    )
    loads, fold = np.zeros((2, SITE_GROUPS)), np.empty(sizes.shape[1], dtype=np.int64)
    for k in np.lexsort(-sizes[::-1]).tolist():
        fold[k] = np.lexsort(loads[::-1])[0] if sizes[0, k] else loads[1].argmin()
        loads[:, fold[k]] += sizes[:, k]
    return fold[site]


def merged_folds(target: Target, fold: Ints) -> Ints:
    """Folds that have no score become one, which joins the smallest other if it still has none.

    They stay as they are if that would leave nothing to fit.
    """
    sizes = np.bincount(fold)
    counts = np.array([np.bincount(fold[rows], minlength=len(sizes)) for rows in _needed(target).values()])
    joined = ~counts.all(axis=0) | (sizes < 2)
    if (
        joined.any()
        and not joined.all()
        and not (counts[:, joined].sum(axis=1).all() and sizes[joined].sum() > 1)
    ):
        joined[np.where(joined, np.inf, sizes).argmin()] = True
    if joined.all():
        return fold
    return np.unique(np.where(joined[fold], len(sizes), fold), return_inverse=True)[1]


def _needed(target: Target) -> dict[str, Bools]:
    """The kinds of rows without which there is neither a fit nor a score."""
    if target.kind == "continuous":
        return {"in all": np.ones(len(target), dtype=bool)}
    if target.kind == "multiclass":
        return {f"in class '{name}'": target.y == k for k, name in enumerate(target.classes)}
    if target.follow_up and target.follow_up.changing:
        return {"with the event": target.follow_up.cause == 1}
    when = " by the horizon" if target.follow_up else ""
    return {
        f"with the event{when}": target.y == 1,
        f"without the event{when}": (target.y == 0) & (target.censoring_weights > 0),
    }
