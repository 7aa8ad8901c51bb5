"""A model that another plurisk service exported."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, TypeVar

from pydantic import Field, JsonValue

from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.imported.base import Brought, Import, check_outcome
from plurisk.core.models.averaging import SERVING_EFFORT, gaps_for
from plurisk.core.models.sharing.checks import malformed
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.records.for_models import gives
from plurisk.core.tables.conditions import AnyOf, Condition
from plurisk.core.tables.table import Inapplicable, Table

R = TypeVar("R", Condition, Inapplicable)


class Archived(Import):
    """What `GET /v1/models/{id}/archive` gave."""

    family: Literal["archive"] = "archive"
    content: str = Field(description="The archive, in base64.")
    columns: dict[str, str] = Field(
        default_factory=dict, description="The dataset's column for any feature that it names otherwise."
    )

    def settings(self) -> dict[str, JsonValue]:
        return super().settings() | {"content": f"sha256:{hashlib.sha256(self._data()).hexdigest()}"}

    def _data(self) -> bytes:
        try:
            return base64.b64decode("".join(self.content.split()), validate=True)
        except ValueError:
            raise InputError("Send the archive's bytes in base64.", "/content") from None

    def bring(self, table: Table, observed: Observed) -> Brought:
        shared = read_shared(self._data())
        model, own = shared.model, [feature.name for feature in shared.model.features]
        check_outcome(model.question.outcome, observed.outcome)
        if unknown := [name for name in self.columns if name not in own]:
            raise InputError(f"The model has no feature {quoted(unknown)}. It has {quoted(own)}.", "/columns")
        names = {name: table.find(self.columns.get(name, name), "/columns").name for name in own}
        features = tuple(replace(feature, name=names[feature.name]) for feature in model.features)
        # Cells are spelt as here, but their units, labels and codes for missing are the model's.
        theirs, ours = model.conventions, table.conventions
        meanings = {
            field: getattr(ours, field)
            | {names[k]: v for k, v in getattr(theirs, field).items() if k in names}
            for field in ("units", "labels", "missing_codes", "conversions", "inapplicable")
        }
        rules = meanings["inapplicable"].items()
        meanings["inapplicable"] = {name: _renamed(rule, names) for name, rule in rules}
        meanings["population"] = [
            AnyOf(any=[_renamed(each, names) for each in one.any])
            if isinstance(one, AnyOf)
            else _renamed(one, names)
            for one in theirs.population
        ]
        if theirs.recipe and not gives(theirs.recipe, own):
            raise malformed("its recipe doesn't give its features")
        # A recipe of the dataset's own reads this hospital's tables, and is what the model is validated on.
        recipe = ours.recipe or (theirs.recipe if list(names.values()) == own else None)
        missing = sorted({*ours.missing, *theirs.missing})
        conventions = ours.model_copy(update=meanings | {"missing": missing, "recipe": recipe})
        return Brought(
            features,
            model.pipeline,
            conventions,
            uncertainty=model.uncertainty,
            needs_every_value=shared.needs_every_value,
            made_from=shared.made_from,
            gaps=lambda cohort: model.gaps or gaps_for(model.pipeline, cohort, SERVING_EFFORT),
            unfollowed=shared.unfollowed,
        )


def _renamed(rule: R, names: Mapping[str, str]) -> R:
    return rule.model_copy(update={"column": names.get(rule.column, rule.column)})
