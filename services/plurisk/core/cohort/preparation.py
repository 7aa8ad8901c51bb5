"""A question put to a table: the rows it uses, their folds, and what was left out."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.folds import assign_folds, check_folds
from plurisk.core.cohort.labels import settle_labels, settle_units
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.rows import patient_numbers, required_columns, rows_in_use
from plurisk.core.cohort.selection import left_out, select_features
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Conventions, Table
from plurisk.core.values import Bools, Floats, Ints, Notice, Result


class Exclusions(Result):
    """How many of the dataset's rows were left out, and why."""

    missing_outcome: int = 0
    missing_features: int = 0


@dataclass(frozen=True)
class CohortDesign:
    """All that can be settled without holding the features in memory, so the API checks it up front.

    `question` has its defaults filled in, and `rows` are the positions in the table of the rows used.
    """

    question: Question
    rows: Ints
    target: Target
    patients: Ints
    fold: Ints
    exclusions: Exclusions
    warnings: list[Notice]


@dataclass(frozen=True)
class PreparedCohort:
    design: CohortDesign
    cohort: Cohort
    conventions: Conventions
    _derived: dict[int, dict[Hashable, Any]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def question(self) -> Question:
        return self.design.question

    def training(self, fold: int) -> Cohort:
        """The rows outside a fold. What a family derives from them is kept for the next trial."""
        rows = self.cohort.take(self.design.fold != fold)
        return replace(rows, derived=self._derived.setdefault(fold, {}))

    def held_out(self, fold: int) -> Bools:
        return self.design.fold == fold


def design_cohort(table: Table, question: Question) -> CohortDesign:
    observed = question.outcome.read(table)
    selection = select_features(table, question, observed.outcome.columns)
    warnings = list(selection.warnings)
    settled = Question(
        **{name: getattr(question, name) for name in ("missing", "folds", "seed", "device")},
        outcome=observed.outcome,
        features=selection.features,
        categorical=selection.categorical,
        patient_id=selection.patient_id,
        labels=settle_labels(table, observed.outcome, question.labels),
        units=settle_units(table, [*observed.outcome.columns, *selection.features], question.units),
    )
    used = rows_in_use(table, observed.known, settled)
    if without_outcome := int((~observed.known).sum()):
        message = f"{without_outcome:,} row(s) have no outcome and are left out."
        warnings.append(Notice(code="missing_outcome", message=message, columns=observed.outcome.columns))
    if gaps := required_columns(table, [settled]):
        if not used.any():
            raise InputError(
                f"Every row lacks a value in one of {quoted(gaps)}. Impute, or use fewer features.",
                "/missing",
            )
        if dropped := int((observed.known & ~used).sum()):
            message = f"{dropped:,} row(s) lack a feature and are left out."
            warnings.append(Notice(code="rows_dropped", message=message, columns=gaps))
    if selection.patient_id and (unnamed := table.find(selection.patient_id).missing):
        message = f"{unnamed:,} row(s) have no patient id, and each counts as a patient of its own."
        warnings.append(Notice(code="missing_patient_id", message=message, columns=[selection.patient_id]))

    target = observed.target.take(used[observed.known])
    patients = patient_numbers(table, selection.patient_id)[used]
    fold = assign_folds(target, patients, question.folds, question.seed)
    check_folds(target, patients, fold, question.folds)
    exclusions = Exclusions(
        missing_outcome=without_outcome, missing_features=len(observed.target) - len(target)
    )
    return CohortDesign(settled, np.flatnonzero(used), target, patients, fold, exclusions, warnings)


def prepare_cohort(table: Table, question: Question) -> PreparedCohort:
    design = design_cohort(table, question)
    names, categorical = design.question.features or [], set(design.question.categorical)
    matrix = np.empty((len(design.rows), len(names)))
    features: list[Feature] = []
    constant: list[str] = []
    for name in names:
        feature, values = _read_feature(table, name, name in categorical, design.rows)
        if np.isnan(values).all() or (values == values[0]).all():
            constant.append(name)
        else:
            matrix[:, len(features)] = values
            features.append(feature)
    if not features:
        raise InputError(f"{quoted(constant)} has the same value in every row that is used.", "/features")
    if constant:
        kept = design.question.model_copy(update={"features": [feature.name for feature in features]})
        design = replace(
            design, question=kept, warnings=[*design.warnings, left_out("constant_column", constant)]
        )
        matrix = np.ascontiguousarray(matrix[:, : len(features)])
    return PreparedCohort(
        design, Cohort(tuple(features), matrix, design.target, design.patients), table.conventions
    )


def _read_feature(table: Table, name: str, categorical: bool, rows: Ints) -> tuple[Feature, Floats]:
    if not categorical:
        values = table.numbers(name)[rows]
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        return Feature(name, low=low, high=high, missing=int(np.isnan(values).sum())), values
    codes, levels = table.codes(name)
    codes = codes[rows]
    seen = np.unique(codes[codes >= 0])
    values = np.where(codes >= 0, np.searchsorted(seen, codes), np.nan)
    return Feature(name, levels=tuple(levels[code] for code in seen), missing=int((codes < 0).sum())), values
