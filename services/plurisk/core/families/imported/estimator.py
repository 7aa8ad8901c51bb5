"""A fitted scikit-learn pipeline, which the client has made into plain arrays."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from plurisk.core.cohort.new_patients.entries import NEW_LEVEL, entry
from plurisk.core.cohort.outcome.event_codes import each_code
from plurisk.core.cohort.outcome.kinds import Observed, occurring
from plurisk.core.encoding.bases import Basis, Dummies, Number
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.gaps import Gaps
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.imported.base import Brought, Import
from plurisk.core.families.imported.splits import Reading
from plurisk.core.families.imported.tree_file import MISSING, ForeignTrees, Missing, link_for
from plurisk.core.matrix import Feature
from plurisk.core.models.averaging import SERVING_EFFORT
from plurisk.core.models.foreign.form import Exported, Forest, Input, damaged
from plurisk.core.models.imported_parts import FlaggedLevels, FlaggedNumber
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.sharing.checks import check_function
from plurisk.core.models.sharing.reading import read_arrays
from plurisk.core.tables.spelling import NO, YES
from plurisk.core.tables.table import Table, folded, label
from plurisk.core.values import Floats, Notice

_MOST_LEVELS = 1000


class Estimator(Import):
    """What `client.models.import_estimator` sends."""

    family: Literal["estimator"] = "estimator"
    content: Exported
    missing: Missing = Field(None, description=MISSING)
    check_values: list[list[float] | None] = Field(
        default_factory=list,
        description="The estimator's own predictions for the first rows: a number, the second class's "
        "probability, or that of each of more classes.",
    )

    def settings(self) -> dict[str, JsonValue]:
        own = self.model_dump(
            mode="json", exclude={"family", "content", "check_values"}, exclude_defaults=True
        )
        return own | {
            "content": f"sha256:{hashlib.sha256(self.content.model_dump_json().encode()).hexdigest()}"
        }

    def own_predictions(self, table: Table, observed: Observed) -> Floats | None:
        if self.check_column or not self.check_values:
            return super().own_predictions(table, observed)
        outputs = observed.target.outputs
        if any(row is not None and len(row) != outputs for row in self.check_values):
            raise InputError("Each row of check_values needs one number for each output.", "/check_values")
        given = np.array([row or [np.nan] * outputs for row in self.check_values[: table.row_count]])
        order = self._order(table, observed)
        return 1 - given if order == [1, 0] and outputs == 1 else given[:, order if outputs > 1 else [0]]

    def bring(self, table: Table, observed: Observed) -> Brought:
        own = self.content
        named = {one.column: table.find(one.column, "/content").name for one in own.inputs}
        listed = {name: each for name, each in own.levels.items() if name in named}
        new = {
            name: _new_levels(table, named[name], listed[name])
            for name in own.takes_new_levels
            if name in listed
        }
        inputs = []
        for one in own.inputs:
            values, each = one.values, listed.get(one.column)
            if (values and len(values) - (one.column in new)) != (each and len(each)):
                raise damaged(f"'{one.column}' lacks a value for some level")
            if values and one.column in new:
                values = values[:-1] + values[-1:] * len(new[one.column])
            inputs.append(one.model_copy(update={"column": named[one.column], "values": values}))
        levels = {named[name]: each + new.get(name, []) for name, each in listed.items()}
        brought = (self._sum if own.trees is None else self._trees)(table, observed, inputs, levels)
        warnings = [
            Notice(
                code="new_level",
                message=f"The estimator never saw {quoted(each)} in '{named[name]}', and its encoder treats "
                "them as it does any level that is unknown.",
                columns=[named[name]],
            )
            for name, each in new.items()
            if each
        ]
        codes = table.conventions.missing_codes | {
            named[name]: [*table.conventions.missing_codes.get(named[name], []), (code, code)]
            for name, code in own.missing_codes.items()
            if name in named
        }
        conventions = table.conventions.model_copy(update={"missing_codes": codes})
        return replace(brought, conventions=conventions, warnings=warnings)

    def _link(self, outputs: int, observed: Observed) -> Link:
        kind = "regressor" if self.content.link == "identity" else "classifier"
        return link_for(self.content.link, outputs, observed, f"An estimator that has the kind '{kind}'")

    def _order(self, table: Table, observed: Observed) -> list[int]:
        """Which of the estimator's classes each of the outcome's is. For a risk, the event comes second."""
        theirs, outcome = [folded(label(one)) for one in self.content.classes], observed.outcome
        if outcome.type == "continuous":
            return [0]
        ours = [folded(one) for one in observed.target.classes]
        if outcome.type == "binary":
            events = {folded(label(one)) for one in each_code(outcome.positive)}
            ours = sorted(map(folded, occurring(*table.codes(outcome.column))[1]), key=events.__contains__)
            # Codes of 0 and 1 may have been made from any two, so only their like say which is which.
            if len(ours) == 2 and ours[0] in YES and ours[1] in NO:
                theirs = [ours[0] if one in YES else ours[1] if one in NO else one for one in theirs]
        if sorted(theirs) == sorted(ours) and len(set(ours)) == len(ours) > 1:
            return [theirs.index(one) for one in ours]
        count = max(observed.target.outputs, 2)
        if theirs == [*map(str, range(count))] or (
            len(theirs) == 2 == count and theirs[0] in NO and theirs[1] in YES
        ):
            return [*range(count)]
        raise InputError(
            f"The estimator's classes are {quoted(map(label, self.content.classes), 50)}, which aren't the "
            "outcome's, nor numbered from 0 in their order. Code the outcome as in training.",
            "/content",
        )

    def _trees(
        self, table: Table, observed: Observed, inputs: list[Input], levels: dict[str, list[str]]
    ) -> Brought:
        own = self.content
        try:
            data = base64.b64decode(own.trees or "")
        except ValueError:
            raise damaged("its trees aren't in base64") from None
        forest = Forest.of(read_arrays(data), len(inputs))
        link, order = self._link(len(forest.base), observed), self._order(table, observed)
        if len(forest.base) > 1:
            value = forest.value[:, order] if forest.value.shape[1] > 1 else forest.value
            forest = replace(
                forest, value=value, base=forest.base[order], output=np.argsort(order)[forest.output]
            )
        elif order == [1, 0]:
            forest = replace(forest, value=-forest.value, base=(own.link == "probability") - forest.base)
        gap = self.missing if isinstance(self.missing, float) else None
        reading = Reading(own.single_precision, gap, gap_in_codes=own.library == "XGBoost")
        used = {c: inputs[c] for c in np.unique(forest.column[forest.splits]).tolist()}
        failing = [table.find(name).name for name in own.fails_on_gaps if table.has(name)]
        doubtful = own.library == "XGBoost" and self.missing is None
        return ForeignTrees(forest, used, levels, reading, failing).brought(
            table, link, checked=bool(self.check_column), may_have_a_gap=doubtful
        )

    def _sum(
        self, table: Table, observed: Observed, inputs: list[Input], levels: dict[str, list[str]]
    ) -> Brought:
        own = self.content
        if [len(row) for row in own.weights] != [len(inputs)] * len(own.intercepts) or not own.weights:
            raise damaged("its weights don't match its inputs")
        link, order = self._link(len(own.intercepts), observed), self._order(table, observed)
        weights, bias = np.array(own.weights).T, np.array(own.intercepts)
        if len(bias) > 1:
            weights, bias = weights[:, order], bias[order]
        elif order == [1, 0]:
            weights, bias = -weights, (own.link == "probability") - bias
        by_column = defaultdict(list)
        for c in np.flatnonzero(weights.any(axis=1)).tolist():
            by_column[inputs[c].column].append(c)
        if not by_column:
            raise InputError("Every weight of this model is 0, so it ranks no patients.", "/content")
        features = tuple(Feature(name, tuple(levels[name]) if name in levels else None) for name in by_column)
        bases, terms, ruled = {}, [], list[bool]()
        with np.errstate(all="ignore"):
            for j, (feature, columns) in enumerate(zip(features, by_column.values(), strict=True)):
                each = [inputs[c] for c in columns]
                bases[j], at_zero, slopes = _summed(feature, each, weights[columns], table)
                bias = bias + at_zero
                ruled.append(all(one.gap is not None for one in each))
                terms.append(slopes)
        function = Pipeline(Encoder.of(features, bases), Linear(np.concatenate(terms), bias), link)
        check_function(function, features, len(bias))
        gaps = partial(Gaps.of, kept=np.array(ruled), effort=SERVING_EFFORT)
        return Brought(features, function, table.conventions, gaps=gaps)


def _new_levels(table: Table, name: str, known: list[str]) -> list[str]:
    if table.find(name).distinct > _MOST_LEVELS:
        return []
    feature, held = Feature(name, tuple(known)), occurring(*table.codes(name))[1]
    new = [level for level in held if entry(level, feature, table.conventions) == NEW_LEVEL]
    return new[: _MOST_LEVELS - len(known)]


def _summed(
    feature: Feature, inputs: list[Input], weights: Floats, table: Table
) -> tuple[Basis, Floats, Floats]:
    """A basis for all that is made of one column, the scores where its terms are 0, and their weights."""
    of_a_gap = np.array([one.gap for one in inputs], dtype=np.float64)
    if levels := feature.levels:
        values = np.array([one.values for one in inputs], dtype=np.float64).T
        scores, alike = values @ weights, (values == of_a_gap).all(axis=1)
        if len(levels) > 1 and (alike.any() or np.isnan(of_a_gap).any()):
            return Dummies(levels[0], levels[1:], levels[alike.argmax()]), scores[0], scores[1:] - scores[0]
        at_a_gap = scores[0] if np.isnan(of_a_gap).any() else of_a_gap @ weights
        return FlaggedLevels(levels), at_a_gap, scores - at_a_gap
    slope, start = np.array([_line(one) for one in inputs]).T
    at_zero, rise = start @ weights, slope @ weights
    if np.isnan(of_a_gap).any():
        known = table.numbers(feature.name) if table.find(feature.name).type == "numeric" else np.zeros(1)
        return Number(float(np.nan_to_num(np.nanmedian(known)))), at_zero, rise[None]
    fills = ((of_a_gap - start) / slope)[slope > 0]
    fill = float(f"{fills[0]:.12g}") if len(fills) else 0.0
    if np.allclose(fill * slope + start, of_a_gap, rtol=1e-10, atol=1e-10):
        return Number(fill), at_zero, rise[None]
    return FlaggedNumber(fill), at_zero, np.array([rise, of_a_gap @ weights - at_zero - fill * rise])


def _line(given: Input) -> tuple[float, float]:
    """The slope, and the value at 0."""
    slope, start = 1.0, 0.0
    for one in given.scalings:
        if one.within:
            raise InputError(
                f"'{given.column}' is clipped before a linear model, as by MinMaxScaler(clip=True), which "
                "can't be reproduced.",
                "/content",
            )
        slope, start = slope / one.over * one.times, (start - one.minus) / one.over * one.times + one.plus
    return slope, start
