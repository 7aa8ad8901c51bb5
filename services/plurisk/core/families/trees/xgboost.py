"""Gradient-boosted trees (Chen and Guestrin 2016)."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field
from pydantic_core import from_json

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import FitError, InputError
from plurisk.core.families.base import Fit, Pathwise, Range, SearchSpace, powers_of_two
from plurisk.core.families.constraints import stretches_of
from plurisk.core.families.response import Response
from plurisk.core.families.shortlist import Shortlisting
from plurisk.core.families.trees.tree_export import Nodes, TreeColumns
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.amounts import TWEEDIE_POWER
from plurisk.core.models.links import Antilog, Link, Sigmoid, Softmax
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.parallel import thread_count
from plurisk.core.tables.table import match
from plurisk.core.values import Device, Floats, Monotone, Notice

if TYPE_CHECKING:
    from xgboost import Booster, QuantileDMatrix

_OBJECTIVES: dict[str, tuple[str, Link]] = {
    "binary": ("binary:logistic", Sigmoid()),
    "time_to_event": ("binary:logistic", Sigmoid()),
    "multiclass": ("multi:softprob", Softmax()),
}

_NO_SPLIT = Notice(
    code="constant_model",
    message="No tree made a split, so every patient gets the same answer. Lower the penalties.",
)


class XGBoost(Pathwise, Shortlisting):
    """Boosted trees. A continuous outcome is standardised, so the penalties don't depend on its unit."""

    accelerated: ClassVar[bool] = True
    constrainable: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {
        "rounds": Range(low=30, high=730),
        "eta": powers_of_two(-10, 0),
        "subsample": Range(low=0.1, high=1),
        "max_depth": Range(low=1, high=15),
        "min_child_weight": powers_of_two(0, 7),
        "colsample_bytree": Range(low=0.001, high=1),
        "colsample_bylevel": Range(low=0.001, high=1),
        "reg_lambda": powers_of_two(-10, 10),
        "reg_alpha": powers_of_two(-10, 10),
    }

    family: Literal["xgboost"] = "xgboost"
    rounds: int = Field(300, ge=1, le=20_000)
    eta: float = Field(0.03, ge=1e-6, le=1)
    subsample: float = Field(0.8, ge=1e-3, le=1)
    max_depth: int = Field(4, ge=1, le=30)
    min_child_weight: float = Field(1, ge=0, le=1e9)
    colsample_bytree: float = Field(0.5, ge=1e-4, le=1)
    colsample_bylevel: float = Field(1, ge=1e-4, le=1)
    reg_lambda: float = Field(1, ge=0, le=1e9)
    reg_alpha: float = Field(0, ge=0, le=1e9)
    max_bin: int = Field(64, ge=2, le=1024)
    give_up_after: int | None = Field(
        25, ge=1, description="Stop if this many first rounds make no split at all. Null never gives up."
    )
    monotone: Monotone = Field(
        default_factory=dict, description="Numbers that may move the output one way only."
    )

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        if self.monotone and (design.target.kind == "multiclass" or self.reduce):
            raise InputError(
                "monotone can't be kept for a multiclass outcome or with a reduction.", "/monotone"
            )
        for name in self.monotone:
            found = match(name, design.question.features or [])
            if len(found) != 1 or found[0] in design.question.categorical:
                raise InputError(f"monotone names '{name}', which is not a numeric feature.", "/monotone")

    def fit_path(self, path: Sequence[Self], cohort: Cohort, seed: int, device: Device) -> list[Fit]:
        import xgboost

        cohort, target = self.shortlisted(cohort), cohort.target
        encoder = self.encoder(cohort, seed, for_trees=True)
        columns = TreeColumns.of(encoder, encoder.encode(cohort.matrix[:1]).shape[1])
        held = stretches_of(cohort, self.monotone)
        columns, signs = columns.constrained(held) if held else (columns, ())
        number = Response.of(target) if target.kind == "continuous" else None
        objective, link = ("reg:squarederror", number.link) if number else _OBJECTIVES[target.kind]
        # XGBoost's Tweedie objective takes logarithms itself, of the outcome over its mean.
        logged = bool(number and number.is_logged)
        shift, unit = (number.shift, 1.0 if logged else number.unit) if number else (0.0, 1.0)

        def quantise() -> "QuantileDMatrix":
            # Rows censored before the horizon weigh nothing.
            rows = target.weights > 0
            return xgboost.QuantileDMatrix(
                columns.matrix(cohort.matrix[rows]),
                label=number.y[rows, 0] if number else target.y[rows],
                weight=target.weights[rows] if target.follow_up or target.is_weighted else None,
                max_bin=self.max_bin,
                nthread=thread_count(),
            )

        parameters = self.model_dump(include={*self.search_space, "max_bin"} - {"rounds"})
        parameters |= {"objective": objective, "seed": seed, "nthread": thread_count(), "verbosity": 0}
        parameters["device"] = "cuda" if device == "gpu" else "cpu"
        if logged:
            parameters |= {"objective": "reg:tweedie", "tweedie_variance_power": TWEEDIE_POWER}
        if target.kind == "multiclass":
            parameters["num_class"] = target.outputs
        if signs:
            parameters["monotone_constraints"] = signs
        matrix = cohort.once(("quantised", self.max_bin, self.reduce, signs), quantise, keep=1)
        booster = xgboost.Booster(parameters, [matrix])
        # Each update would compare the columns' names, of which there are none: 5% of a search's time.
        vars(booster)["_assign_dmatrix_features"] = lambda _matrix: None
        for iteration in range(self.rounds):
            # A round costs a pass over the data even if it can't split, as in a quarter of a search's trials.
            if iteration == self.give_up_after and not booster.get_score():
                break
            booster.update(matrix, iteration)
            if device == "gpu" and iteration == 0:
                require_gpu(booster)
        booster.reset()  # frees the training caches
        warnings = [] if booster.get_score() else [_NO_SPLIT]

        def stopped_at(rounds: int) -> Fit:
            rounds = min(rounds, booster.num_boosted_rounds())

            def predict(features: Floats) -> Floats:
                outputs = booster.inplace_predict(columns.matrix(features), iteration_range=(0, rounds))
                outputs = outputs.reshape(len(features), -1).astype(np.float64)
                return link((np.log(outputs) if logged else outputs) * unit + shift) if number else outputs

            def export() -> Pipeline:
                own = booster if rounds == booster.num_boosted_rounds() else booster[:rounds]
                return Pipeline(encoder, export_booster(own, columns, link, shift, unit), link)

            return Fit(predict, export, warnings=warnings)

        return [stopped_at(one.rounds) for one in path]

    def shortened(self, longer: Pipeline) -> Pipeline:
        """This setting's pipeline, from that of a fit with more rounds."""
        trees = longer.predictor
        assert isinstance(trees, Trees)
        if (count := self.rounds * len(trees.base)) >= len(trees.roots):
            return longer
        nodes = ("column", "threshold", "missing_left", "children", "value")
        kept = {name: getattr(trees, name)[: trees.roots[count]] for name in nodes}
        return replace(longer, predictor=replace(trees, roots=trees.roots[:count], **kept))


def require_gpu(booster: "Booster") -> None:
    """With no device that it can use, XGBoost only warns, and trains on the CPU."""
    if json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu":
        raise FitError("This worker's XGBoost finds no GPU that it can use. Set device to cpu.")


def export_booster(
    booster: "Booster", columns: TreeColumns, link: Link, shift: float = 0, unit: float = 1
) -> Trees:
    """Trees that score `shift + unit * margin`. In XGBoost's JSON, a leaf's "condition" is its value."""
    # From release 3.3 it may hold -Infinity.
    learner = from_json(booster.save_raw("json"), allow_inf_nan=True)["learner"]
    model = learner["gradient_booster"]["model"]

    def joined(key: str, dtype: type) -> Any:
        return np.fromiter(chain.from_iterable(tree[key] for tree in model["trees"]), dtype)

    sizes = np.array([len(tree["left_children"]) for tree in model["trees"]])
    conditions, left = joined("split_conditions", np.float32), joined("left_children", np.int64)
    leaves = np.where(left < 0, conditions, 0).astype(np.float64)
    value = np.zeros((len(conditions), max(model["tree_info"]) + 1))
    value[np.arange(len(value)), np.repeat(model["tree_info"], sizes)] = leaves * unit
    nodes = Nodes(
        sizes=sizes,
        column=joined("split_indices", np.int64),
        threshold=conditions,
        missing_left=joined("default_left", np.bool_),
        left=left,
        right=joined("right_children", np.int64),
        value=value,
    )
    base = np.array(json.loads(learner["learner_model_param"]["base_score"]), dtype=np.float32)
    margin = {Sigmoid: scipy.special.logit, Antilog: np.log}.get(type(link), np.asarray)(
        base.astype(np.float64)
    )
    return columns.export(nodes, margin * unit + shift)
