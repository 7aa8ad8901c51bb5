"""Interventional SHAP (Lundberg and Lee 2017), on the scale of the prediction itself.

A feature's contribution is the mean change in the prediction when it takes the patient's value, over
background rows and over the orders in which features may do so (Štrumbelj and Kononenko 2010). Orders are
sampled, but every background row is walked equally often, so the contributions always add up exactly.

A gap that is drawn, or that a value stands in for, gets no contribution: see `ServedRows.credited`.
"""

import zlib
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.errors import LimitError
from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.kernels import WALKS
from plurisk.core.explain.local import LocalMethod, contribution_effects
from plurisk.core.explain.results import ModelContributions, ModelExplanation, PatientContributions
from plurisk.core.limits import Limits
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats, Notice
from plurisk.core.wording import counted, number

_MOST_STEPS = 500_000
_RISK_PRECISION = 0.003
_RELATIVE_PRECISION = 0.02


class Shap(LocalMethod):
    """How each feature moves a patient's prediction away from the mean prediction of a background."""

    type: Literal["shap"] = "shap"
    background: int = Field(100, ge=1, le=1000, description="The most rows in the background sample.")
    precision: float | None = Field(
        None,
        gt=0,
        description="A patient is done once no interval's half-width is above this. By default 0.003 for a "
        "risk, and for a number 2% of the standard deviation of the background's predictions.",
    )
    orders: int = Field(
        64,
        ge=WALKS,
        le=4096,
        multiple_of=WALKS,
        description="Or after this many orders for each background row.",
    )

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        settled = super().settle(context, limits)
        self.limit_contributions(context, len(context.features))
        # The floor on the rows also keeps every rank within 16 bits.
        if (steps := max(16, len(context.typical(self.background))) * len(context.features)) > _MOST_STEPS:
            raise LimitError(
                f"background × features is {steps:,}, and the limit is {_MOST_STEPS:,}.", "/method/background"
            )
        return settled

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        from plurisk.core.explain.kernels.walk_kernels import tally
        from plurisk.core.explain.kernels.walks import draw_ranks, walker

        (served, warnings), pipeline = self.patients(context, model_id), context.pipeline(model_id)
        patients, sample = served.matrix, context.typical(self.background)
        background = served.completed(context.matrix[sample])
        starts = self.explained(context, pipeline.predict(background))
        numeric = context.base.question.outcome.type == "continuous"
        precision = self.precision or (_RELATIVE_PRECISION * starts.std() if numeric else _RISK_PRECISION)

        walk = walker(pipeline, background)

        def sample_one(block: slice) -> tuple[Floats, Floats, int]:
            # Seeded by the patient's values: errors are independent, and the same alone as in any batch.
            row, draws = block.start, served.draws(block.start)
            random = context.random("orders", zlib.crc32(patients[row].tobytes()))
            sums = np.zeros((len(draws), 2, draws.shape[1]))
            for rounds in range(1, max(self.orders // (WALKS * len(draws)), 1) + 1):
                for own, patient in zip(sums, draws, strict=True):
                    ranks = draw_ranks(random, *background.shape)
                    own += tally(np.ascontiguousarray(self.explained(context, walk(patient, ranks))), ranks)
                walks = rounds * len(background)
                margins = (
                    Z_95 * np.sqrt(sums[:, 1].sum(axis=0)) / (walks * len(draws)) * ~served.stood_in[row]
                )
                if margins.max() <= precision:
                    break
            return served.credited(row, sums[:, 0] / walks), margins, rounds * len(draws)

        amounts, margins, rounds = map(np.array, zip(*map_blocks(sample_one, len(patients), 1), strict=True))
        if unsure := int((margins.max(axis=1) > precision).sum()):
            message = (
                f"For {counted(unsure, 'row')}, {model_id} used all {self.orders} orders before reaching a "
                f"half-width of {number(precision)}. The intervals say how near it came."
            )
            warnings.append(Notice(code="budget_reached", message=message))

        values = self.explained(context, served.outputs)
        baselines = np.where(served.stood_in.any(axis=1), values - amounts.sum(axis=1), starts.mean())
        table = np.stack([patients, amounts, amounts - margins, amounts + margins], axis=2)
        rows = [
            PatientContributions.model_validate(
                {
                    "value": value,
                    "baseline": baseline,
                    "orders": count * WALKS,
                    "warnings": notices,
                    "contributions": [
                        {
                            "feature": feature.name,
                            "observed": feature.shown(observed),
                            "contribution": {"value": amount, "low": low, "high": high},
                        }
                        for feature, (observed, amount, low, high) in zip(
                            context.features, own.tolist(), strict=True
                        )
                    ],
                }
            )
            for value, baseline, count, own, notices in zip(
                values, baselines, rounds.tolist(), table, served.warnings, strict=True
            )
        ]
        entry = ModelContributions(
            model_id=model_id,
            rows=rows,
            features=contribution_effects(context.features, patients, background, amounts),
            background_rows=context.rows[sample].tolist(),
        )
        return part_of(context, entry, warnings)
