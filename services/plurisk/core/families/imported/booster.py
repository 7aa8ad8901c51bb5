"""The parts of XGBoost's JSON that predictions depend on, and those trees as plain arrays."""

import json
from collections import deque
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from plurisk.core.errors import InputError
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.sharing.checks import MOST_CLASSES, MOST_NODES

# XGBoost holds a category's code as a float32, which is exact up to here.
_LARGEST_CODE = 2**24


def _numbers(text: Any) -> Any:
    """`"5E-1"`, or since XGBoost 3.1 `"[5E-1]"`."""
    return json.loads(f"[{text.strip('[]')}]") if isinstance(text, str) and text.count("[") <= 1 else text


class _TreeParameters(BaseModel):
    size_leaf_vector: int = 1


class _Tree(BaseModel):
    left_children: list[int] = Field(min_length=1)
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float | None]
    default_left: list[bool]
    split_type: list[int] = []
    categories: list[Annotated[int, Field(ge=0, lt=_LARGEST_CODE)]] = []
    categories_nodes: list[int] = []
    categories_segments: list[Annotated[int, Field(ge=0)]] = []
    categories_sizes: list[Annotated[int, Field(ge=0)]] = []
    tree_param: _TreeParameters = _TreeParameters()


class _Levels(BaseModel):
    offsets: list[int] | None = None
    values: list[int]


class _Categories(BaseModel):
    enc: list[_Levels] = []


class _ForestParameters(BaseModel):
    num_parallel_tree: int = Field(1, ge=1)


class _Forest(BaseModel):
    trees: list[_Tree] = []
    tree_info: list[int] = []
    gbtree_model_param: _ForestParameters = _ForestParameters()
    cats: _Categories = _Categories()


class _Booster(BaseModel):
    name: str
    model: _Forest = _Forest()
    weight_drop: list[float] = []


class _Parameters(BaseModel):
    base_score: Annotated[list[float], BeforeValidator(_numbers)]
    num_class: int = Field(ge=0, le=MOST_CLASSES)
    num_feature: int
    num_target: int = 1


class _Objective(BaseModel):
    name: str


class _Attributes(BaseModel):
    best_iteration: int | None = None


class Learner(BaseModel):
    attributes: _Attributes = _Attributes()
    feature_names: list[str] = []
    feature_types: list[str] = []
    gradient_booster: _Booster
    learner_model_param: _Parameters
    objective: _Objective

    @property
    def model(self) -> _Forest:
        return self.gradient_booster.model

    @property
    def trees_in_a_round(self) -> int:
        return max(self.learner_model_param.num_class, 1) * self.model.gbtree_model_param.num_parallel_tree

    @property
    def rounds(self) -> int:
        return len(self.model.trees) // self.trees_in_a_round


class SavedBooster(BaseModel):
    learner: Learner


def trees_of(learner: Learner, rounds: int, of_risk: bool) -> tuple[Trees, list[int]]:
    """The first `rounds`, and which of the booster's features their inputs are."""
    booster, parameters, model = learner.gradient_booster, learner.learner_model_param, learner.model
    if booster.name != "gbtree" or any(weight != 1 for weight in booster.weight_drop):
        raise InputError("Only the booster 'gbtree' is supported, and without dropout.", "/content")
    if parameters.num_target != 1 or any(tree.tree_param.size_leaf_vector > 1 for tree in model.trees):
        raise InputError("A booster with several targets, or vectors as leaves, isn't supported.", "/content")
    outputs, base = max(parameters.num_class, 1), np.array(parameters.base_score)
    whole = len(model.tree_info) == len(model.trees) == learner.rounds * learner.trees_in_a_round
    if not whole or not all(0 <= k < outputs for k in model.tree_info) or len(base) not in (1, outputs):
        raise _damaged("its trees don't match its outputs")
    if of_risk and not 0 < base[0] < 1:
        raise _damaged("its base score is no risk")
    nodes, roots = _Nodes(), []
    for tree, output in zip(model.trees[: rounds * learner.trees_in_a_round], model.tree_info, strict=False):
        roots.append(len(nodes.rows))
        nodes.add(tree, output, parameters.num_feature)
    if not (used := sorted({row[0] for row in nodes.rows} - {-1})):
        raise InputError("No tree of this booster makes a split, so it ranks no patients.", "/content")
    column, threshold, missing_left, left, right, output, leaf = np.array(nodes.rows).T
    value = np.zeros((len(leaf), outputs), dtype=np.float32)
    with np.errstate(over="ignore"):
        value[np.arange(len(leaf)), output.astype(np.int64)] = leaf
        threshold, base = threshold.astype(np.float32), base.astype(np.float32).astype(np.float64)
    with np.errstate(divide="ignore"):
        base = np.log(base / (1 - base)) if of_risk else base
    trees = Trees(
        column=np.where(column < 0, -1, np.searchsorted(used, column)).astype(np.int32),
        threshold=threshold,
        missing_left=missing_left > 0,
        children=np.column_stack([left, right]).astype(np.int32),
        value=value,
        roots=np.array(roots, dtype=np.int32),
        base=np.broadcast_to(base, outputs).copy(),
    )
    return trees, used


class _Nodes:
    """Each row holds a column, a threshold, whether a gap goes left, two children, an output and a value."""

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []

    def add(self, tree: _Tree, output: int, width: int) -> None:
        """From the root down, which leaves out pruned nodes and puts children after their parents."""
        size, kinds = len(tree.left_children), tree.split_type or [0] * len(tree.left_children)
        lists = (tree.right_children, tree.split_indices, tree.split_conditions, tree.default_left, kinds)
        spans = (tree.categories_nodes, tree.categories_segments, tree.categories_sizes)
        if any(len(one) != size for one in lists) or len(set(map(len, spans))) > 1:
            raise _damaged("a tree's lists differ in length")
        if sum(tree.categories_sizes) > len(tree.categories):
            raise _damaged("a tree's splits have more levels than it lists")
        sets = {
            node: tree.categories[start : start + count] for node, start, count in zip(*spans, strict=True)
        }
        # Each waiting node comes with the places, a row and a side, that lead to it.
        waiting: deque[tuple[int, list[tuple[int, int]]]] = deque([(0, [])])
        seen = set()
        while waiting:
            node, places = waiting.popleft()
            if node in seen or not 0 <= node < size:
                raise _damaged("its nodes make no tree")
            if len(self.rows) > MOST_NODES:
                raise InputError(f"A model's trees may have {MOST_NODES:,} nodes.", "/content")
            seen.add(node)
            for row, side in places:
                self.rows[row][3 + side] = len(self.rows)
            column, condition = tree.split_indices[node], tree.split_conditions[node]
            condition = np.nan if condition is None else condition
            if tree.left_children[node] == -1:
                self.rows.append([-1, 0, False, 0, 0, output, condition])
                continue
            if not 0 <= column < width or kinds[node] not in (0, 1) or (kinds[node] and node not in sets):
                raise _damaged("a split is of an unknown kind or feature")
            # A listed category goes right, so the side changes at each end of a run of listed codes.
            listed = set(sets.get(node, ()))
            ends = sorted(map(float, listed ^ {code + 1 for code in listed})) or [np.inf]
            cuts = ends if kinds[node] else [condition]
            sides = self._chain(column, cuts, 0 if tree.default_left[node] else 1)
            waiting += zip((tree.left_children[node], tree.right_children[node]), sides, strict=True)

    def _chain(self, column: int, cuts: list[Any], of_a_gap: int) -> tuple[list[tuple[int, int]], ...]:
        """A node for each cut. Values go left below the first cut, and change sides at each."""
        sides: tuple[list[tuple[int, int]], ...] = ([], [])
        for k, cut in enumerate(cuts):
            sides[k % 2].append((len(self.rows), 0))
            self.rows.append([column, cut, k % 2 == of_a_gap, 0, len(self.rows) + 1, 0, 0])
        sides[len(cuts) % 2].append((len(self.rows) - 1, 1))
        return sides


def _damaged(reason: str) -> InputError:
    return InputError(f"The XGBoost file is damaged: {reason}.", "/content")
