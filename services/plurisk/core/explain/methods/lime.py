"""LIME (Ribeiro et al. 2016): a sparse weighted regression on "in the same bin as this patient".

Synthetic patients draw each feature independently from the cohort. They don't depend on who is explained,
so they are predicted once, and only the weights and the regression are a patient's own.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.errors import LimitError, quoted
from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import observed_quantiles
from plurisk.core.explain.local import LocalMethod, contribution_effects
from plurisk.core.explain.results import (
    Contribution,
    ModelContributions,
    ModelExplanation,
    PatientContributions,
)
from plurisk.core.limits import Limits
from plurisk.core.matrix import Feature
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.parallel import blocks
from plurisk.core.tables.table import label
from plurisk.core.values import Bools, Estimate, Floats, Ints, Notice, finite

_MOST_CELLS = 200_000_000
_BLOCK_CELLS = 2**20
_COHORT_CELLS = 2**22
_FEWEST_IN_BIN = 5


class Lime(LocalMethod):
    """The few features whose bins best account for the predictions around a patient."""

    type: Literal["lime"] = "lime"
    terms: int = Field(10, ge=1, le=50, description="The most features in a patient's surrogate.")
    bins: int = Field(4, ge=2, le=20, description="The quantile bins of a numeric feature.")
    samples: int = Field(5000, ge=500, le=50_000, description="The synthetic patients from each seed.")
    repeats: int = Field(4, ge=2, le=10, description="The seeds that `stability` compares.")
    kernel_width: float = Field(0.75, ge=0.25, le=100, description="In units of √(number of features).")

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        settled = super().settle(context, limits)
        self.limit_contributions(context, min(self.terms, len(context.features)))
        if (cells := self.samples * self.repeats * len(context.features)) > _MOST_CELLS:
            raise LimitError(
                f"samples × repeats × features is {cells:,}, and the limit is {_MOST_CELLS:,}.",
                "/method/samples",
            )
        return settled

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        (served, warnings), width = self.patients(context, model_id), len(context.features)
        patients, doubts = served.matrix, served.warnings
        pipeline, cohort = (
            context.pipeline(model_id),
            context.matrix[context.typical(max(1000, _COHORT_CELLS // width))],
        )
        bins = [
            _Bins.of(feature, column, self.bins)
            for feature, column in zip(context.features, cohort.T, strict=True)
        ]
        cohort = served.completed(cohort)
        binned = np.column_stack([own.find(column) for own, column in zip(bins, cohort.T, strict=True)])
        codes = np.empty((width, self.samples * self.repeats), dtype=np.int16)
        predictions = np.empty(codes.shape[1])
        for block in blocks(len(predictions), max(1, _BLOCK_CELLS // width)):
            donors = context.random("lime", block.start).integers(
                len(cohort), size=(block.stop - block.start, width)
            )
            codes[:, block] = np.take_along_axis(binned, donors, axis=0).T
            predictions[block] = self.explained(
                context, pipeline.predict(np.take_along_axis(cohort, donors, axis=0))
            )

        rows: list[PatientContributions] = []
        amounts, rare = np.zeros(patients.shape), np.zeros(width, dtype=bool)
        own_codes = np.column_stack([own.find(column) for own, column in zip(bins, patients.T, strict=True)])
        for i, value in enumerate(self.explained(context, served.outputs)):
            same = codes == own_codes[i, :, None].astype(np.int16)
            # A bin that holds everyone gets no weight.
            same[served.stood_in[i]] = True
            rare |= np.count_nonzero(same, axis=1) < _FEWEST_IN_BIN
            weights = np.exp((same.sum(axis=0, dtype=np.int32) / width - 1) / (2 * self.kernel_width**2))
            surrogate = _Surrogate.of(same, predictions, weights, self.terms)
            seeds = blocks(len(weights), self.samples)
            chosen = [
                set(_Surrogate.of(same[:, s], predictions[s], weights[s], self.terms).features) for s in seeds
            ]
            amounts[i, surrogate.features] = surrogate.effects
            contributions = [
                Contribution(
                    feature=context.names[j],
                    observed=context.features[j].shown(patients[i, j]),
                    condition=bins[j].condition(own_codes[i, j]),
                    contribution=Estimate.of(effect, effect - margin, effect + margin),
                )
                for j, effect, margin in zip(
                    surrogate.features, surrogate.effects, surrogate.margins, strict=True
                )
            ]
            overlaps = [len(a & b) / len(a | b) if a | b else 1.0 for a, b in combinations(chosen, 2)]
            rows.append(
                PatientContributions(
                    value=value,
                    baseline=surrogate.intercept,
                    contributions=contributions,
                    fit=finite(surrogate.fit),
                    stability=sum(overlaps) / len(overlaps),
                    warnings=doubts[len(rows)],
                )
            )
        if names := [context.names[j] for j in np.flatnonzero(rare)]:
            message = (
                f"Hardly anyone in the cohort shares a row's bin of {quoted(names)}, so LIME can't weigh it."
            )
            warnings.append(Notice(code="rare_bin", message=message, columns=names))
        features = contribution_effects(context.features, patients, cohort, amounts)
        return part_of(context, ModelContributions(model_id=model_id, rows=rows, features=features), warnings)


@dataclass(frozen=True)
class _Bins:
    """Bin k holds the values above `edges[k - 1]` and up to `edges[k]`. Bin -1 is for missing values.

    If the feature is `discrete`, the edges are all the values that the cohort has, and bin -2 is any other.
    """

    feature: Feature
    edges: Floats
    discrete: bool

    @classmethod
    def of(cls, feature: Feature, column: Floats, count: int) -> Self:
        if feature.levels is not None:
            return cls(feature, np.arange(float(len(feature.levels))), True)
        values = column[~np.isnan(column)]
        if len(distinct := np.unique(values)) <= count:
            return cls(feature, distinct, True)
        edges = observed_quantiles(values, np.arange(1, count) / count)
        return cls(feature, np.unique(np.minimum(edges, distinct[-2])), False)

    def find(self, values: Floats) -> Ints:
        found = np.searchsorted(self.edges, values)
        if self.discrete:
            found = np.where(np.isin(values, self.edges), found, -2)
        return np.where(np.isnan(values), -1, found)

    def condition(self, k: int) -> str:
        name = self.feature.name
        if k < 0:
            return f"{name} is missing"
        if self.discrete:
            return f"{name} = {label(self.feature.shown(self.edges[k]))}"
        edges = [np.format_float_positional(edge, 12, fractional=False, trim="-") for edge in self.edges]
        if k == len(edges):
            return f"{name} > {edges[-1]}"
        return f"{edges[k - 1]} < {name} <= {edges[k]}" if k else f"{name} <= {edges[0]}"


@dataclass(frozen=True)
class _Surrogate:
    """A weighted least-squares fit on some features' bins, the largest effect first."""

    features: list[int]
    effects: Floats
    margins: Floats
    intercept: float
    fit: float

    @classmethod
    def of(cls, same: Bools, predictions: Floats, weights: Floats, terms: int) -> "_Surrogate":
        """`same` is (features, samples). Its rows are independent, so each can be screened on its own."""
        weights = weights / weights.sum()
        moments = np.column_stack(
            [weights, weights * (predictions - weights @ predictions), np.ones(len(weights))]
        )
        chunks = blocks(len(same), max(1, _BLOCK_CELLS // len(weights)))
        sums = [same[chunk].astype(np.float32) @ moments.astype(np.float32) for chunk in chunks]
        share, covariance, count = np.concatenate(sums).T
        usable = np.flatnonzero(
            (np.minimum(count, len(weights) - count) >= _FEWEST_IN_BIN) & (np.ptp(predictions) > 0)
        )
        strength = covariance[usable] ** 2 / np.maximum(share * (1 - share), 1e-9)[usable]
        wide = cls._fitted(
            same, predictions, weights, usable[np.argsort(-strength, kind="stable")[: 2 * terms]].tolist()
        )
        # By what is sure of each effect's size, so that a rare bin isn't chosen for its noise.
        sure = np.argsort(wide.margins - np.abs(wide.effects), kind="stable")[:terms]
        return cls._fitted(same, predictions, weights, [wide.features[k] for k in sure])

    @classmethod
    def _fitted(cls, same: Bools, predictions: Floats, weights: Floats, features: list[int]) -> Self:
        """The margins are from the sandwich estimate, since a surrogate's errors are far from equal."""
        design = np.vstack([np.ones(len(weights)), same[features]])
        weighted = design * weights
        inverse = np.linalg.pinv(weighted @ design.T, hermitian=True)
        coefficients = inverse @ (weighted @ predictions)
        residuals = predictions - coefficients @ design
        weighted *= residuals
        margins = Z_95 * np.sqrt(np.abs((inverse @ (weighted @ weighted.T) @ inverse).diagonal()))
        variance = weights @ (predictions - weights @ predictions) ** 2
        order = np.argsort(-np.abs(coefficients[1:]), kind="stable")
        fit = 1 - weights @ residuals**2 / variance if np.ptp(predictions) > 0 else np.nan
        return cls(
            [features[k] for k in order], coefficients[1:][order], margins[1:][order], coefficients[0], fit
        )
