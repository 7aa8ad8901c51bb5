"""The models that findings are about, and what they predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import CalibrationPoint
from plurisk.core.rashomon.results import Selection
from plurisk.core.values import Estimate
from plurisk.core.wording import counted, listed, number, percent, shortened, with_unit

# Up to this many models are spoken of one by one, and drawn side by side.
FEW = 4


@dataclass(frozen=True)
class ModelScores:
    """`name` stands within a sentence. `selection` is set if it was chosen on the rows that scored it.

    That flatters its scores, unless it was `chosen_anew` without each fold, as a consensus's members are.
    An `external` model was imported, and one that gives `points` has no calibration. Nor has one whose
    features are `changing` during follow-up.
    """

    id: str
    name: str
    metrics: Mapping[str, Estimate]
    out_of_fold: bool = True
    selection: Selection | None = None
    calibration_curve: Sequence[CalibrationPoint] = field(default_factory=tuple)
    chosen_anew: bool = False
    external: bool = False
    points: bool = False
    changing: bool = False
    lower_is_riskier: bool = False


def names_of(models: Sequence[ModelScores]) -> str:
    return listed((model.name for model in models), FEW)


def all_models(count: int) -> str:
    """`the model`, `both models`, `all 10 models`."""
    return {1: "the model", 2: "both models"}.get(count) or f"all {counted(count, 'model')}"


@dataclass(frozen=True)
class Quantity:
    """What a model predicts. Risks are shown as percentages, and their differences as points."""

    noun: str
    is_share: bool
    unit: str = ""

    @classmethod
    def of(cls, outcome: Outcome, class_: object = None) -> "Quantity":
        return cls.labelled(Phrases(outcome), class_)

    @classmethod
    def labelled(cls, phrases: Phrases, class_: object = None) -> "Quantity":
        outcome = phrases.outcome
        if outcome.type == "continuous":
            name = outcome.column
            return cls(shortened(phrases.titles.get(name, name), 30), False, phrases.units.get(name, ""))
        if outcome.type == "multiclass":
            return cls(
                "probability" if class_ is None else f"probability of {shortened(str(class_), 24)}", True
            )
        return cls("risk", True)

    @property
    def factor(self) -> int:
        return 100 if self.is_share else 1

    @property
    def gap_unit(self) -> str:
        if self.is_share or self.unit == "%":
            return "percentage points"
        return self.unit or f"units of {self.noun}"

    def show(self, value: float) -> str:
        return percent(value) if self.is_share else with_unit(number(value), self.unit)

    def gap(self, value: float) -> str:
        return number(self.factor * value, 2)
