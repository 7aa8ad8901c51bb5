"""Which patients of a large cohort are used to compare and judge models."""

import numpy as np

from plurisk.core.cohort.folds import patient_strata
from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Ints, Notice
from plurisk.core.wording import counted

# An additive model's terms take about 200 bytes for each cell of its last fit.
_FITTED_MULTIPLE, _MOST_FITTED_CELLS = 8, 2**24
_FEWEST_ROWS = 40_000
_FEWEST_EVENTS, _EVENTS_FOR_A_FEATURE = 2_500, 20
_LARGEST_SHARE = 0.8


def enough_rows(target: Target, patients: Ints, features: int) -> int | None:
    """How many rows tell good models from poor ones: more, the rarer the outcome. None if it is about all."""
    events = max(_FEWEST_EVENTS, _EVENTS_FOR_A_FEATURE * features)
    rows = max(_FEWEST_ROWS, len(target) * events / limiting_count(target, patients))
    return int(np.ceil(rows / 1_000)) * 1_000 if rows < _LARGEST_SHARE * len(target) else None


def fitted_rows(sample: int, columns: int) -> int:
    """The most rows in the last fit of a model that was judged on a sample."""
    return max(sample, min(_FITTED_MULTIPLE * sample, _MOST_FITTED_CELLS // columns))


def sampled_rows(target: Target, patients: Ints, fold: Ints, size: int, seed: int) -> Bools:
    """About `size` rows, of whole patients: the same share of each outcome in each fold, and at least one."""
    patient, stratum = patient_strata(target, patients)
    group = np.empty_like(stratum)
    group[patient] = fold * (stratum.max() + 1) + stratum[patient]
    sizes = np.bincount(group)
    quotas = np.diff(np.round(np.cumsum(sizes) * size / len(target)), prepend=0).clip(1)
    shuffled = np.random.default_rng(seed).permutation(len(group))
    order = shuffled[np.argsort(group[shuffled], kind="stable")]
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return (place < quotas[group])[patient]


def sample_notice(rows: int, patients: int, of: int) -> Notice:
    """The error is the most that a 95% interval of a share can reach."""
    message = (
        f"Models are judged and explained on a random {rows:,} of the {counted(of, 'row')}, and intervals "
        f"allow for that. An average risk or a share of all the sample's patients is within "
        f"{98 / np.sqrt(patients):.2g} percentage points of the cohort's. Raise sample to use more."
    )
    return Notice(code="cohort_sampled", message=message)
