"""An evaluation: each model is judged on its own, and then they are compared on the rows they share."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from pydantic import Field

from plurisk.core.cohort.classes import ClassChoice, limiting_count, settle_class
from plurisk.core.cohort.follow_up import summarise_follow_up
from plurisk.core.cohort.matrix import check_dataset
from plurisk.core.cohort.outcomes import TimeToEvent, same_outcome
from plurisk.core.errors import InputError, LimitError, quoted
from plurisk.core.evaluate.appraisal import appraise, rarest_class, risk_thresholds
from plurisk.core.evaluate.comparison import ModelRecord, ScoredModel, compare
from plurisk.core.evaluate.repeats import default_repeats
from plurisk.core.evaluate.results import (
    Evaluated,
    ModelEvaluation,
    Subgroup,
)
from plurisk.core.evaluate.rows import (
    EvaluatedRows,
    evaluated_rows,
    observe,
    read_features,
    unfamiliar_rows,
    usable_rows,
)
from plurisk.core.evaluate.second_cohort import against_training
from plurisk.core.evaluate.shifts import shift_size
from plurisk.core.evaluate.subgroups import SMALL_SUBGROUP, Grouping, evaluate_subgroup
from plurisk.core.metrics.target import Target
from plurisk.core.models.model import CrossValidation, Model, Origin
from plurisk.core.tables.table import Table
from plurisk.core.values import Floats, Notice, Seed, Spec
from plurisk.core.wording import by_count, counted

__all__ = ["Evaluated", "EvaluationSpec", "ScoredModel", "appraise", "evaluate_model", "summarise"]

FEW_TO_VALIDATE = 100

_MOST_REFITS = 200


class EvaluationSpec(Spec):
    thresholds: list[float] | None = Field(
        None,
        max_length=100,
        description="Risks at which a patient is flagged. By default 0.05, 0.1, 0.2 and 0.5.",
    )
    subgroups: list[str | Grouping] = Field(
        default_factory=list, max_length=50, description="Columns to group by, which need not be features."
    )
    class_: ClassChoice = None
    repeats: int | None = Field(
        None,
        ge=0,
        le=20,
        description="How many more times to cross-validate each model, on new folds, before comparing them. "
        "By default 4, for two to four fitted models of up to 2,000 rows, and otherwise 0.",
    )
    seed: Seed = 0

    def repeat_count(self, rows: int, origins: Sequence[Origin], external: bool) -> int:
        """`origins` are the distinct models'. A refit wouldn't choose a combined model's members again."""
        if external or len(origins) < 2:
            return 0
        usual = 0 if "combined" in origins else default_repeats(rows, len(origins))
        return usual if self.repeats is None else self.repeats

    @property
    def groupings(self) -> list[Grouping]:
        return [Grouping(column=entry) if isinstance(entry, str) else entry for entry in self.subgroups]

    def check(self, models: Mapping[str, Model], table: Table, external: bool) -> None:
        """Refuse, before any work starts, what can't be evaluated. Reads hardly more than the outcome."""
        (first_id, first), *others = models.items()
        for i, (model_id, model) in enumerate(others, 1):
            if not same_outcome(model.question.outcome, first.question.outcome):
                raise InputError(
                    f"Models '{first_id}' and '{model_id}' predict different outcomes, so they can't be "
                    "compared. Evaluate each on its own.",
                    f"/model_ids/{i}",
                )
        for i, threshold in enumerate(self.thresholds or []):
            if first.question.outcome.type != "continuous" and not 0 < threshold < 1:
                raise InputError(
                    "A threshold is a risk above 0 and below 1, such as 0.2 for 20%.", f"/thresholds/{i}"
                )
        settle_class(self.class_, first.classes, lambda: np.ones(len(first.classes)), "/class")
        for i, grouping in enumerate(self.groupings):
            grouping.check(table, f"/subgroups/{i}")
        if external and self.repeats:
            raise InputError("A second cohort needs no refits. Leave out repeats or dataset_id.", "/repeats")
        if (refits := (self.repeats or 0) * len(models)) > _MOST_REFITS:
            raise LimitError(f"repeats × models is {refits:,}, and the limit is {_MOST_REFITS}.", "/repeats")
        if external:
            known = observe(first, table).known
            for model in {(m.features, m.question.missing): m for m in models.values()}.values():
                check_dataset(table, model.features, model.conventions)
                usable_rows(model, table, known)

    def output(self, model: Model, table: Table) -> int:
        """The column of the predictions to calibrate and to act on."""
        if model.question.outcome.type != "multiclass":
            return 0
        if self.class_ is None:
            return rarest_class(observe(model, table).target)
        return model.classes.index(
            str(settle_class(self.class_, model.classes, lambda: np.empty(0), "/class"))
        )


def evaluate_model(
    spec: EvaluationSpec,
    model_id: str,
    model: Model,
    table: Table,
    validation: CrossValidation | None,
    training: Table | None,
) -> ScoredModel:
    """Out of fold if there is a `validation`. Otherwise `table` is a second cohort, beside `training`."""
    judged = evaluated_rows(model, table, validation.rows if validation else None)
    target, patients, warnings, shifts = judged.target, judged.patients, list(judged.warnings), None
    missing = None
    if validation is not None:
        predictions = validation.predictions
    else:
        cohort = read_features(model, table, judged.rows)
        predictions = model.pipeline.predict(cohort.matrix)
        if broken := int((~np.isfinite(predictions).all(axis=1)).sum()):
            raise InputError(
                f"The predictions for {counted(broken, 'row')} are not finite. Look for extreme values.",
                "/dataset_id",
            )
        gaps = zip(model.features, np.isnan(cohort.matrix).sum(axis=0).tolist(), strict=True)
        missing = {feature.name: count for feature, count in sorted(gaps, key=lambda gap: -gap[1]) if count}
        warnings += unfamiliar_rows(model, cohort)
        if training is not None:
            shifts, overlap = against_training(model, table, judged.rows, cohort, training)
            warnings += overlap
    if (fewest := limiting_count(target, patients)) < FEW_TO_VALIDATE:
        message = (
            f"Only {counted(fewest, 'patient')} {_who_are_few(target)}. With fewer than {FEW_TO_VALIDATE}, "
            "an evaluation is imprecise, and calibration most of all: read the intervals, not the values."
        )
        warnings.append(Notice(code="few_events", message=message, columns=model.question.outcome.columns))

    output = spec.output(model, table)
    entry = ModelEvaluation(
        **dict(appraise(target, predictions, patients, spec.thresholds, spec.seed, output)),
        model_id=model_id,
        subgroups=_subgroups(spec, model, table, judged, predictions, output),
        exclusions=judged.exclusions,
    )
    follow_up, question = target.follow_up, model.question
    findings = ModelRecord(
        entry=entry,
        shifts=shifts,
        warnings=warnings,
        follow_up=summarise_follow_up(follow_up, question.outcome, patients)
        if follow_up and isinstance(question.outcome, TimeToEvent)
        else None,
        missing=missing,
        labels=question.labels,
        units=question.units,
    )
    times = (follow_up.time, follow_up.cause, follow_up.horizon) if follow_up else None
    return ScoredModel(
        findings, judged.rows, patients, predictions, output, target.kind, target.y, target.classes, times
    )


def _who_are_few(target: Target) -> str:
    if target.kind in ("continuous", "multiclass"):
        return "took part" if target.kind == "continuous" else "fell in the rarest class"
    cases, others = (((target.y == y) & (target.weights > 0)).sum() for y in (1, 0))
    return ("had the event" if cases <= others else "had no event") + " by the horizon" * bool(
        target.follow_up
    )


def _subgroups(
    spec: EvaluationSpec, model: Model, table: Table, judged: EvaluatedRows, predictions: Floats, output: int
) -> list[Subgroup]:
    thresholds, subgroups = risk_thresholds(judged.target, spec.thresholds), []
    for grouping in spec.groupings:
        codes, levels = grouping.groups(table, model.question.categorical)
        codes, column = codes[judged.rows], table.find(grouping.column).name
        for code, level in [*enumerate(levels), (-1, None)]:
            if len(rows := np.flatnonzero(codes == code)):
                arrays = judged.target.take(rows), predictions[rows], judged.patients[rows]
                subgroups.append(evaluate_subgroup(column, level, *arrays, thresholds, spec.seed, output))
    return subgroups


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
    return Evaluated(
        outcome_type=base.kind,
        horizon=base.follow_up[2] if base.follow_up else None,
        models=entries,
        across_models=compare(parts, shared, spec.thresholds, spec.seed, repeats)
        if len(parts) > 1 and len(shared)
        else None,
        shifts=shifts,
        exclusions=entries[0].exclusions,
        follow_up=base.findings.follow_up,
        missing=base.findings.missing,
        labels=base.findings.labels,
        units=base.findings.units,
        warnings=warnings,
    )
