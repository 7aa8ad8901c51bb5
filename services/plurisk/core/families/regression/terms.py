"""A linear predictor's inputs under the user's names, and its weights in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plurisk.core.cohort.bases import Term
from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.families.inference import ChiSquared, Coefficient, Inference, Intercept
from plurisk.core.values import Bools, Estimate, Floats, Ints, finite


@dataclass(frozen=True)
class Equation:
    """One score's parameters on the standardised inputs, led by the intercept if there is one.

    Those not `free` were left out. With `degrees_of_freedom`, intervals are Student's and not normal.
    """

    parameters: Floats
    covariance: Floats | None = None
    free: Bools | None = None
    penalised: Bools | None = None
    degrees_of_freedom: float = np.inf


@dataclass(frozen=True)
class Terms:
    cohort: Cohort
    encoder: Encoder

    def groups(self, inputs: int) -> Ints:
        """For each input, a number that it shares with the other dummies of its feature."""
        return np.arange(inputs) if self.encoder.reduction else self.encoder.source

    def name(self, column: int) -> str:
        if self.encoder.reduction:
            return f"component {column + 1}"
        return self.cohort.features[self.encoder.source[column]].name

    def level(self, column: int) -> str | None:
        return None if self.encoder.reduction else self._terms[column].level

    @cached_property
    def _terms(self) -> list[Term]:
        return self.encoder.terms(self.cohort.features)

    def columns(self, inputs: Ints) -> list[str]:
        """The uploaded columns behind these inputs, for a warning."""
        return [] if self.encoder.reduction else list(dict.fromkeys(map(self.name, inputs.tolist())))

    def inference(self, equations: Sequence[Equation], **more: Any) -> Inference:
        """For a multiclass outcome, there is one equation for each class but the first."""
        target = self.cohort.target
        if self.encoder.reduction:
            return Inference(**more)
        classes: Sequence[str | None] = [None]
        if target.kind == "multiclass":
            more["reference_class"], *classes = target.classes
        coefficients, intercepts = [], []
        for name, equation in zip(classes, equations, strict=True):
            coefficients += self._coefficients(equation, name)
            if len(equation.parameters) > len(self.encoder.source):
                intercepts.append(self._intercept(equation, name))
        return Inference(coefficients=coefficients, intercepts=intercepts, **more)

    def _coefficients(self, equation: Equation, class_: str | None) -> list[Coefficient]:
        from scipy.special import stdtr

        scale = self.encoder.scale
        own = slice(len(equation.parameters) - len(scale), None)
        values = equation.parameters[own] / scale
        variances = np.nan if equation.covariance is None else np.diag(equation.covariance)[own]
        with np.errstate(all="ignore"):
            errors = np.sqrt(variances) / scale
            bounds = _interval(values, errors, equation.degrees_of_freedom)
            p_values = 2 * stdtr(equation.degrees_of_freedom, -np.abs(values / errors))
            ratios = np.exp(bounds)
        if equation.penalised is not None:
            p_values[equation.penalised[own]] = np.nan
        return [
            Coefficient(
                feature=self.name(j),
                level=self.level(j),
                class_=class_,
                estimate=Estimate.of(*bounds[:, j]),
                std_error=finite(errors[j]),
                p_value=finite(p_values[j]),
                ratio=None if self.cohort.target.kind == "continuous" else Estimate.of(*ratios[:, j]),
            )
            for j in range(len(scale))
            if equation.free is None or equation.free[own][j]
        ]

    def _intercept(self, equation: Equation, class_: str | None) -> Intercept:
        """The score where every number is 0 and every category at its first level."""
        origin = np.append(1, -self.encoder.center / self.encoder.scale)
        covariance = equation.covariance
        error = np.nan if covariance is None else np.sqrt(max(origin @ covariance @ origin, 0))
        bounds = _interval(origin @ equation.parameters, error, equation.degrees_of_freedom)
        return Intercept(class_=class_, estimate=Estimate.of(*bounds), std_error=finite(error))


def chi_squared(statistic: float, degrees_of_freedom: int) -> ChiSquared:
    from scipy.special import chdtrc

    statistic = max(statistic, 0)
    p_value = finite(chdtrc(degrees_of_freedom, statistic)) if degrees_of_freedom else None
    return ChiSquared(statistic=finite(statistic), degrees_of_freedom=degrees_of_freedom, p_value=p_value)


def _interval(value: Floats | float, error: Floats | float, degrees_of_freedom: float) -> Floats:
    from scipy.special import stdtrit

    margin = stdtrit(degrees_of_freedom, 0.975) * error
    return np.array([value, value - margin, value + margin])
