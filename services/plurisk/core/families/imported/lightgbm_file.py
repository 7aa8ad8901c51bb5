"""A model that LightGBM saved as text."""

from typing import ClassVar, Literal

from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.families.imported.splits import Reading
from plurisk.core.families.imported.tree_file import BoosterFile
from plurisk.core.models.foreign.saved import About, Library


class LightGBMFile(BoosterFile):
    """Trees from `booster.save_model("model.txt")`."""

    library: ClassVar[Library] = "LightGBM"

    family: Literal["lightgbm_file"] = "lightgbm_file"
    content: str = Field(description="The file's text.")

    @property
    def _data(self) -> bytes:
        if not (text := self.content.lstrip("\ufeff \r\n")).startswith("tree"):
            raise InputError(
                "This is not LightGBM's text. Save the booster with save_model('model.txt'). Pickles, and "
                "the JSON of dump_model, are never read.",
                "/content",
            )
        return text.encode(errors="replace")

    def _reading(self, about: About) -> Reading:
        return Reading(single=False, gap=0 if about.zero_is_a_gap else None, gap_in_codes=False)
