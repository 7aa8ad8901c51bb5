"""From a stored model to its equation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plurisk.core.cohort.new_patients.entries import entry
from plurisk.core.cohort.outcome.kinds import TimeToEvent
from plurisk.core.encoding.bases import Basis, Dummies, LevelBands, PiecewiseLinear, Spline
from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.models.compound_incidence import StratifiedIncidence, Subdistribution
from plurisk.core.models.equations.card import feature_points
from plurisk.core.models.equations.form import (
    Baseline,
    Curve,
    Factor,
    LinkName,
    Score,
    Variable,
    WeightedTerm,
    WrittenEquation,
)
from plurisk.core.models.function import PredictionFunction, is_points_score
from plurisk.core.models.imported_parts import FlaggedLevels, FlaggedNumber
from plurisk.core.models.incidence import CumulativeIncidence, SurvivalLink
from plurisk.core.models.links import Antilog, Calibrated, Identity, Link, NotNegative, Sigmoid, Softmax
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.models.scope import stratum_of
from plurisk.core.tables.spelling import NO, YES, declared_numbers, level_key
from plurisk.core.tables.table import Conventions, label
from plurisk.core.values import Floats, finite

# The log odds that survive being made a risk and back, to about eight digits.
_UNROUNDED = -34.0, 20.0
_LINKS: dict[type[Link], LinkName] = {
    Identity: "identity",
    NotNegative: "not_negative",
    Antilog: "log",
    Sigmoid: "logit",
    Softmax: "softmax",
    CumulativeIncidence: "hazards",
    StratifiedIncidence: "hazards",
    Subdistribution: "subdistribution",
}


def has_equation(model: Model) -> bool:
    return _link_name(model.pipeline) is not None


def _link_name(own: PredictionFunction) -> LinkName | None:
    if isinstance(own, Recalibrated):
        # It moves the log odds or the number, so the parent's sum must be just that.
        moved: LinkName = "logit" if own.of_risk else "identity"
        return moved if _link_name(own.parent) == moved and not own.logged else None
    if is_points_score(own):
        return "logit"
    if isinstance(own, Pipeline) and isinstance(own.predictor, Linear) and own.encoder.reduction is None:
        flags = any(isinstance(one, FlaggedLevels | FlaggedNumber) for one in own.encoder.bases)
        # A ga2m's pairs multiply curves, which an equation has no way to write.
        rows = np.asarray(own.encoder.basis_row)[own.encoder.factors].flat if own.encoder.bases else ()
        paired = any(row >= 0 and isinstance(own.encoder.bases[row], PiecewiseLinear) for row in rows)
        return None if flags or paired else _LINKS.get(type(own.link))
    return None


def equation_of(model: Model) -> WrittenEquation:
    if not has_equation(model):
        raise InputError(
            f"This '{model.family}' model is no single weighted sum of its columns' terms, so it has no "
            "equation. Those of logistic, linear, cox, fine_gray, ridge, lasso, gam, sparse_regression and "
            "points do, unless behind Isomap. A recalibration keeps it only if the sum is the log odds or "
            "the number itself. An imported estimator has none if it gives a gap a weight of its own."
        )
    return _written(model, model.pipeline).model_copy(update={"population": model.conventions.population})


def _written(model: Model, pipeline: PredictionFunction) -> WrittenEquation:
    if isinstance(pipeline, Recalibrated):
        parent = _written(model, pipeline.parent)
        return parent.model_copy(update={"scores": [_moved(one, pipeline) for one in parent.scores]})
    assert isinstance(pipeline, Pipeline)
    assert isinstance(pipeline.predictor, Linear)
    encoder, link = pipeline.encoder, pipeline.link
    weights, bias = encoder.unscale(*pipeline.predictor.first)
    # A lasso's equation asks only for the columns that it kept.
    weighed = np.flatnonzero(weights.any(axis=1))
    read = np.union1d(encoder.source[weighed], encoder.source[encoder.factors]).tolist()
    bases = {j: basis for j in read if (basis := encoder.basis(j, model.features[j]))}
    variables = _variables(model, bases)
    if isinstance(link, Calibrated):
        points = feature_points(pipeline, model.features)
        total = Score(intercept=link.bias.item(), terms=[], points=points, per_point=link.weights.item())
        return WrittenEquation(link="logit", variables=list(variables.values()), scores=[total])
    if (strata := stratum_of(pipeline)) is not None:
        weights, bias = weights[:, :-1], bias[:-1]
    factors, named = _factors(model, pipeline), encoder.terms(model.features)
    curved = {j: basis for j, basis in bases.items() if isinstance(basis, PiecewiseLinear)}
    plain = np.flatnonzero(~np.isin(encoder.source, list(curved)))
    scores = [
        Score(
            of=name,
            intercept=intercept,
            terms=[
                WeightedTerm(name=named[c].name, coefficient=own[c], factors=factors[c])
                for c in plain
                if own[c]
            ],
            curves=[
                _curve(model.features[j], basis, own[encoder.columns_of(j)]) for j, basis in curved.items()
            ],
        )
        for name, intercept, own in zip(_score_names(model, link, len(bias)), bias, weights.T, strict=True)
    ]
    more = (
        _survival(link, None if strata is None else variables[strata])
        if isinstance(link, SurvivalLink)
        else {"most": getattr(link, "most", None)}
    )
    return WrittenEquation(link=_LINKS[type(link)], variables=list(variables.values()), scores=scores, **more)


def _moved(score: Score, by: Recalibrated) -> Score:
    terms = [one.model_copy(update={"coefficient": by.slope * one.coefficient}) for one in score.terms]
    curves = [
        one.model_copy(
            update={"values": [by.slope * value for value in one.values], "missing": by.slope * one.missing}
        )
        for one in score.curves
    ]
    changes = {"intercept": by.intercept + by.slope * score.intercept, "terms": terms, "curves": curves}
    if by.of_risk:
        ends = np.clip(score.within or _UNROUNDED, *_UNROUNDED)
        changes["within"] = tuple(np.sort(by.intercept + by.slope * ends).tolist())
    if score.points:
        changes["per_point"] = by.slope * score.per_point
    return score.model_copy(update=changes)


def _variables(model: Model, bases: dict[int, Basis]) -> dict[int, Variable]:
    """With the features that say where a gap in another means a number."""
    variables = {j: _variable(model, j, basis) for j, basis in bases.items()}
    position, waiting = (
        {feature.name: j for j, feature in enumerate(model.features)},
        list(variables.values()),
    )
    while waiting:
        if (rule := waiting.pop().inapplicable) and (j := position[rule.column]) not in variables:
            variables[j] = _variable(model, j, None)
            waiting.append(variables[j])
    return variables


def _variable(model: Model, position: int, basis: Basis | None) -> Variable:
    feature, conventions = model.features[position], model.conventions
    more: dict[str, Any] = {"weighed": basis is not None}
    averaged = bool(basis and model.gaps and not model.gaps.kept[position])
    if basis and (scope := model.scope):
        (low, high), short = scope.plausible[position], scope.unfollowed
        more["plausible"], more["two_valued"] = (finite(low), finite(high)), scope.two_valued[position]
        more["unfollowed"] = list(map(feature.shown, short.values[short.features == position]))
    levels = basis.levels if isinstance(basis, Dummies | LevelBands) else feature.levels
    if isinstance(basis, Dummies):
        levels = (basis.reference, *basis.levels)
    rule = None if feature.levels else conventions.inapplicable.get(feature.name)
    if rule and any(one.name == rule.column for one in model.features):
        more["inapplicable"] = rule
    if isinstance(basis, Spline):
        more |= {"transform": basis.transform, "knots": list(basis.knots)}
    imputed = basis.stand_in if basis and not averaged else None
    return variable_of(feature, conventions, levels, imputed=imputed, averaged=averaged, **more)


def variable_of(
    feature: Feature, conventions: Conventions, levels: Sequence[str] | None, **more: Any
) -> Variable:
    """With the spellings, the codes for missing and the second unit by which its cells are read."""
    if feature.levels and levels is not None:
        more |= {"levels": [*levels], "aliases": _aliases(feature, [*levels], conventions)}
    else:
        declared = [(code, code) for code in declared_numbers(conventions.missing, conventions.decimal)]
        more["missing_codes"] = declared + conventions.missing_codes.get(feature.name, [])
        more["conversion"] = conventions.conversions.get(feature.name)
    return Variable(name=feature.name, **{"imputed": None} | more)


def _aliases(feature: Feature, levels: list[str], conventions: Conventions) -> dict[str, str]:
    """Other spellings that a prediction's row may use: a labelled code, or a word for yes or no."""
    own = {level_key(level) for level in levels}
    others = [
        text for text in [*conventions.labels.get(feature.name, {}), *sorted(YES | NO)] if text not in own
    ]
    read = {text: entry(text, feature, conventions) for text in others}
    named = {text: str(feature.shown(position)) for text, position in read.items() if position >= 0}
    return {text: level for text, level in named.items() if level in levels}


def _factors(model: Model, pipeline: Pipeline) -> list[list[Factor]]:
    """Of each encoded column."""
    encoder, main = pipeline.encoder, []
    for c, term in enumerate(encoder.terms(model.features)[: encoder.main_width]):
        bend = int(encoder.term[c]) if term.nonlinear and encoder.term is not None else 0
        main.append([Factor(feature=model.features[encoder.source[c]].name, level=term.level, bend=bend)])
    return main + [main[a] + main[b] for a, b in encoder.factors]


def _curve(feature: Feature, basis: PiecewiseLinear, weights: Floats) -> Curve:
    values, missing = basis.values @ weights, float(basis.missing @ weights)
    return Curve(feature=feature.name, knots=basis.knots.tolist(), values=values.tolist(), missing=missing)


def _score_names(model: Model, link: Link, count: int) -> list[str | None]:
    outcome = model.question.outcome
    if model.classes:
        return list(model.classes)
    if count == 1 or not isinstance(outcome, TimeToEvent):
        return [None]
    # A code that no training row had has no score, and then it isn't known which are left.
    if count - 1 == len(outcome.competing):
        return [None, *(f"{outcome.event} = {label(code)}" for code in outcome.competing)]
    if isinstance(link, Subdistribution):
        return [None, "any competing event"]
    return [None, *(f"competing event {k}" for k in range(1, count))]


def _survival(link: SurvivalLink, strata: Variable | None) -> dict[str, Any]:
    if isinstance(link, Subdistribution):
        times = np.unique(np.concatenate([part.times for part in link.parts]))
        hazards = np.zeros((len(times), len(link.parts)))
        for k, part in enumerate(link.parts):
            hazards[np.searchsorted(times, part.times), k] = part.hazards[:, 0]
        baselines = [_baseline(None, link.parts[0], times, hazards)]
    else:
        assert isinstance(link, StratifiedIncidence | CumulativeIncidence)
        parts = link.parts if isinstance(link, StratifiedIncidence) else [link]
        levels = strata.levels if strata and strata.levels else [None]
        baselines = [
            _baseline(level, own, own.times, own.hazards) for level, own in zip(levels, parts, strict=True)
        ]
    return {
        "horizon": link.horizon,
        "end": link.end,
        "strata": strata and strata.name,
        "baselines": baselines,
    }


def _baseline(stratum: str | None, link: CumulativeIncidence, times: Floats, hazards: Floats) -> Baseline:
    total = float(hazards[times <= link.horizon, 0].sum())
    return Baseline(
        stratum=stratum,
        cumulative_hazard=total,
        survival=np.exp(-total),
        risk=link(np.zeros((1, link.hazards.shape[1]))).item(),
        times=times.tolist(),
        hazards=hazards.T.tolist(),
    )
