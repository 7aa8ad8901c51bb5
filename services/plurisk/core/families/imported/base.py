"""What every import provides, and how it becomes a model of a question."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue

from plurisk.core.cohort.outcome.kinds import Observed, Outcome, TimeToEvent
from plurisk.core.cohort.outcome.times import converted, duration, numeric_column
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.question import Q
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.imported.check import Comparison
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.models.averaging import gaps_without_rules
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import Model, Uncertainty
from plurisk.core.models.readiness import import_ready
from plurisk.core.tables.table import Conventions, Table, label, match
from plurisk.core.values import Floats, Notice, Remedy, Spec


@dataclass(frozen=True)
class Brought:
    """`function` reads a matrix of `features`, which are named as the table spells them.

    Their levels are the model's own, whether or not this cohort has them. A model that `needs_every_value`
    leaves out the rows with a gap. `made_from` holds the SHA-256 of datasets that it is known to have seen.
    `gaps` are learned from the cohort that checks it, by default with no rule of the model's own. It takes
    the numbers of the columns `as_sent` for values, however much they look like codes.
    """

    features: tuple[Feature, ...]
    function: PredictionFunction
    conventions: Conventions
    warnings: list[Notice] = field(default_factory=list)
    uncertainty: Uncertainty | None = None
    needs_every_value: bool = False
    made_from: tuple[str, ...] = ()
    gaps: Callable[[Cohort], Gaps] = gaps_without_rules
    unfollowed: Groups = field(default_factory=Groups.none)
    as_sent: tuple[str, ...] = ()


class Import(Spec):
    family: str
    check_column: str | Annotated[list[str], Field(min_length=1, max_length=50)] | None = Field(
        None,
        description="A column with the model's own predictions, or one for each class. If ours differ, the "
        "import is refused.",
    )

    @abstractmethod
    def bring(self, table: Table, observed: Observed) -> Brought:
        """Pointers in errors are relative to the settings."""

    def settings(self) -> dict[str, JsonValue]:
        """What a model's body shows. A file's content is given by its hash."""
        return self.model_dump(mode="json", exclude={"family"}, exclude_defaults=True)

    def own_predictions(self, table: Table, observed: Observed) -> Floats | None:
        """What its library gave for the table's first rows, (rows, C), with NaN where it gave nothing."""
        if not (names := [self.check_column] if isinstance(self.check_column, str) else self.check_column):
            return None
        if len(names) != observed.target.outputs:
            classes = observed.target.classes
            wanted = f"a column for each of {quoted(classes, 50)}, in this order" if classes else "one column"
            raise InputError(f"The check needs {wanted}.", "/check_column")
        return np.column_stack(
            [table.numbers(numeric_column(table, one, "/check_column").name) for one in names]
        )

    def other_readings(self, table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
        """What else may be true of the model, that its file doesn't record, and the settings that say so."""
        return iter(())


def _checked(spec: Import, brought: Brought, tables: list[Table], observed: Observed) -> Brought:
    """Its own predictions may be of the first of the `tables`, as uploaded, or of the last, as corrected."""
    of_risk = observed.target.kind != "continuous"

    def compared(model: Brought, table: Table) -> Comparison | None:
        theirs = spec.own_predictions(table, observed)
        if theirs is None or np.isnan(theirs).any(axis=1).all():
            return None
        return Comparison.of(theirs, model, model.function, table, of_risk)

    if (first := compared(brought, tables[0])) is None:
        if spec.check_column:
            raise InputError("No row has a prediction to check ours by.", "/check_column")
        return brought
    if (found := first if first.agrees else compared(brought, tables[-1])) and found.agrees:
        confirmed = found.gaps.any(axis=0)

        def gaps(cohort: Cohort) -> Gaps:
            return replace(own := brought.gaps(cohort), kept=own.kept | confirmed)

        # The model in use is given these very numbers.
        coded = [name for name in found.names if found is first and tables[0].find(name).doubts]
        return replace(brought, gaps=gaps, as_sent=tuple(coded) if spec.check_column else brought.as_sent)
    for cause, settings in spec.other_readings(tables[0]):
        with suppress(InputError):
            other = compared(spec.model_copy(update=settings).bring(tables[-1], observed), tables[0])
            if other and other.agrees:
                remedy = Remedy.question(f"Say that {cause}", model=settings)
                break
    else:
        raise InputError(
            f"{first.difference()} {first.likely_cause(observed.target.classes, of_risk)}", "/check_column"
        )
    raise InputError(f"{first.difference()} They agree if {cause}.", "/check_column", [remedy])


def import_model(spec: Import, table: Table, question: Q) -> tuple[Brought, Q]:
    """The model, and the question as it asks it."""
    uploaded, table = table, question.applied_to(table)
    observed = question.outcome.read(table)
    if question.is_weighted:
        known = observed.known & question.has_weight(table)
        target = question.weighted(observed.target.take(known[observed.known]), table, known)
        observed = replace(observed, target=target, known=known)
    try:
        brought = _checked(spec, spec.bring(table, observed), [uploaded, table], observed)
    except InputError as error:
        error.pointer = error.pointer if error.pointer == "/dataset_id" else f"/model{error.pointer}"
        raise
    names = [feature.name for feature in brought.features]
    if len(set(names)) < len(names):
        raise InputError("The model names one column of the dataset in two ways.", "/model")
    listed = [table.find(name, "/features").name for name in question.features or names]
    excluded = [table.find(name, "/exclude").name for name in question.exclude]
    if unwanted := [name for name in names if name not in listed or name in excluded]:
        raise InputError(
            f"The model reads {quoted(unwanted)}, which the question leaves out. An imported model names its "
            "own features, so give neither features nor exclude.",
            "/features",
            [Remedy.question("Use the model's own features", features=None, exclude=None)],
        )
    missing = "drop_rows" if brought.needs_every_value else question.missing
    if missing == "multiple":
        raise InputError(
            "Nothing is fitted, so there is nothing to pool. Use impute or drop_rows.",
            "/missing",
            [
                Remedy.question("Average over the gaps", missing="impute"),
                Remedy.question("Leave out incomplete rows", missing="drop_rows"),
            ],
        )
    corrected = {*question.missing_ranges(table), *question.convert}
    as_sent = [*question.as_sent, *(name for name in brought.as_sent if name not in corrected)]
    return brought, question.model_copy(update={"missing": missing, "as_sent": [*dict.fromkeys(as_sent)]})


def check_outcome(theirs: Outcome, ours: Outcome, *, any_horizon: bool = False) -> None:
    """The columns' names and codes may differ between hospitals, but not what is predicted."""
    if theirs.type != ours.type:
        raise InputError(f"The model predicts a {theirs.type} outcome, and the question's is {ours.type}.")
    if theirs.type == "multiclass" and ours.type == "multiclass":
        classes, wanted = (list(map(label, one.classes or [])) for one in (theirs, ours))
        if len(classes) != len(wanted) or any(
            not match(a, [b]) for a, b in zip(classes, wanted, strict=True)
        ):
            raise InputError(
                f"The model's classes are {quoted(classes, 50)}, in this order. Give them in outcome.classes."
            )
    if any_horizon or not (isinstance(theirs, TimeToEvent) and isinstance(ours, TimeToEvent)):
        return
    if not np.isclose(theirs.horizon * time_factor(theirs, ours), ours.horizon, rtol=1e-9, atol=0):
        raise InputError(
            f"The model gives the risk by {duration(theirs.horizon, theirs.unit)}, and the question's "
            f"horizon is {duration(ours.horizon, ours.unit)}. Ask about the same horizon."
        )


def time_factor(theirs: Outcome | None, ours: Outcome) -> float:
    """From the model's unit of time to the question's, or 1 unless both are known."""
    if isinstance(theirs, TimeToEvent) and isinstance(ours, TimeToEvent) and theirs.unit and ours.unit:
        return float(converted(np.array(1e9), theirs.unit, ours.unit)) / 1e9
    return 1.0


def imported_model(spec: Import, brought: Brought, prepared: PreparedCohort) -> Model:
    classes = prepared.cohort.target.classes
    own = prepared.conventions, brought.function, brought.uncertainty
    model = Model(spec.family, prepared.question, brought.features, classes, *own)
    return import_ready(model, prepared, brought.gaps(prepared.cohort), brought.unfollowed)
