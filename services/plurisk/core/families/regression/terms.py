"""A linear predictor's inputs under the user's names, and its weights in the user's units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from plurisk.core.cohort.bases import Dummies, Spline, Term
from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.families.inference import Coefficient, Contrast, Inference, Intercept
from plurisk.core.families.regression.contrasts import Comparison, comparisons
from plurisk.core.families.regression.estimates import Equation, Estimates
from plurisk.core.values import Floats, Ints


@dataclass(frozen=True)
class Terms:
    """`stated` holds the two values between which a number's contrast is asked for."""

    cohort: Cohort
    encoder: Encoder
    stated: Mapping[int, Sequence[float]] = field(default_factory=dict)

    @cached_property
    def named(self) -> list[Term]:
        return self.encoder.terms(self.cohort.features)

    @cached_property
    def sources(self) -> Ints:
        """The two features behind each column. They differ only for an interaction."""
        source = self.encoder.source
        return np.vstack([source[: self.encoder.main_width, None].repeat(2, 1), source[self.encoder.factors]])

    def groups(self, inputs: int) -> Ints:
        """For each input, a number that it shares with the other terms of its feature or interaction."""
        if self.encoder.reduction:
            return np.arange(inputs)
        first, second = self.sources.T
        return np.where(first == second, first, (first + 1) * len(self.cohort.features) + second)

    def name(self, column: int) -> str:
        """The feature, or `age:smoke` for an interaction."""
        if self.encoder.reduction:
            return f"component {column + 1}"
        return ":".join(self.columns(np.array([column])))

    def level(self, column: int) -> str | None:
        return None if self.encoder.reduction else self.named[column].level

    def term(self, column: int) -> str:
        return self.name(column) if self.encoder.reduction else self.named[column].name

    def columns(self, inputs: Ints) -> list[str]:
        """The uploaded columns behind these inputs, for a warning."""
        features = [] if self.encoder.reduction else self.sources[inputs].ravel().tolist()
        return [self.cohort.features[j].name for j in dict.fromkeys(features)]

    def inference(self, equations: Sequence[Equation], **more: Any) -> Inference:
        """For a multiclass outcome, there is one equation for each class but the first."""
        target = self.cohort.target
        if self.encoder.reduction:
            return Inference(**more)
        classes: Sequence[str | None] = [None]
        if target.kind == "multiclass":
            more["reference_class"], *classes = target.classes
        coefficients, intercepts, contrasts = [], [], []
        # Where nothing has an interval, a straight line's coefficient says all that its contrast would.
        compared = comparisons(self.cohort, self.encoder, self.stated, equations[0].covariance is not None)
        for name, equation in zip(classes, equations, strict=True):
            # A caller written for 0.1.0 leaves the intercept out without saying so.
            if equation.intercept and len(equation.parameters) == len(self.named):
                equation = replace(equation, intercept=False)
            estimates = equation.estimates(partial(self._in_units, intercept=equation.intercept))
            coefficients += self._coefficients(equation, estimates, name)
            contrasts += self._contrasts(equation, compared, name)
            if equation.intercept:
                intercepts.append(Intercept(class_=name, **estimates.fields(0, tested=False)))
        knots = {
            one.name: list(one.knots) for one in self.encoder.bases if isinstance(one, Spline) and one.knots
        }
        return Inference(
            coefficients=coefficients, intercepts=intercepts, contrasts=contrasts, knots=knots, **more
        )

    def _in_units(self, parameters: Floats, intercept: bool) -> Floats:
        """Always led by the score where every term is 0, which means nothing without an intercept."""
        bias = parameters[0] if intercept else np.zeros_like(parameters[0])
        weights, bias = self.encoder.unscale(parameters[intercept:], bias)
        return np.vstack([bias, weights])

    def _coefficients(
        self, equation: Equation, estimates: Estimates, class_: str | None
    ) -> list[Coefficient]:
        free, penalised = equation.free_weights, equation.penalised_weights
        bent = [term.nonlinear for term in self.named[: self.encoder.main_width]]
        curved = np.isin(self.sources, self.encoder.source[: len(bent)][bent])
        references = self._references
        return [
            Coefficient(
                feature=self.name(j),
                level=term.level,
                term=term.name,
                reference=references.get(j),
                class_=class_,
                ratio=estimates.ratio(j + 1) if self._has_ratios and not curved[j].any() else None,
                **estimates.fields(j + 1, tested=not penalised[j]),
            )
            for j, term in enumerate(self.named)
            if free[j]
        ]

    @cached_property
    def _references(self) -> dict[int, str]:
        rows = [] if self.encoder.basis_row is None else self.encoder.basis_row.tolist()
        bases = ((j, self.encoder.bases[row]) for j, row in enumerate(rows) if row >= 0)
        return {j: basis.reference for j, basis in bases if isinstance(basis, Dummies)}

    def _contrasts(
        self, equation: Equation, compared: list[Comparison], class_: str | None
    ) -> list[Contrast]:
        free, penalised = equation.free_weights, equation.penalised_weights
        compared = [one for one in compared if free[one.columns].all()]

        def differences(parameters: Floats) -> Floats:
            weights = parameters[equation.intercept :]
            return np.array([one.steps @ weights[one.columns] for one in compared])

        if not compared:
            return []
        estimates = equation.estimates(differences)
        return [
            one.contrast(
                class_=class_,
                ratio=estimates.ratio(k) if self._has_ratios else None,
                **estimates.fields(k, tested=not penalised[one.columns].any()),
            )
            for k, one in enumerate(compared)
        ]

    @property
    def _has_ratios(self) -> bool:
        return self.cohort.target.kind != "continuous"
