"""What a shared archive holds."""

from dataclasses import dataclass

from plurisk.core.models.archive import stored
from plurisk.core.models.imported_parts import GivenScore
from plurisk.core.models.model import Model


@stored("shared_model")
@dataclass(frozen=True)
class SharedModel:
    """`made_from` holds the SHA-256 of each file that the model learned from."""

    model: Model
    made_from: tuple[str, ...]

    @property
    def needs_every_value(self) -> bool:
        bases = (basis for one in self.model.pipeline.pipelines for basis in one.encoder.bases)
        return any(isinstance(basis, GivenScore) for basis in bases)
