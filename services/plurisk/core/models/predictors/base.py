"""What every predictor answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from plurisk.core.encoding.encoder import Change
from plurisk.core.models.links import Link
from plurisk.core.values import Floats


class Predictor(ABC):
    """A row's scores never depend on the other rows that are sent with it."""

    @property
    def block_rows(self) -> int:
        """How many rows to pass at a time to `varied_scores` and `summed_outputs`."""
        return 256

    @abstractmethod
    def scores(self, inputs: Floats) -> Floats:
        """Map inputs (rows, columns) to scores (rows, K)."""

    @abstractmethod
    def varied_scores(self, inputs: Floats, changes: Sequence[Change]) -> Iterator[Floats]:
        """For each change on its own, the scores (variants, rows, K), without a full pass for each."""

    def summed_outputs(self, inputs: Floats, changes: Sequence[Change], link: Link) -> Iterator[Floats]:
        """For each change, the same for all rows, the outputs summed over rows: (variants, C)."""
        return (link(scores).sum(axis=1) for scores in self.varied_scores(inputs, changes))
