"""What the unpenalised families have in common: from a solution for complete inputs to a whole fit."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cache, partial
from typing import Annotated

import numpy as np
from pydantic import Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.encoding.bases import transformed
from plurisk.core.encoding.reduction import smallest_training
from plurisk.core.errors import FitError, InputError, pointer_to
from plurisk.core.families.base import Fit, contained
from plurisk.core.families.inference import (
    ChiSquared,
    FeatureTest,
    Imputation,
    Inference,
    RatioName,
    WaldTest,
    WaldTests,
)
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.imputation import Gap, Imputations, gaps_of
from plurisk.core.families.regression.pooling import pool
from plurisk.core.families.regression.solution import Solution, Summary
from plurisk.core.families.regression.term_settings import TermSettings, by_position
from plurisk.core.families.regression.terms import Terms
from plurisk.core.families.response import linear_fit
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Bools, Device, Floats

MAX_PARAMETERS = 3_000
MAX_IMPUTED_TERMS = 300
IMPUTATIONS = 40


def wald_tests(terms: Terms, equation: FittedParameters) -> WaldTests:
    """As R's anova.rms. With several classes, each test is of all their equations at once."""
    encoder = terms.encoder
    width, main = len(encoder.source), encoder.main_width
    weights = np.arange(len(equation.parameters)).reshape(-1, width + equation.intercept)[:, -width:]
    factors = np.vstack([np.arange(main)[:, None].repeat(2, 1), encoder.factors])
    bent = np.array([term.nonlinear for term in terms.named])[factors]
    product, fitted = np.arange(width) >= main, equation.free_weights[:width]

    def test(columns: Bools) -> ChiSquared:
        return equation.test(weights[:, columns].ravel())

    def part(columns: Bools) -> ChiSquared | None:
        return test(columns) if (columns & fitted).any() else None

    features = []
    for j in np.unique(encoder.source[fitted & ~product]):
        own = terms.sources == j
        features.append(
            WaldTest(
                feature=terms.cohort.features[j].name,
                nonlinear=part((own & bent).any(axis=1)),
                interactions=part(own.any(axis=1) & product),
                **dict(test(own.any(axis=1))),
            )
        )
    groups = terms.groups(width)
    pairs = [groups == group for group in dict.fromkeys(groups[fitted & product].tolist())]
    interactions = [FeatureTest(feature=terms.name(int(own.argmax())), **dict(test(own))) for own in pairs]
    return WaldTests(overall=test(fitted), features=features, interactions=interactions)


class Regression(TermSettings):
    robust: bool = Field(
        False,
        description="Sandwich standard errors. Repeated patients and weights of any kind always get them.",
    )
    contrasts: dict[str, Annotated[list[float], Field(min_length=2, max_length=20)]] = Field(
        default_factory=dict,
        description="Values of a number. Each is compared with the first. By default, its two quartiles.",
    )
    imputations: int | None = Field(
        None, ge=2, le=200, description=f'How many, with `"missing": "multiple"`. By default {IMPUTATIONS}.'
    )

    def _named(self) -> Iterator[tuple[str, str, bool | None]]:
        yield from super()._named()
        yield from ((pointer_to("/contrasts", name), name, False) for name in self.contrasts)

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        features = len(design.question.features or [])
        columns = self.reduce.components if self.reduce else features
        if reason := self._too_wide(columns, smallest_training(design), design.target.outputs):
            raise InputError(reason, "/family")
        if self.imputations and design.question.missing != "multiple":
            raise InputError('imputations goes with "missing": "multiple".', "/imputations")
        if design.question.missing == "multiple" and (reason := _too_wide_to_impute(features)):
            raise InputError(reason, "/family")

    def check_values(self, table: Table, design: CohortDesign) -> None:
        super().check_values(table, design)
        for name, values in self.contrasts.items():
            pointer = pointer_to("/contrasts", name)
            if values[0] in values[1:]:
                raise InputError(f"The contrast of '{name}' compares a value with itself.", pointer)
            for other in match(name, self.transforms):
                transformed(name, self.transforms[other], np.array(values), pointer)

    @abstractmethod
    def _solve(self, terms: Terms, inputs: Floats) -> Solution: ...

    @abstractmethod
    def _ratio_name(self, target: Target) -> RatioName | None: ...

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        encoder = self.encoder(cohort, seed)
        inputs, terms = (
            encoder.encode(cohort.matrix),
            Terms(cohort, encoder, by_position(self.contrasts, cohort)),
        )
        # Only now is it known how many terms there are.
        if reason := self._too_wide(inputs.shape[1], len(inputs), cohort.target.outputs):
            raise FitError(reason)
        gaps = gaps_of(cohort, encoder) if cohort.multiple_imputation else []
        if gaps and (reason := _too_wide_to_impute(len(encoder.source))):
            raise FitError(reason)
        if gaps:
            imputations = Imputations.draw(cohort, encoder, self.imputations or IMPUTATIONS, seed)
            solution = pool(partial(self._solve, terms), imputations, len(cohort))
        else:
            solution = self._solve(terms, inputs)
        summary = cache(solution.summarise)
        return linear_fit(
            encoder,
            solution.predictor,
            solution.link,
            infer=contained()(lambda: self._inference(terms, summary(), gaps)),
            uncertainty=contained()(lambda: summary().uncertainty(encoder)),
            chosen={"imputations": self.imputations or IMPUTATIONS} if gaps else {},
            warnings=[*solution.warnings, *self.term_warnings(cohort, encoder)],
        )

    def _inference(self, terms: Terms, summary: Summary, gaps: list[Gap]) -> Inference:
        cohort = terms.cohort
        imputation = Imputation(
            imputations=self.imputations or IMPUTATIONS,
            incomplete_rows=int(np.isnan(cohort.matrix[:, [gap.feature for gap in gaps]]).any(axis=1).sum()),
            features=[cohort.features[gap.feature].name for gap in gaps],
        )
        return terms.inference(
            summary.equation.split(max(cohort.target.outputs - 1, 1)),
            standard_errors="robust" if summary.robust else "model",
            fit_statistics=summary.statistics,
            proportional_hazards=summary.proportional_hazards,
            ratio_name=self._ratio_name(cohort.target),
            wald_tests=None if self.reduce else wald_tests(terms, summary.equation),
            imputation=imputation if gaps else None,
        )

    def _too_wide(self, columns: int, rows: int, outputs: int) -> str | None:
        parameters = columns * max(outputs - 1, 1)
        if columns + 1 >= rows:
            reason = f"can't estimate {columns:,} columns from {rows:,} training rows"
        elif parameters > MAX_PARAMETERS:
            reason = f"estimates at most {MAX_PARAMETERS:,} coefficients, and this has {parameters:,}"
        else:
            return None
        return f"The family '{self.family}' {reason}. Use lasso, ridge, reduce, or fewer features."


def _too_wide_to_impute(columns: int) -> str | None:
    if columns <= MAX_IMPUTED_TERMS:
        return None
    return (
        f"Multiple imputation takes at most {MAX_IMPUTED_TERMS} terms, and this has {columns:,}. "
        'Use fewer features, or "missing": "impute".'
    )


def repeats_patients(cohort: Cohort) -> bool:
    return bool((np.diff(np.sort(cohort.patients)) == 0).any())
