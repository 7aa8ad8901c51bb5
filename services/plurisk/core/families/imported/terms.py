"""From an equation's variables and terms to an encoder and its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.encoding.bases import Basis, Dummies, Number, PiecewiseLinear, Spline, transformed
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.gaps import Groups
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Feature
from plurisk.core.models.equations.card import points_bases
from plurisk.core.models.equations.form import Factor, Score, Variable
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.tables.table import Conventions, Table, label
from plurisk.core.values import Bools, Floats, Notice

MOST_KNOTS = 50
_MOST_LEVELS = 1000
_MOST_TERMS = 50_000


@dataclass(frozen=True)
class WeightedSums:
    """The equation has a rule of its own for a gap in the features that are `ruled`."""

    features: tuple[Feature, ...]
    conventions: Conventions
    encoder: Encoder
    predictor: Linear
    ruled: Bools
    unfollowed: Groups
    warnings: list[Notice]


def weighted_sums(
    variables: Sequence[Variable], scores: Sequence[Score], strata: str | None, table: Table, rows: Bools
) -> WeightedSums:
    """One score for each of `scores`, and with `strata` a last one that is the stratum's number.

    Where the equation has no rule for a gap, its basis gets the usual value among the table's `rows`.
    """
    position = {one.name: j for j, one in enumerate(variables)}
    if not variables or len(position) < len(variables):
        raise InputError("An equation needs variables, each named once.", "/variables")
    if sum(len(one.levels or one.knots) for one in variables) > _MOST_TERMS:
        raise InputError(f"An equation may have {_MOST_TERMS:,} terms.", "/variables")
    features = tuple(_feature(one, table) for one in variables)
    codes = {
        f.name: one.missing_codes for f, one in zip(features, variables, strict=True) if one.missing_codes
    }
    own = table.conventions.missing_codes
    codes = {name: own.get(name, []) + ranges for name, ranges in codes.items()}
    labels = table.conventions.labels | {
        f.name: table.conventions.labels.get(f.name, {}) | one.aliases
        for f, one in zip(features, variables, strict=True)
        if one.aliases
    }
    conventions = _with_rules(table.conventions, variables, features)
    conventions = conventions.model_copy(update={"missing_codes": own | codes, "labels": labels})
    matrix = read_dataset(table, features, conventions).matrix[rows]
    curves = _curves(scores, variables) | points_bases(scores, variables)
    bases = [
        curves.get(one.name) or _basis(one, features[j], matrix[:, j]) for j, one in enumerate(variables)
    ]
    encoder = Encoder.of(features, dict(enumerate(bases)))
    starts = np.cumsum([0, *(basis.width for basis in bases)]).tolist()

    def column(factor: Factor) -> int:
        j = position.get(factor.feature, -1)
        basis = bases[j] if j >= 0 else None
        if isinstance(basis, Dummies) and factor.level in basis.levels and not factor.bend:
            return starts[j] + basis.levels.index(factor.level)
        if isinstance(basis, Number | Spline) and factor.level is None and 0 <= factor.bend < basis.width:
            return starts[j] + factor.bend
        raise InputError(f"A term of '{factor.feature}' is none that its variable has.", "/scores")

    def columns(factors: Sequence[Factor], coefficient: float) -> list[tuple[tuple[int, ...], float]]:
        """The reference level has no column: its indicator is 1 less all the others'."""
        if not factors:
            return [((), coefficient)]
        first, rest = factors[0], columns(factors[1:], coefficient)
        j = position.get(first.feature, -1)
        if j >= 0 and isinstance(basis := bases[j], Dummies) and first.level == basis.reference:
            if len(rest) * basis.width > _MOST_TERMS:
                raise InputError(f"An equation may have {_MOST_TERMS:,} terms.", "/coefficients")
            return rest + [((c, *cs), -value) for c in range(starts[j], starts[j + 1]) for cs, value in rest]
        return [((column(first), *cs), value) for cs, value in rest]

    count = len(scores) + (strata is not None)
    sums: dict[tuple[int, ...], Floats] = {(): np.zeros(count)}
    for k, score in enumerate(scores):
        sums[()][k] = score.intercept
        for term in score.terms:
            if len({factor.feature for factor in term.factors}) != len(term.factors) or len(term.factors) > 2:
                raise InputError(
                    f"The term '{term.name}' is no product of two different columns. Add a column that "
                    "holds it.",
                    "/coefficients",
                )
            for key, value in columns(term.factors, term.coefficient):
                sums.setdefault(tuple(sorted(key)), np.zeros(count))[k] += value
            if len(sums) > _MOST_TERMS:
                raise InputError(f"An equation may have {_MOST_TERMS:,} terms.", "/coefficients")
        for name in curves:
            sums.setdefault((starts[position[name]] + k,), np.zeros(count))[k] = 1
    if strata is not None:
        if strata not in position or not isinstance(bases[position[strata]], Dummies):
            raise InputError("strata must name a variable with levels.", "/strata")
        for number, c in enumerate(range(*starts[position[strata] :][:2]), 1):
            sums.setdefault((c,), np.zeros(count))[-1] = number
    products = [key for key in sums if len(key) == 2]
    weights = np.array([sums.get(key, np.zeros(count)) for key in [*zip(range(starts[-1])), *products]])
    if products:
        encoder = encoder.with_products(np.array(products), np.full((1, len(features)), np.nan))
        encoder = replace(encoder, center=np.zeros(len(weights)), scale=np.ones(len(weights)))
    ruled = np.array(
        [not one.averaged and (one.imputed is not None or one.name in curves) for one in variables]
    )
    guessed = [
        features[j].name
        for j in np.flatnonzero(~ruled & np.isnan(matrix).any(axis=0)).tolist()
        if variables[j].weighed
    ]
    message = (
        f"The equation has no rule for a gap in {quoted(guessed)}, so a prediction is averaged over what the "
        "value could be in this cohort. If the model has a rule of its own, give it in model.imputed."
    )
    warnings = [Notice(code="own_imputation", message=message, columns=guessed)] if guessed else []
    predictor, short = Linear(weights, sums[()]), _unfollowed(variables, features)
    return WeightedSums(features, conventions, encoder, predictor, ruled, short, warnings)


def _with_rules(own: Conventions, variables: Sequence[Variable], features: Sequence[Feature]) -> Conventions:
    """The equation's second units and its gaps that mean a number, unless the question has its own."""
    named = {one.name: feature.name for one, feature in zip(variables, features, strict=True)}
    conversions, rules = {}, {}
    for one in variables:
        if (rule := one.inapplicable) and rule.column not in named:
            raise InputError(
                f"The gaps of '{one.name}' hang on '{rule.column}', which is no variable.", "/variables"
            )
        if one.levels is not None and (rule or one.conversion):
            raise InputError(f"'{one.name}' has levels, so it can't be corrected as a number.", "/variables")
        if rule:
            rules[named[one.name]] = rule.model_copy(update={"column": named[rule.column]})
        if one.conversion:
            conversions[named[one.name]] = one.conversion
    both = {"conversions": conversions | own.conversions, "inapplicable": rules | own.inapplicable}
    return own.model_copy(update=both)


def _unfollowed(variables: Sequence[Variable], features: Sequence[Feature]) -> Groups:
    given = [(j, value) for j, one in enumerate(variables) for value in one.unfollowed[:_MOST_LEVELS]]
    for j, value in given:
        if (value not in levels) if (levels := features[j].levels) else isinstance(value, str):
            raise InputError(f"'{features[j].name}' can't hold what it has as unfollowed.", "/variables")
    values = [levels.index(value) if (levels := features[j].levels) else value for j, value in given]
    return Groups(np.array([j for j, _ in given], dtype=np.int64), np.array(values, dtype=np.float64))


def _feature(variable: Variable, table: Table) -> Feature:
    name, levels = table.find(variable.name, "/variables").name, variable.levels
    if levels is not None and not 2 <= len(set(levels)) == len(levels) <= _MOST_LEVELS:
        raise InputError(
            f"'{name}' needs 2 to {_MOST_LEVELS:,} different levels. If this cohort lacks the reference, "
            "name it in model.reference.",
            "/reference",
        )
    if levels is not None and (variable.transform or variable.knots):
        raise InputError(f"'{name}' has levels, so it can have neither a transform nor knots.", "/variables")
    return Feature(name, None if levels is None else tuple(levels))


def _basis(variable: Variable, feature: Feature, values: Floats) -> Basis:
    name, fill = feature.name, variable.imputed
    if fill is None and np.isnan(values).all():
        raise InputError(f"'{name}' is empty. Say what stands in for it, in model.imputed.", "/imputed")
    if fill is None:
        fill = Dummies.of(feature, values).fill if feature.levels else float(np.nanmedian(values))
    if feature.levels is not None:
        if label(fill) not in feature.levels:
            raise InputError(f"What stands in for '{name}' must be one of its levels.", "/imputed")
        return Dummies(feature.levels[0], feature.levels[1:], label(fill))
    if isinstance(fill, str):
        raise InputError(f"What stands in for '{name}' must be a number.", "/imputed")
    knots = np.array(variable.knots)
    if len(knots) and not (3 <= len(knots) <= MOST_KNOTS and (np.diff(knots) > 0).all()):
        raise InputError(f"The spline of '{name}' needs 3 to {MOST_KNOTS} rising knots.", "/splines")
    transformed(name, variable.transform, np.concatenate([values, knots, [fill]]), "/transforms")
    plain = variable.transform is None and not len(knots)
    return Number(fill) if plain else Spline(name, fill, variable.transform, tuple(variable.knots))


def _curves(scores: Sequence[Score], variables: Sequence[Variable]) -> dict[str, Basis]:
    """A curved feature's basis has one term for each score."""
    numbers, bases = {one.name: one for one in variables if one.levels is None}, {}
    names = [curve.feature for curve in scores[0].curves]
    if len(set(names)) < len(names) or any([c.feature for c in one.curves] != names for one in scores):
        raise InputError("Every score must have one curve for each of the same features.", "/scores")
    for each in zip(*(score.curves for score in scores), strict=True):
        name, knots = each[0].feature, each[0].knots
        alike = all(one.knots == knots and len(one.values) == len(knots) for one in each)
        if name not in numbers or not knots or not alike or not (np.diff(knots) > 0).all():
            raise InputError(
                f"The curves of '{name}' need a numeric variable, the same rising knots, and a value at "
                "each.",
                "/scores",
            )
        fill = numbers[name].imputed
        values, missing = np.array([one.values for one in each]).T, np.array([one.missing for one in each])
        bases[name] = PiecewiseLinear(
            np.array(knots), values, missing, None if isinstance(fill, str) else fill
        )
    return dict(bases)
