"""Permutation importance (Breiman 2001; Fisher et al. 2019), on rows that the model hasn't seen."""

from typing import Annotated, Literal, Self

from pydantic import Field

from plurisk.core.errors import InputError, pointer_to
from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext, positions, settle_features
from plurisk.core.explain.results import ModelExplanation, ModelImportances
from plurisk.core.explain.shuffling import Shuffling, ShufflingMethod
from plurisk.core.limits import Limits

Groups = dict[Annotated[str, Field(min_length=1)], Annotated[list[str], Field(min_length=1)]]


class Permutation(ShufflingMethod):
    """How much the loss rises when a column, or a group of columns, is shuffled among patients."""

    type: Literal["permutation"] = "permutation"
    features: list[str] | None = Field(
        None, min_length=1, description="Columns to shuffle alone. By default, all that are in no group."
    )
    groups: Groups = Field(
        default_factory=dict, max_length=1000, description="Columns to shuffle together, by the group's name."
    )
    picked_from: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="If `features` were picked by the outcomes, from how many. Claims allow for them all.",
    )

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        pointers = {name: pointer_to("/method/groups", name) for name in self.groups}
        settled = (
            super()
            .settle(context, limits)
            .model_copy(
                update={
                    "features": settle_features(context, self.features),
                    "groups": {
                        name: settle_features(context, own, pointers[name])
                        for name, own in self.groups.items()
                    },
                }
            )
        )
        for j in settled._singles(context):
            if (name := context.names[j]) in self.groups:
                raise InputError(
                    f"'{name}' is already a feature. Give the group another name.", pointers[name]
                )
        return settled

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        singles, groups = (
            self._singles(context),
            {name: positions(context, own) for name, own in self.groups.items()},
        )
        passes = self.repeats * (len(singles) + len(groups))
        shuffling = Shuffling.of(self, context, model_id, passes)
        features, loss = shuffling.measure(singles, groups)
        entry = ModelImportances(
            model_id=model_id,
            features=features,
            rows_used=len(shuffling.rows),
            loss=loss,
            evaluations=passes + 1,
            picked_from=self.picked_from,
        )
        return part_of(context, entry, shuffling.warnings, self.loss)

    def _singles(self, context: ExplanationContext) -> list[int]:
        grouped = {name for own in self.groups.values() for name in own}
        return positions(context, self.features or [name for name in context.names if name not in grouped])
