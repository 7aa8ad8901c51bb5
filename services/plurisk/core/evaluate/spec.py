"""What an evaluation is asked for, and what is refused before it starts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.new_patients.reading import check_dataset
from plurisk.core.cohort.outcome.event_codes import ClassChoice, settle_class
from plurisk.core.cohort.outcome.kinds import same_outcome
from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.cohort.selection import optional_column
from plurisk.core.cohort.settling import for_another_table
from plurisk.core.cohort.weighting import Weighting
from plurisk.core.errors import InputError, LimitError
from plurisk.core.evaluate.appraisal import rarest_class
from plurisk.core.evaluate.comparison import default_repeats
from plurisk.core.evaluate.groups.dates import check_dates
from plurisk.core.evaluate.groups.periods import OverTime
from plurisk.core.evaluate.groups.subgroups import Grouping
from plurisk.core.evaluate.groups.ward import Stays
from plurisk.core.evaluate.rows import (
    SecondCohort,
    observe,
    second_cohort,
    usable_rows,
)
from plurisk.core.metrics.decisions import check_threshold
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.models.model import Model
from plurisk.core.tables.table import Table
from plurisk.core.values import Notice, Origin, Remedy, Seed

_MOST_REFITS = 200


class EvaluationSpec(RowOptions):
    thresholds: list[float] | None = Field(
        None,
        max_length=100,
        description="Risks at which a patient is flagged. By default 0.05, 0.1, 0.2 and 0.5. For a score in "
        "points they are its cut-offs, and by default its values.",
    )
    subgroups: list[str | Grouping] = Field(
        default_factory=list, max_length=50, description="Columns to group by, which need not be features."
    )
    over_time: OverTime | None = Field(None, description="Also judge each period, and test for drift.")
    ward: Stays | None = Field(None, description="For figures by stay, where the columns don't say it all.")
    keep_training_rows: bool = Field(
        False,
        description="Also judge a model on rows that it was fitted to, which gives its apparent figures.",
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

    def repeat_count(self, rows: int, origins: Sequence[Origin], fixed: bool) -> int:
        """`origins` are the distinct models'. A refit wouldn't choose a combined model's members again.

        The split is `fixed` on a second cohort, and by `fold_by`.
        """
        if fixed or len(origins) < 2 or set(origins) == {"imported"}:
            return 0
        usual = 0 if "combined" in origins else default_repeats(rows, len(origins))
        return usual if self.repeats is None else self.repeats

    @property
    def groupings(self) -> list[Grouping]:
        return [Grouping(column=entry) if isinstance(entry, str) else entry for entry in self.subgroups]

    def for_model(self, model: Model, among: Iterable[Model]) -> Self:
        """Where some models give risks and some points, the thresholds between 0 and 1 are the risks."""
        if len({gives_points(one.pipeline) for one in among}) == 1:
            return self
        return self.keeping(risks=not gives_points(model.pipeline))

    def keeping(self, risks: bool) -> Self:
        kept = [one for one in self.thresholds or [] if (0 < one < 1) == risks]
        return self.model_copy(update={"thresholds": kept or None})

    def reading(self, model: Model, table: Table) -> Model:
        """The model, with its question put to a second cohort as this evaluation asks."""
        question = for_another_table(model.question, table, self)
        return replace(model, question=question.model_copy(update={"fold_by": model.question.fold_by}))

    def weighing(self, question: Question, table: Table) -> Question:
        """A model's own question, with this weighting in place of its own."""
        weights = None if self.weights is None else table.find(self.weights, "/weights").name
        return question.model_copy(update={"weights": weights, "prevalence": self.prevalence})

    def _check_weighting(self, models: Sequence[Model], table: Table, external: bool) -> None:
        """Figures of different populations can't stand side by side."""
        if self.is_weighted:
            question, observed = self.weighing(models[0].question, table), observe(models[0], table)
            rows = observed.known & question.has_weight(table := question.correcting(self.correcting(table)))
            question.weighted(observed.target.take(rows[observed.known]), table, rows)
            return
        each = dict.fromkeys(
            (optional_column(table, one.question.weights), None if external else one.question.prevalence)
            for one in models
        )
        if len(each) > 1:
            remedies = [
                Remedy.question(
                    f"Weigh the rows by '{name}'" if name else f"Use the prevalence {share}",
                    weights=name,
                    prevalence=share,
                )
                for name, share in each
                if name or share
            ]
            raise InputError(
                "The models were fitted with different weights or prevalences, so their figures are of "
                "different populations. Say which to judge them all by.",
                "/weights",
                remedies,
            )

    def date_warnings(self, model: Model, table: Table) -> list[Notice]:
        """A date that would show false drift is refused."""
        if self.over_time is None:
            return []
        table = model.question.correcting(table)
        return check_dates(self.over_time, table, observe(model, table), self.as_sent)

    def check(self, models: Mapping[str, Model], table: Table, external: bool) -> None:
        """Refuse, before any work starts, what can't be evaluated. Reads hardly more than the outcome."""
        models = {name: self.reading(model, table) if external else model for name, model in models.items()}
        (first_id, first), *others = models.items()
        for i, (model_id, model) in enumerate(others, 1):
            if not same_outcome(model.question.outcome, first.question.outcome):
                raise InputError(
                    f"Models '{first_id}' and '{model_id}' predict different outcomes, so they can't be "
                    "compared. Evaluate each on its own.",
                    f"/model_ids/{i}",
                )
        points = any(gives_points(model.pipeline) for model in models.values())
        for i, threshold in enumerate([] if points else self.thresholds or []):
            check_threshold(first.question.outcome.type, threshold, f"/thresholds/{i}")
        settle_class(self.class_, first.classes, lambda: np.ones(len(first.classes)), "/class")
        for i, grouping in enumerate(self.groupings):
            grouping.check(table, f"/subgroups/{i}")
        self.date_warnings(first, table)
        self._check_weighting([*models.values()], table, external)
        of_rows = set(RowOptions.model_fields) - {"where", *Weighting.model_fields}
        of_rows -= {"as_sent"} if self.over_time else set()
        if self.ward:
            self.ward.check(table, first.question)
        once = [Remedy.question("Judge each model once", repeats=None)]
        if external and self.repeats:
            raise InputError(
                "A second cohort needs no refits. Leave out repeats or dataset_id.", "/repeats", once
            )
        if self.repeats and any(model.question.fold_by for model in models.values()):
            raise InputError(
                "With fold_by there is only one split into folds. Leave out repeats.", "/repeats", once
            )
        if self.repeats and self.where:
            raise InputError(
                "Some of a model's rows are judged on its own folds. Leave out repeats or where.",
                "/repeats",
                once,
            )
        if (refits := (self.repeats or 0) * len(models)) > _MOST_REFITS:
            raise LimitError(f"repeats × models is {refits:,}, and the limit is {_MOST_REFITS}.", "/repeats")
        if external:
            known = observe(first, table).known
            for model in {(m.features, m.question.missing): m for m in models.values()}.values():
                check_dataset(model.question.applied_to(table), model.features, model.conventions)
                usable_rows(model, table, known)
        elif said := sorted(self.model_dump(include=of_rows, exclude_defaults=True)):
            raise InputError(
                f"{said[0]} is for a second cohort. A model's own rows are read as they were at its fit.",
                f"/{said[0]}",
            )

    def second_cohort(
        self, model: Model, table: Table, fitted: Sequence[tuple[Model, Table]]
    ) -> SecondCohort:
        due = None
        if self.over_time:
            asked = self.reading(model, table)
            own = asked.question.applied_to(table)
            period = self.over_time.periods(own)[0]
            due = ~self.over_time.awaited(own, period, observe(asked, own).known)[period]
        return second_cohort(model, table, fitted, self, due, self.keep_training_rows)

    def output(self, model: Model, table: Table) -> int:
        """The column of the predictions to calibrate and to act on."""
        if model.question.outcome.type != "multiclass":
            return 0
        if self.class_ is None:
            return rarest_class(observe(model, table).target)
        return model.classes.index(
            str(settle_class(self.class_, model.classes, lambda: np.empty(0), "/class"))
        )
