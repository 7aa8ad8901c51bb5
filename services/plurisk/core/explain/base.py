"""What every method provides."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from plurisk.core.cohort.outcome.event_codes import ClassChoice, settle_class
from plurisk.core.errors import FitError, InputError
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.results import ModelEntry, ModelExplanation, Scale
from plurisk.core.limits import Limits
from plurisk.core.tables.table import label
from plurisk.core.values import Floats, Notice, Spec


class Method(Spec):
    """A way of explaining, whose fields are its settings."""

    type: str
    class_: ClassChoice = None

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        """Refuse, before any work starts, what can't be explained, and fill in the defaults."""
        context.check()
        return self.model_copy(update={"class_": settled_class(self.class_, context)})

    @abstractmethod
    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        """One model's part. It is the same for the same seed, whatever the number of threads."""

    def output(self, context: ExplanationContext) -> int:
        """The column of the predictions that is explained."""
        return 0 if self.class_ is None else context.base.classes.index(label(self.class_))

    def explained(self, context: ExplanationContext, outputs: Floats) -> Floats:
        """That column of some outputs (..., C)."""
        values = outputs[..., self.output(context)]
        if not np.isfinite(values).all():
            raise FitError("A model gives predictions that are not finite. Look for extreme values.")
        return values


def settled_class(asked: ClassChoice, context: ExplanationContext) -> ClassChoice:
    classes = context.base.classes if context.base.question.outcome.type == "multiclass" else ()
    return settle_class(asked, classes, lambda: _class_sizes(context), "/method/class")


def part_of(
    context: ExplanationContext,
    entry: ModelEntry,
    warnings: Sequence[Notice] = (),
    scale: Scale | None = None,
) -> ModelExplanation:
    """By default, the scale is that of the predictions."""
    kind = context.base.question.outcome.type
    own: Scale = "outcome" if kind == "continuous" else "probability" if kind == "multiclass" else "risk"
    return ModelExplanation(
        entry=entry, scale=scale or own, warnings=[*context.once("warnings", context.warnings), *warnings]
    )


def _class_sizes(context: ExplanationContext) -> Floats:
    try:
        target = context.observed.target
    except InputError:
        # A second cohort without the outcome: go by how many the base model expects.
        return (
            context.pipeline(next(iter(context.models)))
            .predict(context.matrix[context.sample(2000)])
            .sum(axis=0)
        )
    return np.bincount(target.strata, minlength=target.outputs).astype(np.float64)
