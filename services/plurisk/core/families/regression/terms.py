"""A linear predictor's inputs under the user's names, and its weights in the user's units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from plurisk.core.encoding.bases import Dummies, Spline, Term, median
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.inference import Coefficient, Contrast, Inference, Intercept
from plurisk.core.families.regression.estimates import Estimates, FittedParameters
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import population
from plurisk.core.values import Floats, Ints

_MOST_HELD_LEVELS = 10


@dataclass(frozen=True)
class ComparedValues:
    """Going from `start` to `end` moves the encoded `columns` by `steps`."""

    feature: str
    start: float | str
    end: float | str
    at: dict[str, float | str]
    columns: Ints
    steps: Floats

    def contrast(self, **estimated: Any) -> Contrast:
        return Contrast(feature=self.feature, from_=self.start, to=self.end, at=self.at, **estimated)


def comparisons(
    cohort: Cohort, encoder: Encoder, stated: Mapping[int, Sequence[float]], every: bool
) -> list[ComparedValues]:
    """For `every` feature, or else for those with a spline, a transform or an interaction."""
    pairs = encoder.source[encoder.factors]
    shaped = {basis.name for basis in encoder.bases if isinstance(basis, Spline)}
    found = []
    for j in np.unique(encoder.source).tolist():
        feature = cohort.features[j]
        if not (every or feature.name in shaped or j in pairs):
            continue
        values = np.array(stated[j]) if j in stated else _compared(cohort, encoder, j)
        start, *ends = (_shown(cohort, j, value) for value in values)
        for held in _held(cohort, encoder, np.setdiff1d(pairs[(pairs == j).any(axis=1)], j).tolist()):
            row = np.full((1, len(cohort.features)), np.nan)
            row[0, list(held)] = list(held.values())
            change = encoder.change(j, values[:, None], encoder.expand(row) if held else None)
            at = {cohort.features[k].name: _shown(cohort, k, value) for k, value in held.items()}
            for end, steps in zip(ends, change.values[1:, 0] - change.values[0, 0], strict=True):
                moved = steps != 0
                found.append(
                    ComparedValues(feature.name, start, end, at, change.columns[moved], steps[moved])
                )
    return found


def _compared(cohort: Cohort, encoder: Encoder, j: int) -> Floats:
    """The reference and then the other levels, or the quartiles, or where those are equal the extremes."""
    feature, values = cohort.features[j], cohort.matrix[:, j]
    if isinstance(basis := encoder.basis(j, feature), Dummies):
        position = {level: float(k) for k, level in enumerate(feature.levels or ())}
        return np.array([position[level] for level in (basis.reference, *basis.levels)])
    rising = np.sort(population(values, cohort.target.sampling_weights))
    ranks = np.arange(len(rising))
    quartiles, extremes = np.interp(ranks[-1] * np.array([[0.25, 0.75], [0, 1]]), ranks, rising)
    two_valued = np.count_nonzero(np.diff(rising)) == 1
    return extremes if quartiles[0] == quartiles[1] or two_valued else quartiles


def _held(cohort: Cohort, encoder: Encoder, partners: list[int]) -> Iterator[dict[int, float]]:
    """All partners at their reference or median, and then each in turn at each of its few other values."""
    choices = {}
    for k in partners:
        values = cohort.matrix[:, k]
        few = cohort.features[k].levels is not None or len(np.unique(values[~np.isnan(values)])) == 2
        choices[k] = (
            _compared(cohort, encoder, k).tolist()
            if few
            else [median(values, cohort.target.sampling_weights)]
        )
    first = {k: values[0] for k, values in choices.items()}
    yield first
    for k, own in choices.items():
        if len(own) <= _MOST_HELD_LEVELS:
            yield from (first | {k: value} for value in own[1:])


def _shown(cohort: Cohort, j: int, value: float) -> float | str:
    shown = cohort.features[j].shown(value)
    assert shown is not None
    return shown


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

    def inference(self, equations: Sequence[FittedParameters], **more: Any) -> Inference:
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
        self, equation: FittedParameters, estimates: Estimates, class_: str | None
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
        self, equation: FittedParameters, compared: list[ComparedValues], class_: str | None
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
