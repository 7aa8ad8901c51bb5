"""Settling a question: its features, and what is done about each doubt. It happens once for a job."""

from dataclasses import replace

import numpy as np

from plurisk.core.cohort.feature_checks import extreme_values, screen
from plurisk.core.cohort.follow_up_checks import check_layout
from plurisk.core.cohort.new_patients.reading import check_dataset
from plurisk.core.cohort.preparation import (
    CohortDesign,
    FixedFeatures,
    PreparedCohort,
    lay_out,
    read_cohort,
    sampled,
)
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.selection import left_out, select_features
from plurisk.core.cohort.titles import settle_titles, settle_units
from plurisk.core.errors import InputError, quoted
from plurisk.core.tables.table import Table


def outline_cohort(table: Table, question: Question, model: FixedFeatures | None = None) -> CohortDesign:
    """As far as it can be settled without the features' values. A `model` names its own features."""
    observed, own = question.outcome.read(table), {}
    if model:
        check_dataset(table, model.features, model.conventions)
        coded = [feature.name for feature in model.features if feature.levels is not None]
        own = {"features": [feature.name for feature in model.features], "exclude": [], "categorical": coded}
    chosen = select_features(table, question.model_copy(update=own), observed.outcome.columns)
    warnings = [
        *check_layout(table, observed, chosen.patient_id),
        *(one for one in chosen.warnings if not (model and one.code == "constant_column")),
    ]
    found = {"features": chosen.features, "exclude": chosen.excluded, "categorical": chosen.categorical}
    settled = question.asked_as(
        Question,
        **found | own,
        outcome=observed.outcome,
        patient_id=chosen.patient_id,
        fold_by=chosen.fold_by,
        merge_sites=question.merge_sites,
        titles=settle_titles(table, observed.outcome, question.titles),
        units=settle_units(table, observed.outcome, chosen.features, question.units),
    )
    design = lay_out(table, settled, observed)
    return replace(design, warnings=[*warnings, *design.warnings])


def settle_cohort(table: Table, question: Question, model: FixedFeatures | None = None) -> PreparedCohort:
    whole = read_cohort(table, outline_cohort(table, question, model), model)
    whole = whole if model else _without_constants(whole)
    found = filter(None, [extreme_values(whole.cohort)]) if model else screen(whole)
    design = replace(whole.design, warnings=[*whole.design.warnings, *found], screened=True)
    return sampled(replace(whole, design=design))


def _without_constants(whole: PreparedCohort) -> PreparedCohort:
    cohort, design = whole.cohort, whole.design
    varies = (cohort.matrix != cohort.matrix[0]).any(axis=0) & ~np.isnan(cohort.matrix).all(axis=0)
    constant = [feature.name for feature, kept in zip(cohort.features, varies, strict=True) if not kept]
    if not varies.any():
        raise InputError(f"{quoted(constant)} has the same value in every row that is used.", "/features")
    if not constant:
        return whole
    features = tuple(feature for feature in cohort.features if feature.name not in constant)
    question = design.question.model_copy(update={"features": [feature.name for feature in features]})
    return replace(
        whole,
        design=replace(
            design, question=question, warnings=[*design.warnings, left_out("constant_column", constant)]
        ),
        cohort=replace(cohort, features=features, matrix=np.ascontiguousarray(cohort.matrix[:, varies])),
    )
