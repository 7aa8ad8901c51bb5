"""An evaluation: each model is judged on its own, and then they are compared on the rows they share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from plurisk.core.cohort.description.summary import summarise_follow_up
from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.cohort.outcome.kinds import TimeToEvent, horizons_of
from plurisk.core.cohort.training_rows import training_matrix, training_weights, with_new_levels
from plurisk.core.cohort.weighting import describe_sampling
from plurisk.core.errors import InputError, quoted
from plurisk.core.evaluate.appraisal import appraise, risk_thresholds
from plurisk.core.evaluate.comparison import ModelRecord, ScoredModel, compare
from plurisk.core.evaluate.groups.horizons import evaluate_horizons
from plurisk.core.evaluate.groups.over_time import evaluate_over_time
from plurisk.core.evaluate.groups.sites import evaluate_sites
from plurisk.core.evaluate.groups.subgroups import SMALL_SUBGROUP, Grouping, evaluate_subgroup, with_gaps
from plurisk.core.evaluate.groups.ward import evaluate_ward
from plurisk.core.evaluate.points import CutOffs, as_judged, ranking_comparison
from plurisk.core.evaluate.results import (
    Evaluated,
    ModelEvaluation,
    Subgroup,
    Visits,
)
from plurisk.core.evaluate.rows import (
    EvaluatedRows,
    SecondCohort,
    evaluated_rows,
    narrowed,
    read_features,
    unfamiliar_rows,
)
from plurisk.core.evaluate.shifts import feature_shifts, shift_size
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.metrics.target import Target
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.models.survival import risks_at
from plurisk.core.records.for_models import repeated_moments
from plurisk.core.tables.table import Table
from plurisk.core.values import Floats, Ints, Notice
from plurisk.core.wording import by_count, counted

FEW_TO_VALIDATE = 100


def evaluate_model(
    spec: EvaluationSpec,
    model_id: str,
    model: Model,
    table: Table,
    validation: CrossValidation | None,
    training: Table | None,
    second: SecondCohort | None = None,
) -> ScoredModel:
    """Out of fold if there is a `validation`. Otherwise `table` is a `second` cohort, beside `training`."""
    fitted = model
    if validation is None:
        second = second or spec.second_cohort(model, table, [(model, training)] if training else [])
        model, table = replace(model, question=second.question), second.table
    elif spec.is_weighted:
        model = replace(model, question=spec.weighing(model.question, table))
        validation = validation.take(
            model.question.has_weight(model.question.correcting(table))[validation.rows]
        )
    weighting = model.question
    if validation and spec.where:
        model, validation = narrowed(model, table, validation, spec.where)
    table = model.question.correcting(table)
    if validation:
        judged = evaluated_rows(model, table, validation.rows, other_periods=validation.other_periods)
        # The design fixed the cases' share of all the rows, and not of those that meet a condition.
        judged = replace(judged, target=replace(judged.target, prevalence=weighting.prevalence))
    else:
        judged = evaluated_rows(model, table, seen=second.seen if second else None)
    target, patients, warnings, shifts = judged.target, judged.patients, list(judged.warnings), None
    missing, horizons = None, horizons_of(model.question.outcome)
    if validation is not None:
        predictions, risks = validation.predictions, validation.risks
    else:
        cohort = read_features(model, table, judged.rows)
        predictions = model.predict(cohort.matrix)
        if broken := int((~np.isfinite(predictions).all(axis=1)).sum()):
            raise InputError(
                f"The predictions for {counted(broken, 'row')} are not finite. Look for extreme values.",
                "/dataset_id",
            )
        risks = risks_at(model, cohort.matrix, horizons, predictions[:, 0]) if horizons else None
        gaps = zip(model.features, np.isnan(cohort.matrix).sum(axis=0).tolist(), strict=True)
        missing = {feature.name: count for feature, count in sorted(gaps, key=lambda gap: -gap[1]) if count}
        warnings += [*(second.warnings if second else ()), *unfamiliar_rows(model, cohort)]
        if training is not None:
            rows, own = training_matrix(fitted, training)
            weights = training_weights(fitted, training, rows), target.sampling_weights
            shifts = feature_shifts(model.features, own, with_new_levels(model, cohort), weights)
    warnings += few_to_validate(model, target, patients)
    warnings += spec.date_warnings(model, table)
    cut_offs = CutOffs.of(model.pipeline, predictions, spec.thresholds)
    predictions = as_judged(model.pipeline, predictions)
    spec = spec.model_copy(update={"thresholds": cut_offs.thresholds}) if cut_offs else spec

    output, thresholds = spec.output(model, table), risk_thresholds(target, spec.thresholds)
    entry = ModelEvaluation(
        **dict(appraise(target, predictions, patients, spec.thresholds, spec.seed, output)),
        model_id=model_id,
        subgroups=_subgroups(spec, model, table, judged, predictions, output),
        sites=evaluate_sites(model, table, judged, predictions, spec.seed, output),
        visits=_visits(spec, model, table, judged, predictions),
        ward=evaluate_ward(
            spec.ward, model.question, table, judged, predictions[:, 0], thresholds, spec.seed
        ),
        exclusions=judged.exclusions,
    )
    if risks is not None:
        thresholds = risk_thresholds(target, spec.thresholds)
        entry.horizons.extend(evaluate_horizons(horizons, target, risks, patients, thresholds, spec.seed))
    if spec.over_time:
        periods, drift, notices = evaluate_over_time(
            spec.over_time,
            model,
            table,
            judged,
            predictions,
            thresholds,
            spec.seed,
            output,
        )
        entry, warnings = entry.model_copy(update={"periods": periods, "drift": drift}), warnings + notices
    entry = cut_offs.entry(entry) if cut_offs else entry
    follow_up, question = target.follow_up, model.question
    findings = ModelRecord(
        entry=entry,
        shifts=shifts,
        warnings=warnings,
        follow_up=summarise_follow_up(follow_up, question.outcome, patients)
        if follow_up and isinstance(question.outcome, TimeToEvent)
        else None,
        missing=missing,
        points=cut_offs is not None,
        sampling=describe_sampling(weighting, target),
    )
    times = (follow_up.time, follow_up.cause, follow_up.horizon) if follow_up else None
    scored = ScoredModel(
        findings, judged.rows, patients, predictions, output, target.kind, target.y, target.classes, times
    )
    scored = replace(
        scored, sampling_weights=target.sampling_weights, prevalence=target.prevalence, skewed=target.skewed
    )
    return replace(scored, entry=follow_up.entry, changing=follow_up.changing) if follow_up else scored


def few_to_validate(model: Model, target: Target, patients: Ints) -> list[Notice]:
    if (fewest := limiting_count(target, patients)) >= FEW_TO_VALIDATE:
        return []
    message = (
        f"Only {counted(fewest, 'patient')} {_who_are_few(target)}. With fewer than {FEW_TO_VALIDATE}, "
        "an evaluation is imprecise, and calibration most of all: read the intervals, not the values."
    )
    return [Notice(code="few_events", message=message, columns=model.question.outcome.columns)]


def _who_are_few(target: Target) -> str:
    if target.kind in ("continuous", "multiclass"):
        return "took part" if target.kind == "continuous" else "fell in the rarest class"
    if target.follow_up and target.follow_up.changing:
        return "had the event"
    cases, others = (((target.y == y) & (target.censoring_weights > 0)).sum() for y in (1, 0))
    return ("had the event" if cases <= others else "had no event") + " by the horizon" * bool(
        target.follow_up
    )


def _subgroups(
    spec: EvaluationSpec, model: Model, table: Table, judged: EvaluatedRows, predictions: Floats, output: int
) -> list[Subgroup]:
    subgroups = []
    for grouping in spec.groupings:
        codes, levels = grouping.groups(table, model.question.categorical)
        column = table.find(grouping.column).name
        subgroups += _groups(spec, column, codes[judged.rows], levels, judged, predictions, output)
    return subgroups


def _groups(
    spec: EvaluationSpec,
    column: str,
    codes: Ints,
    levels: Sequence[str],
    judged: EvaluatedRows,
    predictions: Floats,
    output: int,
) -> list[Subgroup]:
    """`codes` are of the judged rows. One beyond the `levels` leaves its row out."""
    thresholds, groups = risk_thresholds(judged.target, spec.thresholds), []
    for code, level in [*enumerate(levels), (-1, None)]:
        if len(rows := np.flatnonzero(codes == code)):
            arrays = judged.target.take(rows), predictions[rows], judged.patients[rows]
            groups.append((evaluate_subgroup(column, level, *arrays, thresholds, spec.seed, output), rows))
    return with_gaps(groups, judged.target, predictions, judged.patients, thresholds, spec.seed, output)


def _visits(
    spec: EvaluationSpec, model: Model, table: Table, judged: EvaluatedRows, predictions: Floats
) -> Visits | None:
    """A patient counts by the first visit, since the number of later ones tells of the outcome."""
    outcome = model.question.outcome
    if isinstance(outcome, TimeToEvent) and (name := outcome.landmark):
        whole = outcome.model_copy(update={"landmark": None, "entry": None}).times(table)
        times = np.round(whole - outcome.times(table), 6)[judged.rows]
    elif outcome.type in ("binary", "time_to_event") and (moments := repeated_moments(table)):
        name, times = moments[0], moments[1][judged.rows]
    else:
        return None
    order = np.lexsort((times, judged.patients))
    later = np.zeros(len(times), dtype=np.int64)
    later[order[1:]] = np.diff(judged.patients[order]) == 0
    bands = Grouping(column=name).groups(Table.of(pa.table({name: times}), ["numeric"]), ())
    return Visits(
        by_time=_groups(spec, name, *bands, judged, predictions, 0),
        by_patient=_groups(spec, name, later, ["first visit"], judged, predictions, 0)[0],
    )


def summarise(
    spec: EvaluationSpec, parts: Sequence[ScoredModel], repeats: Sequence[Sequence[Floats]] = ()
) -> Evaluated:
    """Join the parts, the base first. Each of the `repeats` has every part's `repeated_predictions`."""
    base, entries = parts[0], [part.findings.entry for part in parts]
    warnings = list({(n.code, n.message): n for part in parts for n in part.findings.warnings}.values())
    shifts = None
    if base.findings.shifts is not None:
        by_feature = {shift.feature: shift for part in parts[::-1] for shift in part.findings.shifts or []}
        shifts = sorted(by_feature.values(), key=lambda shift: (not shift.shifted, -shift_size(shift)))
        if names := [shift.feature for shift in shifts if shift.shifted]:
            message = (
                f"The values of {counted(len(names), 'feature')} differ from those in training: "
                f"{quoted(names)}."
            )
            warnings.append(Notice(code="feature_shift", message=message, columns=names))
    if small := {(g.column, g.level): g.column for entry in entries for g in entry.subgroups if g.small}:
        names = list(dict.fromkeys(small.values()))
        message = (
            f"{counted(len(small), 'subgroup')} of {quoted(names)} {by_count(len(small), 'has', 'have')} "
            f"fewer than {SMALL_SUBGROUP} patients, or fewer than that with one of the outcomes. Don't rely "
            "on the figures of a group that is marked as small."
        )
        warnings.append(Notice(code="small_subgroup", message=message, columns=names))
    shared = reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), (part.rows for part in parts))
    if any(len(part.rows) != len(shared) for part in parts):
        message = (
            f"The models leave out different rows, so they are compared on the {len(shared):,} that all use. "
            "Those differences may not equal the differences between their own metrics."
        )
        warnings.append(Notice(code="different_rows", message=message))
    points = [part.findings.points for part in parts]
    thresholds = (spec.keeping(risks=True) if any(points) else spec).thresholds
    return Evaluated(
        outcome_type=base.kind,
        horizon=base.follow_up[2] if base.follow_up else None,
        models=entries,
        across_models=ranking_comparison(compare(parts, shared, thresholds, spec.seed, repeats), points)
        if len(parts) > 1 and len(shared)
        else None,
        shifts=shifts,
        exclusions=entries[0].exclusions,
        follow_up=base.findings.follow_up,
        sampling=base.findings.sampling,
        missing=base.findings.missing,
        warnings=warnings,
    )
