"""A second cohort beside the training rows: how it differs, and whether it copies them."""

from collections.abc import Sequence

import numpy as np
import scipy

from plurisk.core.cohort.new_patients.reading import Patients, read_dataset
from plurisk.core.errors import InputError
from plurisk.core.evaluate.results import Shift
from plurisk.core.evaluate.rows import observe, read_features, shared_patients, usable_rows, with_new_levels
from plurisk.core.matrix import Feature
from plurisk.core.models.model import Model
from plurisk.core.screening.copies import Copies, copied_rows
from plurisk.core.tables.table import Table, folded
from plurisk.core.values import Floats, Ints, Notice, finite
from plurisk.core.wording import by_count, share_of

LEAST_SHIFT = 0.1
_FALSE_ALARMS = 0.05
_MOST_ROWS = 50_000
_OTHER_COLUMNS = 8


def feature_shifts(features: Sequence[Feature], training: Floats, cohort: Floats) -> list[Shift]:
    """Of two feature matrices, in which a level that is new to the model has a code of its own."""
    # Each feature is tested twice, for its values and for its gaps.
    level = _FALSE_ALARMS / (2 * len(features))
    return [_shift(feature, training[:, j], cohort[:, j], level) for j, feature in enumerate(features)]


def shift_size(shift: Shift) -> float:
    return max(shift.distance or 0, abs(shift.missing_in_cohort - shift.missing_in_training))


def _shift(feature: Feature, before: Floats, after: Floats, level: float) -> Shift:
    gaps = np.isnan(before), np.isnan(after)
    shifted = _compare_levels(gaps[0], gaps[1], level)[1]
    before, after = before[~gaps[0]], after[~gaps[1]]
    distance = difference = None
    if len(before) and len(after):
        compare = _compare_numbers if feature.levels is None else _compare_levels
        distance, differs = compare(before, after, level)
        shifted |= differs
        if feature.levels is None and (spread := np.sqrt((before.var() + after.var()) / 2)) > 0:
            difference = finite((after.mean() - before.mean()) / spread)
    return Shift(
        feature=feature.name,
        distance=distance,
        standardized_difference=difference,
        missing_in_training=gaps[0].mean(),
        missing_in_cohort=gaps[1].mean(),
        shifted=shifted,
    )


def _compare_numbers(before: Floats, after: Floats, level: float) -> tuple[float, bool]:
    """The Kolmogorov-Smirnov distance, and whether it is both large and beyond chance."""
    before, after = (values[:: -(-len(values) // _MOST_ROWS)] for values in (before, after))
    # Its own p-value has no meaning for a single row, so the limiting distribution decides.
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = float(scipy.stats.ks_2samp(before, after, method="asymp").statistic)
    by_chance = scipy.special.kolmogi(level) * np.sqrt(1 / len(before) + 1 / len(after))
    return distance, bool(distance >= max(LEAST_SHIFT, by_chance))


def _compare_levels(before: np.ndarray, after: np.ndarray, level: float) -> tuple[float, bool]:
    """The total variation distance, and whether it is both large and, by Pearson's test, beyond chance."""
    size = int(max(before.max(), after.max())) + 1
    counts = np.array([np.bincount(codes.astype(np.int64), minlength=size) for codes in (before, after)])
    counts = counts[:, counts.any(axis=0)]
    distance = float(np.abs(counts[0] / len(before) - counts[1] / len(after)).sum() / 2)
    if distance < LEAST_SHIFT:
        return distance, False
    return distance, bool(scipy.stats.chi2_contingency(counts, correction=False).pvalue < level)


def against_training(
    model: Model, table: Table, rows: Ints, cohort: Patients, training: Table
) -> tuple[list[Shift], list[Notice]]:
    """`cohort` holds these `rows` of the `table`."""
    own_rows, own = _training_rows(model, training)
    matrix = with_new_levels(model, cohort)
    copies = _copies(model, (training, table), (own_rows, rows), (own, matrix))
    overlap = [*_notices(copies), *shared_patients(model, table, training)]
    return feature_shifts(model.features, own, matrix), overlap


def same_cohort(fitted: Sequence[tuple[Model, Table]], table: Table) -> list[Notice]:
    """For models, each with its training data: one warning, if the `table` copies rows that some saw."""
    found = []
    distinct = {(m.features, m.question.missing, own.row_count): (m, own) for m, own in fitted}
    for model, training in distinct.values():
        own_rows, own = _training_rows(model, training)
        matrix = with_new_levels(model, read_dataset(table, model.features, model.conventions))
        rows = np.arange(table.row_count)
        found.append(_copies(model, (training, table), (own_rows, rows), (own, matrix)))
    return _notices(max(filter(None, found), key=lambda copies: copies.count, default=None))


def _training_rows(model: Model, training: Table) -> tuple[Ints, Floats]:
    rows = usable_rows(model, training, observe(model, training).known)
    return rows, read_features(model, training, rows).matrix


def _copies(
    model: Model, tables: tuple[Table, Table], rows: tuple[Ints, Ints], matrices: tuple[Floats, Floats]
) -> Copies | None:
    """Other columns tell patients apart where the features are few, but may have changed between exports."""
    try:
        keys = [[matrix, _outcome(model, t)[r]] for t, r, matrix in zip(tables, rows, matrices, strict=True)]
    except InputError:
        keys = [[matrix] for matrix in matrices]
    if (copies := copied_rows(*keys)) and copies.distinctive:
        return copies
    for names in _other_columns(model, *tables):
        for key, table, name, own in zip(keys, tables, names, rows, strict=True):
            key.append(table.numbers(name)[own, None])
    return copied_rows(*keys) or copies


def _outcome(model: Model, table: Table) -> Floats:
    observed = observe(model, table)
    target, columns = observed.target, np.full((table.row_count, 2), np.nan)
    own = (target.follow_up.time, target.follow_up.cause) if target.follow_up else (target.y, target.y)
    columns[observed.known] = np.column_stack(own)
    return columns


def _other_columns(model: Model, training: Table, table: Table) -> list[tuple[str, str]]:
    """The most varied numbers that both tables have, as each spells them. Ids may have been dealt anew."""
    features = {feature.name for feature in model.features}
    here = {folded(column.name): column.name for column in table.columns if column.type == "numeric"}
    shared = [
        column
        for column in training.columns
        if column.type == "numeric" and column.name not in features and folded(column.name) in here
    ]
    varied = sorted(shared, key=lambda column: -column.distinct)[:_OTHER_COLUMNS]
    return [(one.name, here[folded(one.name)]) for one in varied if not one.is_label]


def _notices(copies: Copies | None) -> list[Notice]:
    if copies is None:
        return []
    chance = "" if copies.distinctive else " Some would by chance, but not so many."
    message = (
        f"{share_of(copies.count, copies.rows, 'row')} {by_count(copies.count, 'equals', 'equal')} a row "
        f"that a model was fitted to.{chance} The figures are optimistic, and no external validation."
    )
    return [Notice(code="same_cohort", message=message)]
