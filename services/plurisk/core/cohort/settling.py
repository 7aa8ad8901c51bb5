"""Settling a question: its features, and what is done about each doubt. It happens once for a job."""

from dataclasses import replace
from typing import Any

import numpy as np

from plurisk.core.cohort.decisions import Decisions, as_sent, with_added
from plurisk.core.cohort.design_checks import check_design
from plurisk.core.cohort.expecting import settle_expectations
from plurisk.core.cohort.feature_checks import check_codes, check_leaks, check_nested, extreme_values
from plurisk.core.cohort.new_patients.population import overriding, population_of
from plurisk.core.cohort.new_patients.reading import check_dataset
from plurisk.core.cohort.outcome.kinds import Continuous, Observed, Outcome, TimeToEvent
from plurisk.core.cohort.outcome.times import check_horizons
from plurisk.core.cohort.outcome_checks import (
    check_blank_outcomes,
    check_censoring_flag,
    check_missing_times,
    check_visits,
    check_whole_months,
)
from plurisk.core.cohort.patient_checks import find_copies, find_patient_id
from plurisk.core.cohort.preparation import (
    CohortDesign,
    FixedFeatures,
    Learner,
    PreparedCohort,
    Settled,
    lay_out,
    read_cohort,
    sampled,
)
from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.cohort.selection import left_out, optional_column, patients_of, select_features
from plurisk.core.cohort.titles import settle_titles, settle_units
from plurisk.core.cohort.training_rows import overlap_with
from plurisk.core.cohort.value_checks import check_scales, check_values
from plurisk.core.cohort.weighting import Weighting, has_surplus_of_cases
from plurisk.core.cohort.weighting_checks import check_weighting
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.amounts import is_skewed
from plurisk.core.records.for_models import statistics_in
from plurisk.core.screening.corrections import Ranges
from plurisk.core.tables.conditions import Condition, columns_in
from plurisk.core.tables.filtering import check_spelling
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Bools, Notice, Remedy
from plurisk.core.wording import joined


def outline_cohort(table: Table, question: Question, model: FixedFeatures | None = None) -> CohortDesign:
    """As far as it can be settled without the features' values. A `model` names its own features."""
    return _designed(table, question.asked_as(Question, merge_sites=question.merge_sites), model)[1]


def settle_cohort(
    table: Table, question: Question, model: FixedFeatures | None = None, second: Table | None = None
) -> PreparedCohort:
    """What is clear is done and said. All that is doubtful is refused at once, in any `second` cohort too."""
    named = {
        option: [*dict.fromkeys(optional_column(table, name) or name for name in getattr(question, option))]
        for option in ("as_sent", "known_at_prediction")
    }
    for option in named:
        for k, name in enumerate(getattr(question, option)):
            if not (second and optional_column(second, name)):
                table.find(name, f"/{option}/{k}")
    asked = question.asked_as(Question, merge_sites=question.merge_sites, **named)
    decisions = Decisions(asked, asked, question)
    check_spelling(table, asked.where, "/where")
    check_spelling(table, asked.validation_where, "/validation_where")
    _check_the_table(table, decisions, model)
    whole = _read(table, decisions.now, model)
    if not model:
        before, measured = decisions.now, statistics_in(table.conventions)
        check_codes(whole.cohort, decisions, measured)
        check_nested(whole.cohort, decisions, measured)
        whole = whole if decisions.now is before else _read(table, decisions.now, model)
        check_leaks(whole, len(table.columns), decisions)
    if second:
        _check_the_second(second, table, whole, decisions)
    decisions.refuse_doubts()
    warnings = [*whole.design.warnings, *decisions.notices, *filter(None, [extreme_values(whole.cohort)])]
    return sampled(replace(whole, design=replace(whole.design, warnings=warnings, screened=True)))


def settle_second_cohort(
    table: Table, model: Learner, options: RowOptions, due: Bools | None = None
) -> Settled:
    """The model's question as it is put to another table. Only the outcomes that are `due` must be there."""
    decisions = _second(table, model, options, due)
    decisions.refuse_doubts()
    return Settled(question=decisions.now, warnings=decisions.notices)


def for_another_table(question: Question, table: Table, options: RowOptions) -> Question:
    """A settled question with what still applies of its decisions, and with these `options`."""
    table = table.choosing(None)
    check_spelling(table, options.where, "/where")
    of_outcome = [one for one in question.where if {*columns_in([one])} & {*question.outcome.columns}]
    inherited = [one for one in question.where if one in of_outcome or population_of([one], table)]
    own = {name: optional_column(table, getattr(question, name)) for name in ("patient_id", "first_visit")}
    weights = optional_column(table, question.weights)
    plain = weights in (optional_column(table, name) for name in options.as_sent)
    own |= {"fold_by": None, "sample": None, "weights": None if plain else weights, "prevalence": None}
    question = question.about(table).model_copy(
        update=own | {"copies_by": None} if question.copies_by else own
    )
    said = options.model_dump(include=set(RowOptions.model_fields) - {"where"}, exclude_defaults=True)
    for name in ("patient_id", "first_visit", "weights"):
        if name in said:
            said[name] = table.find(said[name], f"/{name}").name
    asked = question.asked_as(
        Question, where=overriding(inherited, options.where), validation_where=[], also_complete=[]
    )
    asked = with_added(asked, said)
    if asked.where and not asked.row_for_row(table).chosen.any():
        earlier = [one for one in asked.where if one not in options.where]
        lifted = [*options.where, *(Condition(column=name, op="present") for name in columns_in(earlier))]
        remedy = Remedy.question(
            "Use other patients than it was made for", where=[one.model_dump() for one in lifted]
        )
        raise InputError(_nobody(asked), "/where", [remedy] * bool(earlier))
    return asked


def _nobody(question: Question) -> str:
    said = [f"there is no row whose {joined([one.words for one in question.where])}"] * bool(question.where)
    return (
        "No patient is left: "
        f"{joined([*said, *['validation_where holds out all'] * bool(question.validation_where)], 'or')}."
    )


def second_options(question: Question, second: Table) -> RowOptions:
    """How a study reads its second cohort. A prevalence holds if that is as much of a case-control sample."""
    options, kept = question.held_out, bool(question.validation_where)
    if question.prevalence and not kept and not match(question.outcome.columns[0], question.as_sent):
        target = question.outcome.read(for_another_table(question, second, options).applied_to(second)).target
        kept = has_surplus_of_cases(target, question.prevalence)
    return options.model_copy(update={"prevalence": question.prevalence} if kept else {})


def _second(table: Table, model: Learner, options: RowOptions, due: Bools | None = None) -> Decisions:
    asked = for_another_table(model.question, table, options)
    decisions = Decisions(asked, asked, options)
    table = _check_the_table(table, decisions, model, due, fitted=True)
    check_scales(decisions.now.applied_to(table), model.features, decisions)
    # The outcome stays the model's.
    for doubt in decisions.doubts:
        others = ({k: v for k, v in one.options.items() if k != "outcome"} for one in doubt.remedies)
        doubt.remedies[:] = [
            Remedy.question(one.label, **own) for one, own in zip(doubt.remedies, others, strict=True) if own
        ]
    return decisions


def _check_the_second(table: Table, training: Table, first: PreparedCohort, decisions: Decisions) -> None:
    now = decisions.now
    field = "validation_where" if now.validation_where else "validation_dataset_id"
    without = Remedy.question("Do without a second cohort", **{field: None})
    kept = tuple(one for one in first.features if one.name not in now.exclude)
    first = replace(first, cohort=replace(first.cohort, features=kept or first.features))
    try:
        second = _second(table, first, second_options(first.question, table))
        known = first.question.outcome.read(second.now.applied_to(table)).known
        overlap_with(table, [(first, training)], second.now).refuse_if_whole(known, "")
    except InputError as error:
        raise InputError(f"In the second cohort: {error.detail}", f"/{field}", [without]) from None
    for one in second.doubts:
        own: dict[str, object] = {"message": f"In the second cohort: {one.message}"}
        # A study's weighting would hold for its first cohort too. An evaluation can have its own.
        if any(remedy.options.keys() & Weighting.model_fields.keys() for remedy in one.remedies[:-1]):
            own["remedies"] = [without, one.remedies[-1]]
        decisions.doubts.append(one.model_copy(update=own))
    if second.now.prevalence and not now.validation_where:
        undo = as_sent(first.question.outcome.columns[0], label="The second cohort is a simple random sample")
        decisions.tell("prevalence_kept", f"In the second cohort: {second.now.surplus}", [], undo)


def _check_the_table(
    table: Table,
    decisions: Decisions,
    model: FixedFeatures | None,
    due: Bools | None = None,
    fitted: bool = False,
) -> Table:
    """The values, the outcome and the patients of the chosen rows, each as the checks before it left them.

    Values are past doubt if the `model` was `fitted` to their like.
    """
    asked = decisions.asked
    if conditions := [*asked.where, *asked.validation_where]:
        # An age of 999 isn't over 50.
        check_values(
            table, {table.find(name).name: None for name in columns_in(conditions)}, None, decisions, {}
        )
        if not (chosen_rows := decisions.now.row_for_row(table).chosen).any():
            raise InputError(_nobody(asked), "/where" if asked.where else "/validation_where")
        table, due = table.take(chosen_rows), due if due is None else due[chosen_rows]
    corrected = decisions.now.row_for_row(table)
    if isinstance(asked.outcome, TimeToEvent):
        check_censoring_flag(corrected, asked.outcome, decisions)
    outcome = decisions.now.outcome.spelled(corrected)
    if model:
        check_dataset(corrected, model.features, model.conventions)
    fixed = {table.find(one.name).name: one.levels is None for one in (model.features if model else ())}
    if asked.patient_id is None:
        find_patient_id(table, [*outcome.columns, *fixed], decisions)
    if model:
        features, numbers = list(fixed), [name for name in fixed if fixed[name]]
    else:
        chosen = select_features(corrected, decisions.now, outcome.columns)
        features, numbers = chosen.features, [one for one in chosen.features if one not in chosen.categorical]
    if isinstance(outcome, TimeToEvent):
        check_design(corrected, outcome, features, decisions)
    observed = decisions.now.outcome.read(decisions.now.row_for_row(table))
    learned = getattr(model, "question", Weighting()).prevalence
    check_weighting(decisions.now.row_for_row(table), observed, fixed if model else None, learned, decisions)
    if not model:
        apart = {optional_column(table, name) for name in (decisions.now.weights, *decisions.now.exclude)}
        features, numbers = ([one for one in own if one not in apart] for own in (features, numbers))
    # The ends of intervals heap up in ways that no measurement would, and their starts vouch for them.
    spanned = getattr(decisions.now.outcome, "entry", None)
    measured = outcome.columns[: isinstance(outcome, Continuous | TimeToEvent) and not spanned]
    check_values(
        table, [*numbers, *measured], observed, decisions, _known(table, model, fitted) if model else {}
    )
    corrected = decisions.now.row_for_row(table)
    outcome = decisions.now.outcome.read(corrected).outcome
    if isinstance(outcome, TimeToEvent):
        check_missing_times(corrected, outcome, decisions)
        check_whole_months(corrected, outcome, decisions)
    check_blank_outcomes(corrected, outcome, features, decisions, due)
    corrected = decisions.now.row_for_row(table)
    if asked.copies_by is None:
        find_copies(corrected, [*features, *outcome.columns], decisions)
    if isinstance(outcome, TimeToEvent):
        check_visits(corrected, outcome, patients_of(corrected, decisions.now), features, decisions)
    return table


def _settled(table: Table, question: Question, model: FixedFeatures | None) -> tuple[Question, list[Notice]]:
    """With its defaults filled in, and what was left out of the features."""
    (outcome, notices), own = _with_its_scale(question.outcome.read(table)), dict[str, Any]()
    if model:
        check_dataset(table, model.features, model.conventions)
        coded = [feature.name for feature in model.features if feature.levels is not None]
        own = {"features": [feature.name for feature in model.features], "exclude": [], "categorical": coded}
        own["expectations"] = [one for one in question.expectations if one.feature in own["features"]]
    chosen = select_features(table, question.model_copy(update=own), outcome.columns)
    if not model:
        own["expectations"] = settle_expectations(table, question.expectations, outcome, chosen)
    found = {"features": chosen.features, "exclude": chosen.excluded, "categorical": chosen.categorical}
    settled = question.asked_as(
        Question,
        **found | own,
        outcome=outcome,
        patient_id=chosen.patient_id,
        fold_by=chosen.fold_by,
        weights=optional_column(table, question.weights),
        titles=settle_titles(table, outcome, question.titles),
        units=settle_units(table, outcome, chosen.features, question.units),
    )
    return settled, notices + [
        one for one in chosen.warnings if not (model and one.code == "constant_column")
    ]


def _with_its_scale(observed: Observed) -> tuple[Outcome, list[Notice]]:
    outcome = observed.outcome
    if not isinstance(outcome, Continuous) or outcome.scale:
        return outcome, []
    if not is_skewed(observed.target.y):
        return outcome.model_copy(update={"scale": "linear"}), []
    notice = Notice(
        code="log_scale",
        message=f"'{outcome.column}' is never negative and has a long tail, so errors are judged beside the "
        "size of each prediction. A prediction is still the mean, in the column's own unit.",
        columns=[outcome.column],
        remedies=[Remedy.question("Judge by the squared error", outcome={"scale": "linear"})],
    )
    return outcome.model_copy(update={"scale": "log"}), [notice]


def _designed(table: Table, question: Question, model: FixedFeatures | None) -> tuple[Table, CohortDesign]:
    table = question.applied_to(table)
    if not table.chosen.any():
        raise InputError(_nobody(question), "/where" if question.where else "/validation_where")
    settled, warnings = _settled(table, question, model)
    design = lay_out(table, settled)
    if isinstance(outcome := settled.outcome, TimeToEvent) and design.target.follow_up and not model:
        check_horizons(design.target.follow_up, outcome.horizons or [], outcome.unit)
    return table, replace(design, warnings=[*warnings, *design.warnings])


def _read(table: Table, question: Question, model: FixedFeatures | None) -> PreparedCohort:
    whole = read_cohort(*_designed(table, question, model), model)
    return whole if model else _without_constants(whole)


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


def _known(table: Table, model: FixedFeatures, fitted: bool) -> dict[str, Ranges]:
    own, known = model.conventions, {}
    for one in model.features:
        ranges = [*own.missing_codes.get(one.name, [])]
        if conversion := own.conversions.get(one.name):
            ranges.append((conversion.low, conversion.high))
        if fitted and one.low is not None and one.high is not None:
            ranges.append((one.low, one.high))
        known[table.find(one.name).name] = ranges
    return known
