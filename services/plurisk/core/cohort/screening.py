"""What to know about a cohort before trusting any model of it. Messages never quote a patient's values."""

import numpy as np

from plurisk.core.cohort.classes import limiting_count
from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.leaks import leaking_features
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import quoted
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints, Notice

EVENTS_PER_PARAMETER = 10

_SAMPLE_ROWS = 20_000
_TELLING_COLUMNS = 8


def screen(prepared: PreparedCohort, parameters: int | None = None) -> list[Notice]:
    """`parameters` is how many the model estimates: by default, one for each encoded column."""
    cohort = prepared.cohort
    if parameters is None:
        parameters = sum(1 if f.levels is None else max(len(f.levels) - 1, 1) for f in cohort.features)
    found = (
        _possible_leak(prepared),
        _duplicate_rows(cohort),
        _few_events(cohort, parameters, prepared.question.outcome.columns),
        _extreme_values(cohort),
    )
    return [notice for notice in found if notice is not None]


def _possible_leak(prepared: PreparedCohort) -> Notice | None:
    if not (names := leaking_features(prepared.cohort, prepared.design.fold)):
        return None
    message = (
        f"{len(names)} column(s) nearly give the outcome on their own: {quoted(names)}. Exclude any that "
        "is derived from the outcome, or isn't yet known when the prediction is made."
    )
    return Notice(code="possible_leak", message=message, columns=names)


def _few_events(cohort: Cohort, parameters: int, outcome_columns: list[str]) -> Notice | None:
    count, needed = limiting_count(cohort.target, cohort.patients), EVENTS_PER_PARAMETER * parameters
    if count >= needed:
        return None
    who = {
        "binary": "with the rarer outcome",
        "time_to_event": "with the rarer outcome at the horizon",
        "multiclass": "in the rarest class",
        "continuous": "in all",
    }[cohort.target.kind]
    message = (
        f"There are {count:,} patients {who} for {parameters:,} parameter(s), where {needed:,} would be the "
        "usual least. Expect overfitting and unstable explanations: penalise, or use fewer features."
    )
    return Notice(code="few_events", message=message, columns=outcome_columns)


def _duplicate_rows(cohort: Cohort) -> Notice | None:
    """Rows with a few coarse columns coincide by chance, so only copies that chance can't explain count."""
    target = cohort.target
    outcome = [target.y] if target.follow_up is None else [target.follow_up.time, target.follow_up.cause]
    keys = _fingerprints(cohort.matrix, 0) + _fingerprints(np.column_stack(outcome), 1)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) == len(cohort):
        return None
    variety = [len(np.unique(values)) for values in _spaced(cohort.matrix).T]
    twins = np.full(len(cohort), float(len(cohort)))  # how many each row would have by chance
    for values in [*cohort.matrix[:, np.argsort(variety)[-_TELLING_COLUMNS:]].T, *outcome]:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        twins *= np.where(np.isnan(values), 1, counts[level] / len(cohort))
    distinctive, original = twins < 0.05, first[group]
    copies = distinctive & (original != np.arange(len(cohort)))
    by_chance = twins[distinctive].sum() / 2
    if copies.sum() <= 5 * (by_chance + np.sqrt(by_chance)):
        return None
    strangers = int((copies & (cohort.patients != cohort.patients[original])).sum())
    advice = (
        f"{strangers:,} of them count as another patient, so may sit in another fold and flatter the scores. "
        "Remove them, or give patient_id."
        if strangers
        else "Each belongs to the same patient, so stays in one fold, but weighs twice in the fit."
    )
    message = f"{copies.sum():,} row(s) repeat an earlier row in every feature and the outcome. {advice}"
    return Notice(code="duplicate_rows", message=message)


def _fingerprints(matrix: Floats, seed: int) -> Ints:
    """A 64-bit hash of each row."""
    multipliers = np.random.default_rng(seed).integers(2**63, size=matrix.shape[1]) | 1
    keys = np.empty(len(matrix), dtype=np.int64)
    for rows in blocks(len(matrix), max(1, 2**18 // matrix.shape[1])):
        bits = np.where(np.isnan(matrix[rows]), np.inf, matrix[rows] + 0.0).view(np.int64)
        mixed = (bits ^ (bits >> 32)) * multipliers
        keys[rows] = ((mixed ^ (mixed >> 29)) * multipliers).sum(axis=1)
    return keys


def _spaced(values: Floats) -> Floats:
    return values[:: -(-len(values) // _SAMPLE_ROWS)]


def _extreme_values(cohort: Cohort) -> Notice | None:
    counts = {
        feature.name: count
        for feature, values in zip(cohort.features, cohort.matrix.T, strict=True)
        if feature.levels is None and (count := _extreme_count(values))
    }
    if not counts:
        return None
    names = sorted(counts, key=lambda name: -counts[name])
    listed = ", ".join(f"{counts[name]:,} in '{name}'" for name in names[:20])
    more = f", and the rest in {len(names) - 20} more" if len(names) > 20 else ""
    message = (
        f"{sum(counts.values()):,} value(s) lie far from all the usual ones of their column: {listed}{more}. "
        "They are used as they are. Look for typing errors, other units and codes for missing."
    )
    return Notice(code="extreme_values", message=message, columns=names)


def _extreme_count(values: Floats) -> int:
    """Values over five times the width of the middle 90% beyond it.

    Laboratory values and costs have long right tails, so a high value must also be far out among the
    logarithms of the positive values.
    """
    ordered = np.sort(_spaced(values))
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if len(ordered) < 20:
        return 0
    low, high = _middle(ordered)
    if low == high:
        return 0
    floor, ceiling = low - 5 * (high - low), high + 5 * (high - low)
    if low >= 0:
        least, most = _middle(ordered[ordered > 0])
        ceiling = max(ceiling, most * min(most / least, 1e100) ** 1.5)
    return int(((values < floor) | (values > ceiling)).sum())


def _middle(ordered: Floats) -> tuple[float, float]:
    tail = len(ordered) // 20
    return float(ordered[tail]), float(ordered[-1 - tail])
