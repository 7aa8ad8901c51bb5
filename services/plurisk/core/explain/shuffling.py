"""The loss that a model suffers, on rows that it hasn't seen, when columns are shuffled among patients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import scipy
from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.explain.base import Method
from plurisk.core.explain.context import ExplanationContext, affordable_rows
from plurisk.core.explain.grids import is_ordered
from plurisk.core.explain.results import Importance, direction_of
from plurisk.core.limits import Limits
from plurisk.core.metrics.amounts import deviances, log_amounts
from plurisk.core.metrics.scoring import log_losses
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import widen
from plurisk.core.parallel import blocks
from plurisk.core.values import Estimate, Floats, Ints, Notice
from plurisk.core.wording import counted

Loss = Literal["brier", "log_loss", "squared_error", "deviance"]

_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**21
_FEWEST_PATIENTS = 10


class ShufflingMethod(Method):
    loss: Loss | None = Field(
        None, description="By default `brier`, `squared_error` for a number, or `deviance` on the log scale."
    )
    repeats: int = Field(10, ge=1, le=200, description="How often each column is shuffled.")

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        settled = super().settle(context, limits)
        kind = context.foretold.target.kind
        fitting = (
            [*["deviance"] * context.foretold.target.skewed, "squared_error"]
            if kind == "continuous"
            else ["brier", "log_loss"]
        )
        if self.loss not in (None, *fitting):
            raise InputError(f"The loss of a {kind} outcome is {' or '.join(fitting)}.", "/method/loss")
        if (count := count_distinct(context.patients[context.observed.known])) < _FEWEST_PATIENTS:
            raise InputError(
                f"Shuffling needs {_FEWEST_PATIENTS} patients with an outcome, and there are {count}.",
                "/dataset_id",
            )
        return settled.model_copy(update={"loss": self.loss or fitting[0]})


@dataclass(frozen=True)
class Block:
    """Rows that are shuffled among themselves. In repeat r, row i gets the values of `donors[r, i]`.

    A patient's rows lie together, from `starts`. Each of `judges` is a pipeline with rows that it never saw.
    With sampling weights, a donor stands for as many as its `counts` say, whose mean is 1.
    """

    method: ShufflingMethod
    context: ExplanationContext
    matrix: Floats
    y: Floats
    weights: Floats
    counts: Floats | None
    starts: Ints
    donors: Ints
    judges: list[tuple[PredictionFunction, Ints]]

    @cached_property
    def unshuffled(self) -> Floats:
        return self.predict(self.matrix)

    @cached_property
    def unshuffled_losses(self) -> Floats:
        return self.losses(self.unshuffled)

    def losses(self, predictions: Floats) -> Floats:
        """Each row's loss times its weight."""
        if self.method.loss == "log_loss":
            return self.weights * log_losses(np.where(self.y == 1, predictions, 1 - predictions))
        if self.method.loss == "deviance":
            return self.weights * deviances(self.y, log_amounts(self.y, predictions))
        return self.weights * (predictions - self.y) ** 2

    def predict(self, matrix: Floats) -> Floats:
        predictions = np.empty(len(matrix))
        for pipeline, rows in self.judges:
            predictions[rows] = self.method.explained(self.context, pipeline.predict(matrix[rows]))
        return predictions

    def together(self, columns: Sequence[int] | Ints, repeat: int) -> Floats:
        """The predictions when these columns all come from the same donor."""
        matrix = self.matrix.copy()
        matrix[:, columns] = self.matrix[:, columns][self.donors[repeat]]
        return self.predict(matrix)

    def singly(self, columns: Sequence[int]) -> Iterator[Floats]:
        """For each column, the predictions (repeats, rows) when it alone is shuffled."""
        for chunk in blocks(len(columns), max(1, 4 * _BLOCK_CELLS // self.donors.size)):
            values = {j: np.ascontiguousarray(self.matrix[:, j]) for j in columns[chunk]}
            predictions = np.empty((len(values), *self.donors.shape))
            for pipeline, rows in self.judges:
                donors = self.donors[:, rows]
                varied = pipeline.vary(self.matrix[rows], {j: own[donors] for j, own in values.items()})
                for k, outputs in enumerate(varied.values()):
                    predictions[k][:, rows] = self.method.explained(self.context, outputs)
            yield from predictions

    def paired(self, amounts: Floats, repeats: int | slice = slice(None)) -> Floats:
        """The receivers' `amounts`, each times its donor's count."""
        return amounts if self.counts is None else amounts * self.counts[self.donors[repeats]]

    def by_patient(self, amounts: Floats) -> Floats:
        """Each patient's mean part in `amounts` (repeats, rows), as the receiver plus as the donor."""
        amounts = self.paired(amounts)
        both = amounts.sum(axis=0) + np.bincount(self.donors.ravel(), amounts.ravel(), len(self.y))
        return np.add.reduceat(both, self.starts) / len(self.donors)


@dataclass(frozen=True)
class Shuffling:
    """The rows with an outcome, dealt into blocks so that memory doesn't grow with the cohort."""

    method: ShufflingMethod
    context: ExplanationContext
    model_id: str
    rows: Ints
    warnings: list[Notice]

    @classmethod
    def of(cls, method: ShufflingMethod, context: ExplanationContext, model_id: str, variants: int) -> Self:
        # A verdict needs more rows than a curve does.
        rows, warnings = affordable_rows(context, variants, allowance=4)
        known = context.observed.known[context.rows]
        if lacking := int((~known).sum()):
            message = f"Left out for having no outcome: {counted(lacking, 'row')}."
            warnings.append(Notice(code="missing_outcome", message=message))
        return cls(method, context, model_id, rows[known[rows]], warnings)

    @cached_property
    def _folds(self) -> tuple[Ints, list[PredictionFunction]]:
        """The fold of each row of the table, and each fold's pipeline."""
        context, model = self.context, self.context.models[self.model_id]
        fold = np.zeros(context.table.row_count, dtype=np.int64)
        if context.validation is None:
            return fold, [context.pipeline(self.model_id)]
        validation = context.validation(self.model_id)
        fold[validation.rows] = validation.fold
        return fold, [widen(pipeline, model.features, context.features) for pipeline in validation.pipelines]

    def blocks(self) -> Iterator[Block]:
        context, method, (fold, pipelines) = self.context, self.method, self._folds
        in_table = context.rows[self.rows]
        target = context.target(self.rows)
        y = 1.0 * (target.y == method.output(context)) if target.kind == "multiclass" else target.y
        patient = np.unique(context.patients[in_table], return_inverse=True)[1]
        patient = context.random("blocks").permutation(patient.max() + 1)[patient]
        size = np.clip(_BLOCK_CELLS // len(context.features), 512, _BLOCK_ROWS)
        count = min(-(-len(patient) // size), max(1, (patient.max() + 1) // _FEWEST_PATIENTS))
        order = np.lexsort((patient, patient % count))
        for number, own in enumerate(np.split(order, np.bincount(patient % count).cumsum()[:-1])):
            # Passing values round a ring gives nobody their own back.
            donors = np.empty((method.repeats, len(own)), dtype=np.int64)
            for repeat, row in enumerate(donors):
                ring = context.random("donors", number, repeat).permutation(len(own))
                row[ring] = np.roll(ring, 1)
            folds = fold[in_table[own]]
            yield Block(
                method,
                context,
                matrix=context.matrix[self.rows[own]],
                y=y[own],
                weights=target.weights[own],
                counts=target.counts[own] / target.counts[own].mean() if target.is_weighted else None,
                starts=np.flatnonzero(np.diff(patient[own], prepend=-1)),
                donors=donors,
                judges=[(pipelines[f], np.flatnonzero(folds == f)) for f in np.unique(folds)],
            )

    def measure(self, singles: Sequence[int], groups: dict[str, list[int]]) -> tuple[list[Importance], float]:
        """The importance of each single column and then of each group, and the loss without shuffling.

        The mean increase is a U-statistic over pairs of a receiver and a donor. Its variance comes from each
        patient's part in both roles, so the interval covers the sampling of patients as well as the shuffles.
        """
        features, count = self.context.features, len(singles) + len(groups)
        totals, squares, products, trends = np.zeros((4, count))
        weight = weight_squares = loss = own_weight = 0.0
        patients = 0
        for block in self.blocks():
            weights = block.by_patient(np.broadcast_to(block.weights, block.donors.shape))
            for k, predictions in enumerate(_shuffled(block, singles, groups)):
                parts = block.by_patient(block.losses(predictions) - block.unshuffled_losses)
                totals[k] += parts.sum() / 2
                squares[k] += parts @ parts
                products[k] += parts @ weights
                if k < len(singles):
                    column = np.ascontiguousarray(block.matrix[:, singles[k]])
                    moves, given = predictions - block.unshuffled, column[block.donors]
                    moves = moves if block.counts is None else block.paired(moves * block.counts)
                    trends[k] += (moves * (given > column)).sum() - (moves * (given < column)).sum()
            weight, own_weight = weight + weights.sum() / 2, own_weight + block.weights.sum()
            weight_squares += float(weights @ weights)
            loss, patients = loss + block.unshuffled_losses.sum(), patients + len(weights)

        means = totals / weight
        spread = np.maximum(squares - 2 * means * products + means**2 * weight_squares, 0)
        margins = (
            scipy.special.stdtrit(patients - 1, 0.975)
            * np.sqrt(spread * patients / max(patients - 1, 1))
            / weight
        )
        labels = [(features[j].name, is_ordered(features[j]), None) for j in singles]
        grouped = [(name, False, [features[j].name for j in columns]) for name, columns in groups.items()]
        return [
            Importance(
                name=name,
                importance=Estimate.of(mean, mean - margin, mean + margin),
                direction=direction_of(trend if ordered else np.nan),
                relevant=bool(mean > margin),
                columns=columns,
            )
            for (name, ordered, columns), mean, margin, trend in zip(
                [*labels, *grouped], means, margins, trends, strict=True
            )
        ], loss / own_weight


def _shuffled(block: Block, singles: Sequence[int], groups: dict[str, list[int]]) -> Iterator[Floats]:
    """Predictions (repeats, rows). A difference from the unshuffled that is only rounding is removed."""
    rounding = 1e-12 * np.abs(block.unshuffled).max()
    together = (np.stack([block.together(c, r) for r in range(len(block.donors))]) for c in groups.values())
    for source in (block.singly(singles), together):
        for predictions in source:
            np.copyto(predictions, block.unshuffled, where=np.abs(predictions - block.unshuffled) <= rounding)
            yield predictions
