"""A model that XGBoost saved, as JSON or as binary JSON."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.families.imported.splits import Reading
from plurisk.core.families.imported.tree_file import MISSING, BoosterFile, Missing
from plurisk.core.models.foreign.saved import About, Library
from plurisk.core.tables.table import Table
from plurisk.core.wording import plain


class XGBoostFile(BoosterFile):
    """Trees from `booster.save_model("model.json")` or `save_model("model.ubj")`."""

    library: ClassVar[Library] = "XGBoost"

    family: Literal["xgboost_file"] = "xgboost_file"
    content: dict[str, Any] | str = Field(description="The file's JSON, its text, or its bytes in base64.")
    missing: Missing = Field(None, description=MISSING)

    @property
    def _data(self) -> bytes:
        text = self.content if isinstance(self.content, str) else json.dumps(self.content)
        data = text.encode(errors="replace")
        if "{" not in text:
            with suppress(ValueError):
                data = base64.b64decode(data)
        if not (data := data.removeprefix("\ufeff".encode())).lstrip().startswith(b"{"):
            raise InputError(
                "This is neither XGBoost's JSON nor its binary JSON in base64. Save the booster with "
                "save_model('model.json'). Pickles and the format from before XGBoost 1.6 are never read.",
                "/content",
            )
        return data

    def _reading(self, about: About) -> Reading:
        return Reading(single=True, gap=self.missing if isinstance(self.missing, float) else None)

    def _other_gaps(self, table: Table, names: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        if isinstance(self.missing, float):
            yield f"it takes {plain(self.missing)} for a value", {"missing": "empty"}
        numbers = (table.numbers(name) for name in names if table.find(name).type == "numeric")
        ends = np.array([(np.fmin.reduce(values), np.fmax.reduce(values)) for values in numbers])
        codes, counts = np.unique(ends[(ends % 1 == 0) & ((ends < 0) | (ends % 10 == 9))], return_counts=True)
        for number in [0.0, *codes[np.lexsort((-np.abs(codes), -counts))][:3].tolist()]:
            sparse = ", as after training on a sparse matrix" * (number == 0)
            yield f"it takes {plain(number)} for a gap{sparse}", {"missing": number}
