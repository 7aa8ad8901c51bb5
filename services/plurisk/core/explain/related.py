"""Groups of features that say much the same."""

import numpy as np
import scipy

from plurisk.core.matrix import Cohort
from plurisk.core.values import Floats

# The least mean association at which features, or groups of them, are joined.
RELATED = 0.5
_MOST_ROWS, _MOST_LEVELS = 5_000, 50


def related_groups(cohort: Cohort) -> list[list[int]]:
    """For each feature, the positions of its group, by average linkage.

    The association is Spearman's ρ between numbers, Cramér's V between categories, and η between the two.
    """
    rows = cohort.matrix[:: 1 + len(cohort) // _MOST_ROWS]
    parts = [
        _axes(values, one.levels is not None) for one, values in zip(cohort.features, rows.T, strict=True)
    ]
    if len(parts) == 1:
        return [[0]]
    widths, axes = np.array([part.shape[1] for part in parts]), np.hstack(parts).astype(np.float32)
    starts = widths.cumsum() - widths
    shared = np.add.reduceat(np.add.reduceat(np.square(axes.T @ axes), starts), starts, axis=1)
    distances = 1 - np.sqrt(shared / np.minimum.outer(widths, widths)).clip(max=1)
    tree = scipy.cluster.hierarchy.average(distances[np.triu_indices(len(parts), 1)])
    group = scipy.cluster.hierarchy.fcluster(tree, 1 - RELATED, "distance")
    return [np.flatnonzero(group == own).tolist() for own in group]


def _axes(values: Floats, is_category: bool) -> Floats:
    """Centred, orthonormal columns that span its ranks or its commonest levels. A gap counts as the mean."""
    known = ~np.isnan(values)
    if is_category:
        levels, counts = np.unique(values[known], return_counts=True)
        own = 1.0 * (values[known, None] == levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
    else:
        own = scipy.stats.rankdata(values[known])[:, None]
    columns = np.zeros((len(values), own.shape[1]))
    columns[known] = own - own.sum(axis=0) / max(len(own), 1)
    axes = scipy.linalg.orth(columns, rcond=1e-9)
    return axes if axes.shape[1] else np.zeros((len(values), 1))
