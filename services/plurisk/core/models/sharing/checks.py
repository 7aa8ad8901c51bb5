"""Every shape and index that a kernel relies on. Kernels check no bounds, so these come first."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.question import Question
from plurisk.core.encoding.bases import (
    SCALES,
    Bands,
    Basis,
    Dummies,
    LevelBands,
    Levels,
    PiecewiseLinear,
    Positions,
    Ranks,
    Spline,
)
from plurisk.core.encoding.copula import MOST_JOINED, SCORES, Copula
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.encoding.projection import Projection
from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.models.average import Average
from plurisk.core.models.foreign.form import MOST_NODES
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.imported_parts import AtHorizon, FlaggedLevels, FlaggedNumber, GivenScore, Points
from plurisk.core.models.links import (
    Antilog,
    Calibrated,
    Identity,
    Link,
    NotNegative,
    Probability,
    Sigmoid,
    Softmax,
)
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.activations import Exponential, Leaky, Logistic, Splines
from plurisk.core.models.predictors.base import Predictor
from plurisk.core.models.predictors.network import Network
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.tables.table import Conventions

MOST_CLASSES = 50
_MOST_DEPTH = 2_000
_MOST_PIPELINES = 200
_MOST_COLUMNS = 50_000
_MOST_UNITS = 4_096
_MOST_LEVELS = 1_000
_MOST_KNOTS = 50

# A class belongs here only if it stores nothing of one patient, and is checked below.
SHAREABLE: frozenset[type] = frozenset(
    {Model, Question, Conventions, Feature, ScoreUncertainty, Pipeline, Average, Recalibrated}
    | {Gaps, Copula, Groups}
    | {Encoder, Dummies, Positions, Spline, PiecewiseLinear, Bands, LevelBands, GivenScore, Projection}
    | {Ranks, FlaggedNumber, FlaggedLevels}
    | {Linear, Network, Trees, Leaky, Logistic, Exponential, Splines}
    | {Identity, NotNegative, Antilog, Points, Sigmoid, Softmax, Probability, Calibrated, AtHorizon}
)


def malformed(reason: str) -> InputError:
    return InputError(f"The model can't be used: {reason}.", "/content")


def _require(holds: object, reason: str) -> None:
    if not holds:
        raise malformed(reason)


def _numbers(array: np.ndarray, *shape: int | None) -> tuple[int, ...]:
    """The shape of an array of finite numbers. None stands for any length but 0."""
    sizes = zip(array.shape, shape, strict=False)
    fits = array.ndim == len(shape) and all(size > 0 if own is None else size == own for size, own in sizes)
    _require(fits, "an array has the wrong shape")
    _require(np.isfinite(array).all(), "an array holds a number that isn't finite")
    return array.shape


def _within(indices: np.ndarray, low: int, end: int | np.ndarray) -> None:
    _require(((low <= indices) & (indices < end)).all(), "an index is out of bounds")


def check_model(model: Model) -> None:
    outcome, function = model.question.outcome, model.pipeline
    classes = len(outcome.classes or ()) if outcome.type == "multiclass" else 0
    _require(len(model.classes) == classes <= MOST_CLASSES, "its classes aren't its outcome's")
    check_function(function, model.features, classes or 1)
    unbounded = [type(one.link) in (Identity, NotNegative, Antilog) for one in function.pipelines]
    _require(set(unbounded) == {outcome.type == "continuous"}, "its link doesn't suit its outcome")
    _check_adjustments(function, outcome.type)
    if model.gaps:
        _check_gaps(model.gaps, model.features)
    if isinstance(spread := model.uncertainty, ScoreUncertainty):
        _require(
            isinstance(function, Pipeline) and isinstance(function.predictor, Linear), "it has no errors"
        )
        assert isinstance(function, Pipeline)
        assert isinstance(function.predictor, Linear)
        inputs, scores = function.predictor.weights.shape
        count = _numbers(spread.roots, None, 1 + inputs, None)[0]
        _require(count <= scores and 0 < spread.quantile < 1e3, "its standard errors don't fit it")


def check_groups(groups: Groups, features: Sequence[Feature]) -> None:
    _require(groups.features.ndim == 1, "an array has the wrong shape")
    _require(len(groups.features) <= _MOST_COLUMNS, "it has too many groups")
    _numbers(groups.values, len(groups.features))
    _within(groups.features, 0, len(features))
    for j, value in zip(groups.features.tolist(), groups.values, strict=True):
        _check_entries(value, features[j])


def _check_entries(values: np.ndarray, feature: Feature) -> None:
    _require(not feature.levels or np.isin(values, range(len(feature.levels))).all(), "a level is unknown")


def _check_gaps(gaps: Gaps, features: Sequence[Feature]) -> None:
    copula, width = gaps.copula, len(features)
    _numbers(gaps.kept, width)
    check_groups(gaps.lacking, features)
    _require(gaps.structural.shape == gaps.lacking.features.shape, "an array has the wrong shape")
    _require(copula.quantiles.shape == (width, len(SCORES)), "an array has the wrong shape")
    for indices in (gaps.structural, copula.ranked, copula.joined, copula.flagged, copula.unheeded):
        _require(indices.ndim == 1, "an array has the wrong shape")
        _within(indices, 0, width)
    empty = np.isnan(copula.quantiles[:, 0])
    _require(np.isfinite(copula.quantiles[~empty]).all() and gaps.kept[empty].all(), "a quantile is missing")
    for j in np.flatnonzero(~empty).tolist():
        _check_entries(copula.quantiles[j], features[j])
    _require(copula.levels.shape[1:] == (2,), "an array has the wrong shape")
    _within(copula.levels, 0, np.array([width, len(SCORES)]))
    joined, columns = len(copula.joined), len(copula.joined) + len(copula.levels) + len(copula.flagged)
    distinct = len(set(copula.joined.tolist())) == joined <= MOST_JOINED and columns <= 2 * MOST_JOINED
    _require(distinct and not empty[copula.joined].any(), "its gaps' features clash")
    _numbers(copula.clarity, joined)
    _numbers(copula.mean, columns)
    _numbers(copula.precision, columns, columns)
    sizes = np.concatenate([copula.clarity, np.linalg.eigvalsh(copula.precision)])
    sound = np.allclose(copula.precision, copula.precision.T) and ((sizes > 1e-6) & (sizes < 1e9)).all()
    _require(sound and (np.abs(copula.mean) < 1e6).all(), "its gaps' covariance is unsound")


def _check_adjustments(function: PredictionFunction, kind: str, top: bool = True) -> None:
    if isinstance(function, Average):
        _require(function.members, "an average has no members")
        for member in function.members:
            _check_adjustments(member, kind, top=False)
    elif isinstance(function, Recalibrated):
        suits = function.of_risk == (kind != "continuous")
        suits &= not function.logged or (not function.of_risk and (function.zero_as or 0) > 0)
        _require(
            suits and np.isfinite([function.intercept, function.slope]).all(), "a recalibration is unsound"
        )
        _check_adjustments(function.parent, kind, top=False)
    else:
        _require(top or not isinstance(function.pipelines[0].link, Points), "it takes points for risks")


def check_function(function: PredictionFunction, features: Sequence[Feature], outputs: int) -> None:
    _require(0 < len({one.name for one in features}) == len(features) <= _MOST_COLUMNS, "its features clash")
    for one in features:
        levels, ends = one.levels, [end for end in (one.low, one.high) if end is not None]
        _require(levels is None or 0 < len(set(levels)) == len(levels) <= _MOST_LEVELS, "its levels clash")
        _require(np.isfinite(ends).all(), "a feature's range isn't finite")
    _require(0 < len(function.pipelines) <= _MOST_PIPELINES, f"it must have 1 to {_MOST_PIPELINES} members")
    for own in function.pipelines:
        inputs = _check_encoder(own.encoder, features)
        if isinstance(own.predictor, Trees):
            # The fast kernels take one feature for one input.
            single = own.encoder.reduction or len(np.unique(own.encoder.source)) == inputs
            _require(single, "its trees read a feature twice")
        _check_link(own.link, _check_predictor(own.predictor, inputs), outputs)


def _check_encoder(encoder: Encoder, features: Sequence[Feature]) -> int:
    """The number of inputs that it makes."""
    (width,) = _numbers(encoder.source, None)
    _require(width <= _MOST_COLUMNS, f"it has over {_MOST_COLUMNS:,} terms")
    _require((encoder.basis_row is None) == (encoder.term is None), "its terms are incomplete")
    basis_row = np.full(width, -1) if encoder.basis_row is None else encoder.basis_row
    term = np.zeros(width, dtype=np.int64) if encoder.term is None else encoder.term
    for array in (encoder.lookup_row, encoder.center, encoder.scale, basis_row, term):
        _numbers(array, width)
    _require(encoder.fill.shape == (width,) and encoder.lookup.ndim == 2, "an array has the wrong shape")
    _require((encoder.scale > 0).all(), "a scale isn't positive")
    _require(encoder.factors.shape[1:] == (2,) and encoder.main_width > 0, "its products are malformed")
    main, source = encoder.main_width, encoder.source[: encoder.main_width]
    _within(encoder.source, 0, len(features))
    _within(encoder.factors, 0, main)
    _within(encoder.lookup_row, -1, len(encoder.lookup))
    _within(basis_row, -1, len(encoder.bases))
    _require(len(encoder.lookup) <= _MOST_COLUMNS, f"it has over {_MOST_COLUMNS:,} terms")
    plain = (basis_row[main:] < 0) & (encoder.lookup_row[main:] < 0)
    _require(plain.all() and np.diff(source[encoder.factors]).all(), "its products are malformed")
    for basis in encoder.bases:
        _check_basis(basis)
    runs = np.split(np.arange(main), np.flatnonzero(np.diff(source)) + 1)
    rows = [row for run in runs if (row := basis_row[run[0]]) >= 0]
    _require(len(runs) == len(set(source.tolist())) and len(rows) == len(set(rows)), "its terms are mixed up")
    for run in runs:
        levels, row = features[source[run[0]]].levels, basis_row[run[0]]
        own = encoder.bases[row] if row >= 0 else None
        coded = (encoder.lookup_row[run] >= 0) == (levels is not None)
        suits = own is None or isinstance(own, Levels) == (levels is not None)
        _require(suits and coded.all() and (basis_row[run] == row).all(), "a term doesn't suit its feature")
        _require(len(levels or ()) <= encoder.lookup.shape[1], "a level has no term")
        if encoder.term is not None:
            _within(term[run], 0, own.width if own else 1 if levels is None else len(run))
    if not isinstance(reduction := encoder.reduction, Projection):
        return width
    components = _numbers(reduction.axes, width, None)[1]
    _require(components <= _MOST_UNITS, f"it has over {_MOST_UNITS:,} components")
    return _numbers(reduction.offset, components)[0]


def _check_basis(basis: Basis) -> None:
    if isinstance(basis, PiecewiseLinear):
        _numbers(basis.values, *_numbers(basis.knots, None), *_numbers(basis.missing, None))
        _require((np.diff(basis.knots) > 0).all(), "a curve's knots don't rise")
    elif isinstance(basis, Spline):
        knots, values = np.array(basis.knots), np.array([*basis.knots, basis.fill])
        _require(len(knots) not in (1, 2) and len(knots) <= _MOST_KNOTS, "a spline has too few or many knots")
        _require(np.isfinite(values).all() and (np.diff(knots) > 0).all(), "a spline's knots don't rise")
        outside = basis.transform and SCALES[basis.transform].outside(values).any()
        _require(not outside, "a knot lies outside its transform's domain")
    elif isinstance(basis, Bands | LevelBands):
        count = len(basis.cuts) + 1 if isinstance(basis, Bands) else len(basis.levels)
        _require(len(basis.points) == count, "its bands and their points differ in number")
        _require(max(map(abs, [*basis.points, basis.missing])) < 2**53, "a band has too many points")
    elif isinstance(basis, Ranks):
        _require(basis.cuts.ndim == 1 and (np.diff(basis.cuts) > 0).all(), "a feature's cuts don't rise")
    elif isinstance(basis, FlaggedNumber):
        _require(np.isfinite(basis.fill), "what stands in for a gap isn't finite")
    elif isinstance(basis, Dummies | Positions | FlaggedLevels):
        _require(0 < len(basis.levels) <= _MOST_LEVELS, "a category has too few or many levels")


def _check_predictor(predictor: Predictor, inputs: int) -> int:
    """The number of its scores."""
    if isinstance(predictor, Trees):
        return _check_trees(predictor, inputs)
    if isinstance(predictor, Linear):
        return _numbers(predictor.bias, _numbers(predictor.weights, inputs, None)[1])[0]
    assert isinstance(predictor, Network)
    _require(0 < len(predictor.weights) == len(predictor.biases), "its layers are incomplete")
    units, activation = [], predictor.activation
    for weights, bias in zip(predictor.weights, predictor.biases, strict=True):
        (inputs,) = _numbers(bias, _numbers(weights, inputs, None)[1])
        _require(inputs <= _MOST_UNITS, f"a layer has over {_MOST_UNITS:,} units")
        units.append(inputs)
    if isinstance(activation, Splines):
        count = _numbers(activation.pieces, *_numbers(activation.spans, None), None, 4)[0]
        _require(set(units[:-1]) <= {count}, "its splines don't match its units")
        _require(((activation.spans > 1e-100) & (activation.spans < 1e100)).all(), "a spline has no span")
    else:
        _require(np.isfinite(list(vars(activation).values())).all(), "an activation isn't finite")
    return inputs


def _check_trees(trees: Trees, inputs: int) -> int:
    (nodes,), (scores,) = _numbers(trees.column, None), _numbers(trees.base, None)
    _require(nodes <= MOST_NODES, f"its trees have over {MOST_NODES:,} nodes")
    _numbers(trees.missing_left, nodes)
    _numbers(trees.children, nodes, 2)
    _numbers(trees.value, nodes, scores)
    _numbers(trees.roots, None)
    _require(trees.threshold.shape == (nodes,), "an array has the wrong shape")
    _within(trees.column, -1, inputs)
    _within(trees.children, 0, nodes)
    _within(trees.roots, 0, nodes)
    inner = np.flatnonzero(trees.column >= 0)
    _require(not np.isnan(trees.threshold[inner]).any(), "a split has no threshold")
    # Children that come after their parents make no circle, so every descent ends.
    _require((trees.children[inner] > inner[:, None]).all(), "a node comes before its parent")
    _require(len(np.unique(trees.roots)) == len(trees.roots), "a tree comes twice")
    depth = [0] * nodes
    for node, (left, right) in zip(inner.tolist(), trees.children[inner].tolist(), strict=True):
        below = depth[node] + 1
        depth[left], depth[right] = max(depth[left], below), max(depth[right], below)
    _require(max(depth) <= _MOST_DEPTH, f"a tree is over {_MOST_DEPTH:,} splits deep")
    return scores


def _check_link(link: Link, scores: int, outputs: int) -> None:
    _require(scores <= MOST_CLASSES**2, "it has too many scores")
    if isinstance(link, Calibrated):
        _numbers(link.weights, scores if outputs > 1 else 1, *_numbers(link.bias, outputs))
        _require(outputs > 1 or scores == 1, "its scores don't match its outcome")
    elif isinstance(link, AtHorizon):
        _numbers(link.hazards, None)
        _require(outputs == 1 and (link.hazards >= 0).all(), "its baseline is unsound")
    else:
        suits = isinstance(link, Probability) or isinstance(link, Softmax) == (outputs > 1)
        _require(scores == outputs and suits, "its scores don't match its outcome")
