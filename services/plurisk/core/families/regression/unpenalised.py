"""What the unpenalised families, logistic, linear and Cox, have in common."""

import numpy as np
from pydantic import Field

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.cohort.reduction import smallest_training
from plurisk.core.errors import FitError, InputError
from plurisk.core.families.base import Family
from plurisk.core.families.regression.terms import Terms
from plurisk.core.limits import Limits
from plurisk.core.values import Floats

MAX_PARAMETERS = 3_000


class Regression(Family):
    robust: bool = Field(
        False,
        description="Sandwich standard errors. Repeated patients and censoring weights always get them.",
    )

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        columns = self.reduce.components if self.reduce else len(design.question.features or [])
        if reason := self._too_wide(columns, smallest_training(design), design.target.outputs):
            raise InputError(reason, "/family")

    def _prepare(self, cohort: Cohort, seed: int) -> tuple[Terms, Floats]:
        """The names of the inputs, and the inputs. Only now is it known how many dummies there are."""
        encoder = self.encoder(cohort, seed)
        inputs = encoder.encode(cohort.matrix)
        if reason := self._too_wide(inputs.shape[1], len(inputs), cohort.target.outputs):
            raise FitError(reason)
        return Terms(cohort, encoder), inputs

    def _too_wide(self, columns: int, rows: int, outputs: int) -> str | None:
        parameters = columns * max(outputs - 1, 1)
        if columns + 1 >= rows:
            reason = f"can't estimate {columns:,} columns from {rows:,} training rows"
        elif parameters > MAX_PARAMETERS:
            reason = f"estimates at most {MAX_PARAMETERS:,} coefficients, and this has {parameters:,}"
        else:
            return None
        return f"The family '{self.family}' {reason}. Use lasso, ridge, reduce, or fewer features."


def repeats_patients(cohort: Cohort) -> bool:
    return bool((np.diff(np.sort(cohort.patients)) == 0).any())
