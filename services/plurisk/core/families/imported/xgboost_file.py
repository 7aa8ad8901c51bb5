"""A model that XGBoost saved as JSON. It is read as data, without XGBoost."""

import hashlib
import json
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue, ValidationError

from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.encoding.bases import Basis, Number, Positions
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.imported.base import Brought, Import
from plurisk.core.families.imported.booster import Learner, SavedBooster, trees_of
from plurisk.core.matrix import Feature
from plurisk.core.models.averaging import gaps_of_booster
from plurisk.core.models.links import Identity, Link, Sigmoid, Softmax
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.sharing.checks import check_function
from plurisk.core.tables.table import Table, label
from plurisk.core.values import Code
from plurisk.core.wording import counted

_RISKS = ("binary", "time_to_event")
_OBJECTIVES: dict[str, tuple[Link, tuple[str, ...]]] = {
    "binary:logistic": (Sigmoid(), _RISKS),
    "reg:logistic": (Sigmoid(), _RISKS),
    "multi:softprob": (Softmax(), ("multiclass",)),
    "reg:squarederror": (Identity(), ("continuous",)),
    "reg:absoluteerror": (Identity(), ("continuous",)),
    "reg:pseudohubererror": (Identity(), ("continuous",)),
}


class XGBoostFile(Import):
    """Trees from `booster.save_model("model.json")`."""

    family: Literal["xgboost_file"] = "xgboost_file"
    content: dict[str, JsonValue] | str = Field(description="The file's JSON, or its text.")
    columns: list[str] | None = Field(
        None, description="The dataset's column for each of the booster's features. By default, their names."
    )
    categories: dict[str, list[Code]] = Field(
        default_factory=dict,
        description="A column's levels in the order of their codes, if the file lacks them.",
    )
    rounds: int | None = Field(None, ge=1, description="Use only this many first rounds.")

    def settings(self) -> dict[str, JsonValue]:
        return super().settings() | {"content": f"sha256:{hashlib.sha256(self._text.encode()).hexdigest()}"}

    @property
    def _text(self) -> str:
        return self.content if isinstance(self.content, str) else json.dumps(self.content)

    def bring(self, table: Table, observed: Observed) -> Brought:
        learner = self._learner()
        objective, kind = learner.objective.name, observed.target.kind
        if objective not in _OBJECTIVES:
            raise InputError(
                f"The objective '{objective[:80]}' isn't supported. These are: {quoted(_OBJECTIVES)}.",
                "/content",
            )
        link, kinds = _OBJECTIVES[objective]
        outputs = max(learner.learner_model_param.num_class, 1)
        if kind not in kinds or outputs != observed.target.outputs:
            raise InputError(
                f"A booster with the objective '{objective}' and {counted(outputs, 'output')} doesn't "
                f"predict this {kind} outcome.",
                "/content",
            )
        names = self.columns or learner.feature_names
        if len(names) != (width := learner.learner_model_param.num_feature):
            raise InputError(
                f"The booster has {counted(width, 'feature')}. Name the dataset's column for each, in order.",
                "/columns",
            )
        trees, used = trees_of(learner, self._rounds(learner), isinstance(link, Sigmoid))
        given = {table.find(name, "/categories").name: own for name, own in self.categories.items()}
        features, bases = [], dict[int, Basis]()
        for j, c in enumerate(used):
            column = table.find(names[c], "/columns")
            levels = tuple(map(label, given.get(column.name, ()))) or _stored_levels(learner, c)
            if not levels and column.type != "numeric" and learner.feature_types[c : c + 1] == ["c"]:
                raise InputError(
                    f"The file doesn't name the levels of '{column.name}', or names some outside ASCII, "
                    "which XGBoost garbles. List them in the order of their codes, in model.categories.",
                    "/categories",
                )
            if len(set(levels)) < len(levels):
                raise InputError(f"A level of '{column.name}' comes twice.", "/categories")
            features.append(Feature(column.name, levels or None))
            bases[j] = Positions(levels, None) if levels else Number(np.nan)
        function = Pipeline(Encoder.of(features, bases), trees, link)
        check_function(function, features, outputs)
        return Brought(tuple(features), function, table.conventions, gaps=gaps_of_booster)

    def _learner(self) -> Learner:
        try:
            return SavedBooster.model_validate_json(self._text.removeprefix("\ufeff")).learner
        except ValidationError as error:
            first = error.errors()[0]
            where = "/".join(map(str, first["loc"]))[:200]
            raise InputError(
                f"This is not XGBoost's JSON ({where or 'content'}: {first['msg']}). Save the booster with "
                "save_model('model.json'). Pickles and XGBoost's binary formats are never read.",
                "/content",
            ) from None

    def _rounds(self, learner: Learner) -> int:
        total, best = learner.rounds, learner.attributes.best_iteration
        if self.rounds is None and best is not None and best + 1 < total:
            raise InputError(
                f"Early stopping chose {best + 1:,} of this booster's {total:,} rounds. XGBoost's "
                "scikit-learn models predict with those, and a Booster with all. Say which, in model.rounds.",
                "/rounds",
            )
        if self.rounds and self.rounds > total:
            raise InputError(f"The booster has only {counted(total, 'round')}.", "/rounds")
        return self.rounds or total


def _stored_levels(learner: Learner, feature: int) -> tuple[str, ...]:
    """XGBoost stores them since 3.1. It counts a name's characters where it should count bytes."""
    stored = learner.model.cats.enc[feature : feature + 1]
    if not stored or (own := stored[0]).offsets is None:
        return tuple(map(label, stored[0].values)) if stored else ()
    if not all(0 <= byte < 128 for byte in own.values):
        return ()
    text = bytes(own.values).decode()
    if own.offsets != sorted(own.offsets) or min(own.offsets, default=0) < 0:
        raise InputError("The file's names of levels are damaged.", "/content")
    return tuple(label(text[start:end]) for start, end in pairwise(own.offsets))
