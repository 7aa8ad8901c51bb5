"""Feed-forward neural networks."""

from typing import Literal

from pydantic import Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import InputError
from plurisk.core.families.networks.gradient import Layered
from plurisk.core.families.networks.losses import Loss, RowLoss
from plurisk.core.families.response import Response
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort
from plurisk.core.values import Bools


class NeuralNetwork(Layered):
    """A network with a sigmoid output for a risk, a softmax for classes, and a plain one for a number."""

    family: Literal["neural_network"] = "neural_network"
    loss: Literal["cross_entropy", "quadratic"] | None = Field(
        None, description="By default quadratic for a continuous outcome, and otherwise cross-entropy."
    )

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        if self.loss == "cross_entropy" and design.target.kind == "continuous":
            raise InputError("Cross-entropy is for classes. A continuous outcome takes 'quadratic'.", "/loss")

    def _loss(self, cohort: Cohort, response: Response, runs: Bools) -> Loss:
        return RowLoss.of(response, runs, self.loss == "quadratic")
