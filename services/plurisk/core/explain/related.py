"""Groups of features that say much the same."""

from collections.abc import Sequence

import numpy as np
import scipy

from plurisk.core.families.shortlist import WIDE
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import midranks
from plurisk.core.values import Floats

# The least mean association at which features, or groups of them, are joined.
RELATED = 0.5
_MOST_ROWS, _MOST_LEVELS = 5_000, 50


def related_groups(cohort: Cohort, wanted: Sequence[int]) -> dict[int, list[int]]:
    """For each `wanted` feature, the positions of its group, by average linkage.

    The association is Spearman's ρ between numbers, Cramér's V between categories, and η between the two.
    """
    rows = cohort.matrix[:: 1 + len(cohort) // _MOST_ROWS]
    parts = [
        _axes(values, one.levels is not None) for one, values in zip(cohort.features, rows.T, strict=True)
    ]
    pool = np.arange(len(parts))
    if len(parts) > WIDE:
        # All pairs would be too many, so only features near a wanted one take part.
        nearness = np.array([_shared([parts[j]], parts)[0] for j in wanted]).max(axis=0)
        pool = np.union1d(wanted, np.argsort(-nearness, kind="stable")[:WIDE])
    if len(pool) == 1:
        return {0: [0]}
    own = [parts[j] for j in pool]
    tree = scipy.cluster.hierarchy.average(1 - _shared(own, own)[np.triu_indices(len(pool), 1)])
    group = scipy.cluster.hierarchy.fcluster(tree, 1 - RELATED, "distance")
    return {j: pool[group == group[pool.searchsorted(j)]].tolist() for j in wanted}


def _shared(first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
    """The association of each pair of features, from their axes."""
    a, b = (np.array([part.shape[1] for part in parts]) for parts in (first, second))
    products = np.square(np.hstack(first).astype(np.float32).T @ np.hstack(second).astype(np.float32))
    shared = np.add.reduceat(np.add.reduceat(products, a.cumsum() - a), b.cumsum() - b, axis=1)
    return np.sqrt(shared / np.minimum.outer(a, b)).clip(max=1)


def _axes(values: Floats, is_category: bool) -> Floats:
    """Centred, orthonormal columns that span its ranks or its commonest levels. A gap counts as the mean."""
    known = ~np.isnan(values)
    if is_category:
        levels, counts = np.unique(values[known], return_counts=True)
        own = 1.0 * (values[known, None] == levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
    else:
        own = midranks(values[known])[:, None]
    columns = np.zeros((len(values), own.shape[1]))
    columns[known] = own - own.sum(axis=0) / max(len(own), 1)
    axes = scipy.linalg.orth(columns, rcond=1e-9)
    return axes if axes.shape[1] else np.zeros((len(values), 1))
