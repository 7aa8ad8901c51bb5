"""A study's simpler models."""

from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

from plurisk.client.collection import ReportedCollection
from plurisk.client.jobs import Pending
from plurisk.client.options import Fields, Starting
from plurisk.client.results import Tabular
from plurisk.client.transport import Ref, path_of
from plurisk.schemas import studies
from plurisk.schemas.kinds import ALTERNATIVE, STUDY


class Simplifying(Starting, total=False):
    form: Literal["points", "regression", "additive", "any"]
    max_features: int
    require: Sequence[str]
    exclude: Sequence[str]
    costs: Mapping[str, float] | Sequence[Fields]
    monotone: Mapping[str, Literal["increasing", "decreasing"]]
    margin: float


class Alternatives(studies.Alternatives, Tabular):
    """Its tables include `steps` and `findings`."""

    def _names(self) -> Mapping[str, str]:
        return {step.model_id: f"Step {k}" for k, step in enumerate(self.steps, 1)}


class AlternativesCollection(ReportedCollection[Alternatives, studies.AlternativesSummary]):
    _kind, _body = ALTERNATIVE, Alternatives

    def create(self, study: Ref, **options: Unpack[Simplifying]) -> Pending[Alternatives]:
        """A ladder of models with few features, each set against the study's consensus."""
        return self._start(path_of(STUDY.path, study, "alternatives"), Alternatives, options)
