"""What may be asked of the alternatives."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from plurisk.core.cohort.question import Question
from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.families.sparse.base import Demands, Sparse, feature_named
from plurisk.core.families.sparse.points import PointsScore
from plurisk.core.families.sparse.regression import SparseRegression
from plurisk.core.families.sparse.subsets import Amount, Price
from plurisk.core.studies.results import Form


class AlternativesSpec(Demands):
    form: Literal[Form, "any"] = Field(
        "any",
        description="With `any`, each step takes the simplest form that fits about as well as the best.",
    )
    exclude: list[str] = Field(default_factory=list, description="Features that can't be had.")
    costs: dict[str, Amount] | list[Price] = Field(
        default_factory=dict, description="Prices by feature, or of groups. A feature without one is free."
    )
    margin: float = Field(
        0.2,
        gt=0,
        le=0.5,
        description="The share of the consensus's gain over the average that an as good step may give up.",
    )

    def check(self, question: Question) -> None:
        """`question` is the study's, settled."""
        features, kind = question.features or [], question.outcome.type
        if getattr(question.outcome, "entry", None) and not getattr(question.outcome, "landmark", None):
            raise InputError(
                "Simpler models are fitted to the status at the horizon, and this study's rows enter "
                "follow-up late. Fit a lasso with the likelihood 'cox'."
            )
        if self.form == "points" and kind not in PointsScore.outcomes:
            raise InputError(
                f"A points score needs a binary or time_to_event outcome, and this study's is {kind}. "
                "Use the form 'regression' or 'additive'.",
                "/form",
            )
        self.check_demands(features, question.categorical, kind)
        excluded = {feature_named(name, features, f"/exclude/{k}") for k, name in enumerate(self.exclude)}
        if both := [name for name in self.require if feature_named(name, features, "") in excluded]:
            raise InputError(f"require and exclude both name {quoted(both)}.", "/exclude")
        if excluded == set(features):
            raise InputError("exclude leaves no feature.", "/exclude")
        self.prices(features)

    def prices(self, features: Sequence[str]) -> list[Price]:
        """With the features spelt as the study spells them."""
        if isinstance(self.costs, dict):
            return [
                Price(features=[feature_named(name, features, pointer_to("/costs", name))], cost=cost)
                for name, cost in self.costs.items()
            ]
        return [
            Price(
                features=[feature_named(name, features, f"/costs/{k}/features") for name in price.features],
                cost=price.cost,
                name=price.name,
            )
            for k, price in enumerate(self.costs)
        ]

    def forms(self, kind: str) -> list[Form]:
        """The simplest first."""
        every: list[Form] = ["points", "regression", "additive"]
        return every[kind not in PointsScore.outcomes :] if self.form == "any" else [self.form]

    def family(self, form: Form) -> Sparse:
        demands = {name: getattr(self, name) for name in Demands.model_fields}
        return (
            PointsScore(**demands)
            if form == "points"
            else SparseRegression(curved=form == "additive", **demands)
        )
