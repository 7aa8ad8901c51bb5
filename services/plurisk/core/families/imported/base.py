"""What every import provides, and how it becomes a model of a question."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import JsonValue

from plurisk.core.cohort.outcome.kinds import Observed, Outcome, TimeToEvent
from plurisk.core.cohort.outcome.times import converted, duration
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.question import Q
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.models.averaging import gaps_without_rules
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import Model, Uncertainty
from plurisk.core.models.readiness import import_ready
from plurisk.core.tables.table import Conventions, Table, label, match
from plurisk.core.values import Notice, Remedy, Spec


@dataclass(frozen=True)
class Brought:
    """`function` reads a matrix of `features`, which are named as the table spells them.

    Their levels are the model's own, whether or not this cohort has them. A model that `needs_every_value`
    leaves out the rows with a gap. `made_from` holds the SHA-256 of datasets that it is known to have seen.
    `gaps` are learned from the cohort that checks it, by default with no rule of the model's own.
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


class Import(Spec):
    family: str

    @abstractmethod
    def bring(self, table: Table, observed: Observed) -> Brought:
        """Pointers in errors are relative to the settings."""

    def settings(self) -> dict[str, JsonValue]:
        """What a model's body shows. A file's content is given by its hash."""
        return self.model_dump(mode="json", exclude={"family"}, exclude_defaults=True)


def import_model(spec: Import, table: Table, question: Q) -> tuple[Brought, Q]:
    """The model, and the question as it asks it."""
    table = question.applied_to(table)
    observed = question.outcome.read(table)
    if question.is_weighted:
        known = observed.known & question.has_weight(table)
        target = question.weighted(observed.target.take(known[observed.known]), table, known)
        observed = replace(observed, target=target, known=known)
    try:
        brought = spec.bring(table, observed)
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
    return brought, question.model_copy(update={"missing": missing})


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
