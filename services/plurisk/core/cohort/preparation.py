"""A question put to a table: the rows it uses, their folds, and what was left out."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.features import Feature, candidate_parameters
from plurisk.core.cohort.folds import assign_folds, check_folds, folds_by_site, merged_folds
from plurisk.core.cohort.labels import settle_titles, settle_units
from plurisk.core.cohort.layouts import check_layout
from plurisk.core.cohort.outcomes import Outcome, occurring
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.rows import patient_numbers, required_columns, rows_in_use
from plurisk.core.cohort.sampling import fitted_rows, sample_notice, sampled_rows
from plurisk.core.cohort.selection import Selection, left_out, select_features
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Conventions, Table
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy, Result, derive_seed
from plurisk.core.wording import by_count, counted


class Exclusions(Result):
    """How many of the dataset's rows were left out, and why."""

    missing_outcome: int = 0
    missing_features: int = 0


@dataclass(frozen=True)
class CohortDesign:
    """All that can be settled without holding the features in memory, so the API checks it up front.

    `question` has its defaults filled in, and `rows` are the positions in the table of the rows used.
    `dropped_for` counts the empty cells of each feature that rows were left out for.
    """

    question: Question
    rows: Ints
    target: Target
    patients: Ints
    fold: Ints
    exclusions: Exclusions
    warnings: list[Notice]
    dropped_for: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class PreparedCohort:
    """The rows that models are cross-validated on: all, or a sample of those in `sampled_from`."""

    design: CohortDesign
    cohort: Cohort
    conventions: Conventions
    sampled_from: "PreparedCohort | None" = None
    _derived: dict[int, dict[Hashable, Any]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def question(self) -> Question:
        return self.design.question

    @property
    def whole(self) -> "PreparedCohort":
        """Counts, descriptions and warnings are of every row."""
        return self.sampled_from or self

    @property
    def fitted_rows(self) -> int:
        columns = candidate_parameters(self.cohort.features)
        return min(fitted_rows(self.question.sample or len(self.cohort), columns), len(self.whole.cohort))

    def fitting(self, seed: int) -> Cohort:
        """The rows of a model's last fit. Each seed draws others, so that an average sees more of them."""
        whole, size = self.whole, self.fitted_rows
        if size >= len(whole.cohort):
            return whole.cohort
        design = whole.design
        return whole.cohort.take(sampled_rows(design.target, design.patients, design.fold, size, seed))

    def training(self, fold: int) -> Cohort:
        """The rows outside a fold. What a family derives from them is kept for the next trial."""
        rows = self.cohort.take(self.design.fold != fold)
        return replace(rows, derived=self._derived.setdefault(fold, {}))

    def held_out(self, fold: int) -> Bools:
        return self.design.fold == fold


def design_cohort(table: Table, question: Question) -> CohortDesign:
    observed = question.outcome.read(table)
    selection = select_features(table, question, observed.outcome.columns)
    warnings = [*check_layout(table, observed, selection.patient_id), *selection.warnings]
    settled = _settled(table, question, observed.outcome, selection)
    used, gaps = rows_in_use(table, observed.known, settled), required_columns(table, [settled])
    if not used.any():
        raise InputError(
            f"Every row lacks a value in one of {quoted(gaps)}. Impute, or use fewer features.",
            "/missing",
            [Remedy.question("Impute the missing values", missing="impute")],
        )
    target = observed.target.take(used[observed.known])
    exclusions = Exclusions(
        missing_outcome=table.row_count - len(observed.target),
        missing_features=len(observed.target) - len(target),
    )
    warnings += exclusion_warnings(exclusions, observed.outcome, gaps)
    if selection.patient_id and (unnamed := int((used & ~table.complete([selection.patient_id])).sum())):
        message = f"{_rows_have(unnamed)} no patient id. Such a row counts as a patient of its own."
        warnings.append(Notice(code="missing_patient_id", message=message, columns=[selection.patient_id]))

    patients = patient_numbers(table, selection.patient_id)[used]
    if (column := selection.fold_by) is None:
        fold = assign_folds(target, patients, question.folds, question.seed)
        check_folds(target, patients, fold, question.folds)
    else:
        fold, about_sites = _site_folds(table, column, question.merge_sites, used, target, patients)
        settled = settled.model_copy(update={"folds": int(fold.max()) + 1})
        warnings += about_sites
    empty = {name: int((observed.known & ~table.complete([name])).sum()) for name in gaps}
    dropped_for = {name: count for name, count in empty.items() if count}
    return CohortDesign(
        settled, np.flatnonzero(used), target, patients, fold, exclusions, warnings, dropped_for
    )


def exclusion_warnings(exclusions: Exclusions, outcome: Outcome, gaps: list[str]) -> list[Notice]:
    warnings = []
    if count := exclusions.missing_outcome:
        message = f"{_rows_have(count)} no outcome and {by_count(count, 'is', 'are')} left out."
        warnings.append(Notice(code="missing_outcome", message=message, columns=outcome.columns))
    if count := exclusions.missing_features:
        message = f"{_rows_have(count)} a missing feature and {by_count(count, 'is', 'are')} left out."
        warnings.append(Notice(code="rows_dropped", message=message, columns=gaps))
    return warnings


def _site_folds(
    table: Table, column: str, merge: bool, used: Bools, target: Target, patients: Ints
) -> tuple[Ints, list[Notice]]:
    (sites, levels), warnings = table.codes(column), []
    sites = sites[used]
    own = folds_by_site(target, patients, sites, column)
    fold = merged_folds(target, own) if merge else own
    if unplaced := int((sites < 0).sum()):
        message = f"{_rows_have(unplaced)} no '{column}'. Such rows are kept, but belong to no site."
        warnings.append(Notice(code="missing_site", message=message, columns=[column]))
    last = np.unique(sites[(fold == fold.max()) & (sites >= 0)])
    if fold.max() < own.max() and len(last) > 1:
        message = (
            f"The sites {quoted(levels[code] for code in last)} of '{column}' are left out together, since a "
            "fold needs patients with each outcome to have a score."
        )
        warnings.append(Notice(code="sites_merged", message=message, columns=[column]))
    return fold, warnings


def _rows_have(count: int) -> str:
    return f"{counted(count, 'row')} {by_count(count, 'has', 'have')}"


def _settled(table: Table, question: Question, outcome: Outcome, selection: Selection) -> Question:
    return Question(
        **{
            name: getattr(question, name)
            for name in ("missing", "folds", "merge_sites", "sample", "seed", "device")
        },
        outcome=outcome,
        features=selection.features,
        exclude=selection.excluded,
        categorical=selection.categorical,
        patient_id=selection.patient_id,
        fold_by=selection.fold_by,
        titles=settle_titles(table, outcome, question.titles),
        units=settle_units(table, outcome, selection.features, question.units),
    )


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
    multiple = question.missing == "multiple"
    cohort = Cohort(tuple(features), matrix, design.target, design.patients, multiple_imputation=multiple)
    return sampled(PreparedCohort(design, cohort, table.conventions))


def sampled(whole: PreparedCohort) -> PreparedCohort:
    """As its question asks."""
    design, size = whole.design, whole.question.sample
    if size is None or size >= len(design.rows):
        return whole
    kept = sampled_rows(
        design.target, design.patients, design.fold, size, derive_seed(whole.question.seed, 4)
    )
    cohort = whole.cohort.take(kept)
    notice = sample_notice(len(cohort), len(np.unique(cohort.patients)), len(kept))
    own = replace(
        design,
        rows=design.rows[kept],
        target=cohort.target,
        patients=cohort.patients,
        fold=design.fold[kept],
        warnings=[*design.warnings, notice],
    )
    return PreparedCohort(own, cohort, whole.conventions, whole)


def _read_feature(table: Table, name: str, categorical: bool, rows: Ints) -> tuple[Feature, Floats]:
    if not categorical:
        values = table.numbers(name)[rows]
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        return Feature(name, low=low, high=high, missing=int(np.isnan(values).sum())), values
    codes, levels = table.codes(name)
    codes, levels = occurring(codes[rows], levels)
    feature = Feature(name, levels, ordered=table.find(name).ordered, missing=int((codes < 0).sum()))
    return feature, np.where(codes >= 0, codes, np.nan)
