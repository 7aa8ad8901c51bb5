"""An equation as one SQL expression, in what SQLite and PostgreSQL have in common.

The columns are read in a subquery that has no table of its own, so no name of ours can hide one of theirs.
PostgreSQL fails where a float overflows or underflows, so every exponent is kept within bounds.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from plurisk.core.encoding.bases import transformed
from plurisk.core.errors import InputError, quoted
from plurisk.core.models.equations.form import (
    Band,
    Baseline,
    Curve,
    Factor,
    FeaturePoints,
    Score,
    Variable,
    WrittenEquation,
)
from plurisk.core.tables.table import match

_TRANSFORMS = {None: "{}", "log": "LN({})", "log1p": "LN(1 + {})", "sqrt": "SQRT({})"}
_LARGEST_SCORE = 100
_LARGEST_HAZARD = 200
# SQLite refuses an expression that is over 1,000 deep, as a plain sum of that many terms is.
_TERMS_IN_BRACKETS = 200


def as_sql(equation: WrittenEquation, class_: str | None = None) -> str:
    """It gives a prediction's `value`, or with `class_` that class's probability.

    It gives NULL where the service would average over a gap, or withhold the row.
    """
    tests = [test for variable in equation.variables for test in _unanswered(variable)]
    if equation.variables and not any(variable.averaged for variable in equation.variables):
        known = " ".join(f"WHEN NOT ({_is_missing(one)}) THEN 1" for one in equation.variables)
        tests.append(f"CASE {known} ELSE 0 END = 0")
    cases, value = "".join(f"  WHEN {test} THEN NULL\n" for test in tests), _value(equation, class_)
    return f"(CASE\n{cases}ELSE {value} END)" if tests else value


def _unanswered(variable: Variable) -> Iterator[str]:
    if variable.averaged or variable.unfollowed:
        yield _is_missing(variable)
    if variable.levels:
        answered = [level for level in variable.levels if level not in variable.unfollowed]
        yield f"NOT ({_is_missing(variable)}{f' OR {_among(variable, answered)}' if answered else ''})"
        return
    x, (low, high) = _measured(variable), variable.plausible
    if variable.two_valued:
        yield f"{x} NOT IN ({_number(low or 0)}, {_number(high or 0)})"
    elif low is not None and high is not None:
        # PostgreSQL takes no number as small as the least that has a logarithm.
        yield f"{x} NOT BETWEEN {_number(max(low, 1e-300) if low > 0 else low)} AND {_number(high)}"
    yield from (f"{x} = {_number(float(value))}" for value in variable.unfollowed)


def _is_missing(variable: Variable) -> str:
    if variable.levels is None:
        return f"{_measured(variable)} IS NULL"
    own = {one.casefold() for one in (*variable.levels, *variable.aliases)}
    blanks = ", ".join(_text(one) for one in ("", "NA", "NaN") if one.casefold() not in own)
    return f"COALESCE(TRIM(CAST({_column(variable)} AS TEXT)), '') IN ({blanks})"


def _value(equation: WrittenEquation, class_: str | None) -> str:
    variables = {variable.name: variable for variable in equation.variables}
    used = equation.predicting
    columns = [f"{_score(score, variables)} AS score_{k}" for k, score in enumerate(used, 1)]
    if equation.strata:
        columns.append(f"{_position(variables[equation.strata])} AS stratum")
    # The limit keeps the database from working the scores out again wherever they are used.
    source = "(SELECT\n  " + ",\n  ".join(columns) + "\nLIMIT 1) AS scores"
    if equation.link == "softmax":
        value = _of_classes([str(score.of) for score in used], class_)
    elif class_ is not None:
        raise InputError("class goes with a multiclass outcome, and this model has none.")
    elif equation.competing:
        return _competing(equation, source)
    elif equation.baselines:
        totals = [_number(baseline.cumulative_hazard) for baseline in equation.baselines]
        cases = " ".join(f"WHEN {k} THEN {total}" for k, total in enumerate(totals))
        total = f"CASE stratum {cases} END" if equation.strata else totals[0]
        value = "1 - " + _decayed(f"{total} * {_exp('score_1')}")
    else:
        value = f"1 / (1 + {_exp('-score_1')})" if equation.link == "logit" else "score_1"
    return f"(SELECT {value}\nFROM {source})"


def _score(score: Score, variables: dict[str, Variable]) -> str:
    parts = [
        f"CAST({float(score.intercept)!r} AS DOUBLE PRECISION)",
        *(
            " * ".join(
                [_number(term.coefficient), *(_factor(one, variables[one.feature]) for one in term.factors)]
            )
            for term in score.terms
        ),
        *(_curve(curve, variables[curve.feature]) for curve in score.curves),
    ]
    if score.points:
        total = "\n    + ".join(_points(own, variables[own.feature]) for own in score.points)
        parts.append(f"{_number(score.per_point)} * (\n    {total})")
    sums = [
        "\n  + ".join(parts[k : k + _TERMS_IN_BRACKETS]) for k in range(0, len(parts), _TERMS_IN_BRACKETS)
    ]
    return sums[0] if len(sums) == 1 else " + ".join(f"({own})" for own in sums)


def _factor(factor: Factor, variable: Variable) -> str:
    if factor.level is not None:
        # The level that stands in is also that of a missing value.
        if factor.level != variable.imputed:
            return f"CASE WHEN {_among(variable, [factor.level])} THEN 1 ELSE 0 END"
        others = [level for level in variable.levels or () if level != factor.level]
        return f"CASE WHEN {_among(variable, others)} THEN 0 ELSE 1 END"
    assert not isinstance(variable.imputed, str)
    known = _measured(variable)
    x = _TRANSFORMS[variable.transform].format(
        known if variable.imputed is None else f"COALESCE({known}, {_number(variable.imputed)})"
    )
    if not factor.bend:
        return x
    knots = transformed(variable.name, variable.transform, np.array(variable.knots))
    own, late, last = knots[factor.bend - 1], knots[-2], knots[-1]
    shares = {own: 1, late: (own - last) / (last - late), last: (late - own) / (last - late)}
    cubes = (
        f"CASE WHEN {x} <= {_number(knot)} THEN 0 "
        f"ELSE {_number(share / (last - knots[0]) ** 2)} * POWER({x} - {_number(knot)}, 3) END"
        for knot, share in shares.items()
    )
    return f"({' + '.join(cubes)})"


def _curve(curve: Curve, variable: Variable) -> str:
    x, points = _measured(variable), list(zip(curve.knots, curve.values, strict=True))
    stretches = [
        f"WHEN {x} < {_number(b)} THEN {_number(low)} "
        f"+ {_number((high - low) / (b - a))} * ({x} - {_number(a)})"
        for (a, low), (b, high) in pairwise(points)
    ]
    ends = f"WHEN {x} IS NULL THEN {_number(curve.missing)} WHEN {x} <= {_number(points[0][0])}"
    return f"CASE {ends} THEN {_number(points[0][1])} {' '.join(stretches)} ELSE {_number(points[-1][1])} END"


def _points(own: FeaturePoints, variable: Variable) -> str:
    def test(band: Band) -> str:
        if band.levels is not None:
            return _among(variable, band.levels)
        return f"{_measured(variable)} {'IS NOT NULL' if band.high is None else f'< {_number(band.high)}'}"

    *bands, missing = own.bands
    cases = " ".join(f"WHEN {test(band)} THEN {band.points}" for band in bands)
    return f"CASE {cases} ELSE {missing.points} END"


def _measured(variable: Variable) -> str:
    """The column as a float, or NULL. SQLite would take the empty cells of an imported file for 0."""
    x = f"CAST({_column(variable)} AS DOUBLE PRECISION)"
    tests = [f"CAST({_column(variable)} AS TEXT) IN ('', 'NA', 'NaN')"]
    tests += [f"{x} BETWEEN {_number(low)} AND {_number(high)}" for low, high in variable.missing_codes]
    return f"CASE WHEN {' OR '.join(tests)} THEN NULL ELSE {x} END"


def _among(variable: Variable, levels: Sequence[str]) -> str:
    """Whether the column holds one of these levels: in any case, by an alias, and a code also as a float."""
    every = set(variable.levels or ())
    spellings = [*levels, *(alias for alias, level in variable.aliases.items() if level in levels)]
    spellings += [f"{one}.0" for one in spellings if one.lstrip("-").isdigit() and f"{one}.0" not in every]
    fold = "LOWER({})" if len({level.casefold() for level in every}) == len(every) else "{}"
    column = fold.format(f"TRIM(CAST({_column(variable)} AS TEXT))")
    return f"{column} IN ({', '.join(fold.format(_text(one)) for one in spellings)})"


def _position(variable: Variable) -> str:
    levels = variable.levels or []
    cases = " ".join(f"WHEN {_among(variable, [level])} THEN {k}" for k, level in enumerate(levels))
    return f"CASE {cases} ELSE {levels.index(str(variable.imputed)) if variable.imputed else 0} END"


def _of_classes(classes: list[str], class_: str | None) -> str:
    scores = [f"score_{k}" for k in range(1, len(classes) + 1)]
    if class_ is None:
        highest = [" AND ".join(f"{own} >= {other}" for other in scores if other != own) for own in scores]
        cases = (f"WHEN {test} THEN {_text(name)}" for test, name in zip(highest, classes, strict=True))
        return f"CASE {' '.join(cases)} END"
    if len(found := match(class_, classes)) != 1:
        raise InputError(f"The model has no class '{class_}'. Its classes are {quoted(classes, 20)}.")
    own = scores[classes.index(found[0])]
    return f"1 / (1 + {' + '.join(_exp(f'{other} - {own}') for other in scores if other != own)})"


def _competing(equation: WrittenEquation, source: str) -> str:
    """A row of `steps` holds a stratum, each cause's jump at an event time, and its hazard before that."""
    count, horizon = len(equation.scores), equation.horizon or 0
    rows = [
        f"({stratum}, {', '.join(map(_number, step))})"
        for stratum, baseline in enumerate(equation.baselines)
        for step in _steps(baseline, horizon)
    ]
    ratios = [_exp(f"score_{k + 1}") for k in range(count)]
    jump, before = (
        " + ".join(f"column{first + k} * {ratio}" for k, ratio in enumerate(ratios))
        for first in (2, 2 + count)
    )
    added = f"{_decayed(before)}\n  * (1 - {_decayed(jump)})\n  * column2 * {ratios[0]} / ({jump})"
    own = "\nWHERE column1 = stratum" if equation.strata else ""
    steps = "(VALUES\n  " + ",\n  ".join(rows) + "\n) AS steps"
    return f"(SELECT SUM({added})\nFROM {source},\n{steps}{own})"


def _steps(baseline: Baseline, horizon: float) -> list[list[float]]:
    jumps = np.array(baseline.hazards).T[np.array(baseline.times) <= horizon]
    steps = np.hstack([jumps, jumps.cumsum(axis=0) - jumps])[jumps[:, 0] > 0]
    # Without any event, one step that adds nothing makes the sum 0 and not NULL.
    return steps.tolist() if len(steps) else [[0.0, *[1.0] * (steps.shape[1] - 1)]]


def _exp(x: str) -> str:
    most = _LARGEST_SCORE
    return f"EXP(CASE WHEN {x} > {most} THEN {most} WHEN {x} < -{most} THEN -{most} ELSE {x} END)"


def _decayed(hazard: str) -> str:
    return f"CASE WHEN {hazard} > {_LARGEST_HAZARD} THEN 0 ELSE EXP(-({hazard})) END"


def _number(value: float) -> str:
    """In brackets if negative, since two minus signs would start a comment."""
    text = repr(float(np.clip(value, -1e308, 1e308)))
    return f"({text})" if text.startswith("-") else text


def _column(variable: Variable) -> str:
    return _quoted(variable.name, '"')


def _text(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(
            "A name or a level holds the character NUL, which SQL can't. Remove it from the data."
        )
    return mark + text.replace(mark, mark * 2) + mark
