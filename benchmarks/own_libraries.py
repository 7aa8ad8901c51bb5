"""A fitted pipeline's numbers, put into the library that someone would otherwise predict with."""

import json
from collections.abc import Callable

import numpy as np
import torch
import xgboost
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plurisk.core.encoding.bases import PiecewiseLinear
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.activations import Leaky, Logistic
from plurisk.core.models.predictors.network import Network
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats

Step = Callable[[Floats], Floats]


def preparation(pipeline: Pipeline) -> Step:
    """scikit-learn's imputer and scaler, or for an additive model, `numpy.interp` for each curve."""
    encoder = pipeline.encoder
    curves = {
        c: basis
        for c, row in enumerate(np.asarray(encoder.basis_row))
        if row >= 0 and isinstance(basis := encoder.bases[row], PiecewiseLinear)
    }

    def columns(matrix: Floats) -> Floats:
        own = matrix[:, encoder.source]
        for c in np.flatnonzero(encoder.lookup_row >= 0):
            levels = np.append(encoder.lookup[encoder.lookup_row[c]], encoder.fill[c])
            own[:, c] = levels[np.nan_to_num(own[:, c], nan=-1).astype(int)]
        for c, curve in curves.items():
            along = np.interp(own[:, c], curve.knots, curve.values[:, 0])
            own[:, c] = np.where(np.isnan(own[:, c]), curve.missing[0], along)
        return own

    if isinstance(pipeline.predictor, Trees):  # XGBoost takes gaps, and the benchmark's are all learned
        return lambda matrix: columns(matrix).astype(np.float32, order="C")
    if curves:
        return columns
    imputer = SimpleImputer(copy=False).fit(encoder.fill[None])
    scaler = StandardScaler(copy=False).fit(encoder.center + np.outer([-1, 1], encoder.scale))
    steps = make_pipeline(imputer, scaler)
    return lambda matrix: steps.transform(columns(matrix))


def in_its_library(pipeline: Pipeline) -> Step:
    """From the prepared inputs to risks, on one thread."""
    match predictor := pipeline.predictor:
        case Trees():
            return _booster(predictor, len(pipeline.encoder.source)).inplace_predict
        case Linear():
            line = LogisticRegression()
            line.coef_, line.intercept_, line.classes_ = predictor.weights.T, predictor.bias, np.arange(2)
            return lambda inputs: line.predict_proba(inputs)[:, 1]
        case Network(activation=activation):
            torch.set_num_threads(1)
            unit = torch.nn.Tanh() if isinstance(activation, Logistic) else torch.nn.ELU()
            unit = torch.nn.LeakyReLU(activation.slope) if isinstance(activation, Leaky) else unit
            first, last, bias, end = map(torch.tensor, (*predictor.weights, *predictor.biases))
            return lambda x: (unit(torch.from_numpy(x) @ first + bias) @ last + end).sigmoid().numpy()[:, 0]
    raise TypeError(f"There is no peer for a {type(predictor).__name__}.")


def _booster(trees: Trees, columns: int) -> xgboost.Booster:
    settings = {"objective": "binary:logistic", "base_score": expit(trees.base[0]), "nthread": 1}
    empty = xgboost.train(settings, xgboost.DMatrix(np.zeros((2, columns)), [0, 1]), 1)
    saved = json.loads(empty.save_raw("json"))
    model, count = saved["learner"]["gradient_booster"]["model"], len(trees.roots)
    model["trees"] = [_tree(trees, k, model["trees"][0]) for k in range(count)]
    model |= {"tree_info": [0] * count, "iteration_indptr": list(range(count + 1))}
    model["gbtree_model_param"]["num_trees"] = str(count)
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(json.dumps(saved).encode()))


def _tree(trees: Trees, number: int, template: dict) -> dict:
    """Level by level, with a copy of any child that is shared, since XGBoost keeps siblings side by side."""
    nodes, parents, left = [trees.roots[number]], [2**31 - 1], []
    for place, node in enumerate(nodes):
        left.append(len(nodes) if trees.column[node] >= 0 else -1)
        if left[-1] > 0:
            nodes.extend(trees.children[node])
            parents += [place, place]
    inner = trees.column[nodes] >= 0
    arrays = {
        "left_children": left,
        "right_children": np.where(inner, np.add(left, 1), -1),
        "parents": parents,
        "split_indices": trees.column[nodes].clip(0),
        "split_conditions": np.where(inner, trees.threshold[nodes], trees.value[nodes, 0]),
        "default_left": 1 * trees.missing_left[nodes],
        "split_type": [0] * len(nodes),
    } | dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), np.ones(len(nodes)))
    about = {"id": number, "tree_param": template["tree_param"] | {"num_nodes": str(len(nodes))}}
    return template | about | {name: np.asarray(values).tolist() for name, values in arrays.items()}
