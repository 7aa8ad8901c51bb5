"""The models in a report: what each is called, and how it is drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from plurisk.core.cohort.outcome.kinds import Outcome
from plurisk.core.cohort.titles import Phrases
from plurisk.core.wording import counted, joined
from plurisk.findings.names import family_name, model_names
from plurisk.findings.subjects import FEW
from plurisk.reports.charts.theme import COLOURS, Legend
from plurisk.schemas.models import ModelSummary

MOST_CURVES = 12


@dataclass(frozen=True)
class Roster:
    """The base model comes first. A few stand side by side, each in its colour, and more form a crowd."""

    models: Sequence[ModelSummary]

    def __len__(self) -> int:
        return len(self.models)

    @property
    def few(self) -> bool:
        return len(self) <= FEW

    @property
    def outcome(self) -> Outcome:
        return self.models[0].outcome

    @property
    def phrases(self) -> Phrases:
        return Phrases.of(self.models[0])

    @cached_property
    def families(self) -> list[str]:
        return [family_name(model.family) for model in self.models]

    @cached_property
    def names(self) -> list[str]:
        return model_names(self.models)

    @property
    def title(self) -> str:
        return joined(self.names) if len(self) <= 2 else counted(len(self), "model")

    @cached_property
    def series(self) -> list[str]:
        """Each model's entry in a legend of dots. A crowd's are grouped."""
        if self.few:
            marked = len(self) > 1 and self.names != self.families
            return [f"{self.names[0]} (base)" if marked else self.names[0], *self.names[1:]]
        others = Counter(self.families[1:])
        by_family = 1 < len(others) < len(COLOURS)
        return [
            f"Base model ({self.names[0]})",
            *(family if by_family else "Other models" for family in self.families[1:]),
        ]

    @property
    def legend(self) -> Legend:
        return Legend(list(dict.fromkeys(self.series)), crowd=not self.few)

    @property
    def lines(self) -> list[str]:
        """The entries of the models whose curves are drawn, each under its own name."""
        return self.series if self.few else [f"{self.names[0]} (base)", *self.names[1:MOST_CURVES]]

    @property
    def line_legend(self) -> Legend:
        return Legend(self.lines, crowd=not self.few)
