"""What a shared archive holds."""

from dataclasses import dataclass, field

from plurisk.core.encoding.gaps import Groups
from plurisk.core.models.archive import stored
from plurisk.core.models.imported_parts import GivenScore
from plurisk.core.models.model import Model


@stored("shared_model")
@dataclass(frozen=True)
class SharedModel:
    """`made_from` holds the SHA-256 of each file that the model learned from.

    Nobody in the `unfollowed` groups was followed to the horizon there.
    """

    model: Model
    made_from: tuple[str, ...]
    unfollowed: Groups = field(default_factory=Groups.none)

    @property
    def needs_every_value(self) -> bool:
        bases = (basis for one in self.model.pipeline.pipelines for basis in one.encoder.bases)
        return any(isinstance(basis, GivenScore) for basis in bases)
