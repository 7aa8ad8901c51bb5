"""A question put to a table: the rows it uses, their folds, and what was left out."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from plurisk.core.cohort.folds import assign_folds, check_folds, folds_by_site, merged_folds
from plurisk.core.cohort.intervals import added_rows, joined, with_intervals
from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.cohort.outcome.kinds import Outcome, TimeToEvent, occurring
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.results import Exclusions, Unmet
from plurisk.core.cohort.sampling import fitted_rows, sample_notice, sampled_rows
from plurisk.core.cohort.selection import (
    first_visits,
    patients_of,
    required_columns,
    rows_in_use,
)
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Cohort, Feature, candidate_parameters
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.tables.filtering import holds
from plurisk.core.tables.table import Conventions, Table
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy, Result, derive_seed
from plurisk.core.wording import by_count, counted


class Settled(Result):
    """A question with every default filled in and every doubt decided, and what there was to say of it.

    A job's steps and children get this, and build the same cohort from it without deciding anything again.
    """

    question: Question
    warnings: list[Notice]


class FixedFeatures(Protocol):
    """A model that exists already, and so has said how each of its columns is read."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    @property
    def conventions(self) -> Conventions: ...


class Learner(FixedFeatures, Protocol):
    """A model, or the cohort that one is about to be fitted to."""

    @property
    def question(self) -> Question: ...


@dataclass(frozen=True)
class CohortDesign:
    """All that is known of a cohort without its features' values.

    `question` has its defaults filled in, and `rows` are the positions in the table of the rows used.
    `dropped_for` counts the empty cells of each feature that rows were left out for. Until it is `screened`,
    the features' values haven't been looked at.
    """

    question: Question
    rows: Ints
    target: Target
    patients: Ints
    fold: Ints
    exclusions: Exclusions
    warnings: list[Notice]
    dropped_for: dict[str, int] = field(default_factory=dict)
    screened: bool = False
    added_rows: int = 0

    @property
    def settled(self) -> Settled:
        return Settled(question=self.question, warnings=self.warnings)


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
    def features(self) -> tuple[Feature, ...]:
        return self.cohort.features

    @property
    def warnings(self) -> list[Notice]:
        if self.sampled_from is None:
            return self.design.warnings
        patients = count_distinct(self.cohort.patients)
        return [*self.design.warnings, sample_notice(len(self.cohort), patients, len(self.whole.cohort))]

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
            return joined(whole.cohort)
        design = whole.design
        rows = whole.cohort.take(sampled_rows(design.target, design.patients, design.fold, size, seed))
        return joined(replace(rows, turns_in=self.cohort))

    def training(self, fold: int) -> Cohort:
        """The rows outside a fold. What a family derives from them is kept for the next trial."""
        rows = self.cohort.take(self.design.fold != fold)
        return joined(replace(rows, derived=self._derived.setdefault(fold, {})))

    def take(self, kept: Ints | Bools, **changes: Any) -> "PreparedCohort":
        """Some of the rows, each in its fold. `changes` are to the design."""
        design, cohort = self.design, self.cohort.take(kept)
        if (target := cohort.target).prevalence:  # it holds for the rows that are used
            cohort = replace(cohort, target=target.weighted(target.counts, target.prevalence))
        own: dict[str, Any] = {"rows": design.rows[kept], "fold": design.fold[kept]} | changes
        design = replace(design, target=cohort.target, patients=cohort.patients, **own)
        return PreparedCohort(design, cohort, self.conventions)

    def warning_of(self, warnings: list[Notice]) -> Self:
        return replace(self, design=replace(self.design, warnings=warnings))

    def held_out(self, fold: int) -> Bools:
        return self.design.fold == fold


def lay_out(table: Table, settled: Question, seen: Bools | None = None) -> CohortDesign:
    """The rows and the folds that follow from a settled question, in a table that it has corrected.

    The rows that a model has `seen` in training are left out.
    """
    observed = settled.outcome.read(table)
    usable, gaps = rows_in_use(table, observed.known, settled), required_columns(table, [settled])
    used = usable if seen is None else usable & ~seen
    if not used.any():
        raise InputError(
            f"Every row lacks a value in one of {quoted(gaps)}. Impute, or use fewer features.",
            "/missing",
            [Remedy.question("Impute the missing values", missing="impute")],
        )
    target = settled.weighted(observed.target.take(used[observed.known]), table, used)
    exclusions = exclusions_of(table, observed.known, usable, settled, seen)
    warnings = exclusion_warnings(exclusions, observed.outcome, gaps)
    if settled.patient_id and (unnamed := int((used & ~table.complete([settled.patient_id])).sum())):
        message = f"{_rows_have(unnamed)} no patient id. Such a row counts as a patient of its own."
        warnings.append(Notice(code="missing_patient_id", message=message, columns=[settled.patient_id]))

    patients = patients_of(table, settled)[used]
    target, meanings = with_intervals(table, settled, np.flatnonzero(used), target, patients)
    warnings += meanings
    if (column := settled.fold_by) is None:
        fold = assign_folds(target, patients, settled.folds, settled.seed)
        check_folds(target, patients, fold, settled.folds)
    else:
        fold, about_sites = _site_folds(table, column, settled.merge_sites, used, target, patients)
        settled = settled.model_copy(update={"folds": int(fold.max()) + 1})
        warnings += about_sites
    empty = {name: int((observed.known & ~table.complete([name])).sum()) for name in gaps}
    dropped_for = {name: count for name, count in empty.items() if count}
    return CohortDesign(
        settled,
        np.flatnonzero(used),
        target,
        patients,
        fold,
        exclusions,
        warnings,
        dropped_for,
        added_rows=added_rows(table),
    )


def exclusions_of(
    table: Table, known: Bools, usable: Bools, question: Question, seen: Bools | None
) -> Exclusions:
    left, unmet = np.ones(table.row_count, dtype=bool), []
    for condition in question.where:
        met = table.chosen | holds(table.choosing(None), condition)
        unmet.append(Unmet(condition=condition, rows=(left & ~met).sum()))
        left &= met
    first, weighed = first_visits(table, question) & table.chosen, question.has_weight(table)
    outcome = question.outcome
    ended = outcome.not_at_risk(table) if isinstance(outcome, TimeToEvent) else np.zeros_like(known)
    return Exclusions(
        conditions=unmet,
        held_out=(left & ~table.chosen).sum(),
        later_visits=(table.chosen & ~first).sum(),
        not_at_risk=(first & ended).sum(),
        missing_outcome=(first & ~known & ~ended).sum(),
        no_weight=(first & known & ~weighed).sum(),
        missing_features=(first & known & weighed & ~usable).sum(),
        training_rows=0 if seen is None else (usable & seen).sum(),
    )


def exclusion_warnings(exclusions: Exclusions, outcome: Outcome, gaps: list[str]) -> list[Notice]:
    warnings = []
    if count := exclusions.missing_outcome:
        message = f"{_rows_have(count)} no outcome and {by_count(count, 'is', 'are')} left out."
        warnings.append(Notice(code="missing_outcome", message=message, columns=outcome.columns))
    if count := exclusions.not_at_risk:
        message = (
            f"{_rows_have(count)} no time at risk, since follow-up had ended, and "
            f"{by_count(count, 'is', 'are')} left out."
        )
        warnings.append(Notice(code="not_at_risk", message=message, columns=outcome.columns))
    if count := exclusions.missing_features:
        message = f"{_rows_have(count)} a missing feature and {by_count(count, 'is', 'are')} left out."
        warnings.append(Notice(code="rows_dropped", message=message, columns=gaps))
    if count := exclusions.no_weight:
        message = f"{_rows_have(count)} a weight of 0, or none, and {by_count(count, 'is', 'are')} left out."
        warnings.append(Notice(code="no_weight", message=message))
    if count := exclusions.later_visits:
        what = by_count(count, "is a later visit", "are later visits")
        warnings.append(Notice(code="later_visits", message=f"{counted(count, 'row')} {what}, and left out."))
    if count := exclusions.training_rows:
        message = (
            f"{counted(count, 'row')} {by_count(count, 'is', 'are')} of patients that the model learned "
            "from, and left out."
        )
        warnings.append(Notice(code="training_rows", message=message))
    if count := exclusions.other_periods:
        message = (
            f"The recalibration leaves out {counted(count, 'row')} from before calibration changed, or whose "
            "outcomes aren't all in."
        )
        warnings.append(Notice(code="other_periods", message=message))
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


def prepare_cohort(
    table: Table, settled: Question, model: FixedFeatures | None = None, seen: Bools | None = None
) -> PreparedCohort:
    """The cohort of a settled question, in the matrix of any `model`."""
    table = settled.applied_to(table)
    return sampled(read_cohort(table, lay_out(table, settled, seen), model))


def read_cohort(table: Table, design: CohortDesign, model: FixedFeatures | None = None) -> PreparedCohort:
    question, categorical = design.question, set(design.question.categorical)
    conventions = table.conventions
    if model:
        conventions = question.replayed_in(model.conventions, table)
        matrix = read_dataset(table, model.features, conventions, design.rows).matrix
        gaps = np.isnan(matrix).sum(axis=0).tolist()
        features = [replace(one, missing=count) for one, count in zip(model.features, gaps, strict=True)]
    else:
        matrix, features = np.empty((len(design.rows), len(question.features or ()))), []
        for j, name in enumerate(question.features or ()):
            feature, matrix[:, j] = _read_feature(table, name, name in categorical, design.rows)
            features.append(feature)
    multiple = question.missing == "multiple"
    cohort = Cohort(
        tuple(features),
        matrix,
        design.target,
        design.patients,
        multiple_imputation=multiple,
        expectations=question.constraints,
    )
    return PreparedCohort(design, cohort, conventions)


def sampled(whole: PreparedCohort) -> PreparedCohort:
    """As its question asks."""
    design, size = whole.design, whole.question.sample
    if size is None or size >= len(design.rows):
        return whole
    kept = sampled_rows(
        design.target, design.patients, design.fold, size, derive_seed(whole.question.seed, 4)
    )
    return replace(whole.take(kept), sampled_from=whole)


def _read_feature(table: Table, name: str, categorical: bool, rows: Ints) -> tuple[Feature, Floats]:
    if not categorical:
        values = table.numbers(name)[rows]
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        return Feature(name, low=low, high=high, missing=int(np.isnan(values).sum())), values
    codes, levels = table.codes(name)
    codes, levels = occurring(codes[rows], levels)
    feature = Feature(name, levels, ordered=table.find(name).ordered, missing=int((codes < 0).sum()))
    return feature, np.where(codes >= 0, codes, np.nan)
