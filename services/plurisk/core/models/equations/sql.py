"""A model's equation as one SQL expression, which gives the served prediction, NULL or an error.

PostgreSQL fails where a float overflows or underflows, so every exponent is kept within bounds. Some
databases work out a branch that they don't take, so each is safe by itself.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plurisk.core.cohort.new_patients.population import as_feature
from plurisk.core.encoding.bases import transformed
from plurisk.core.errors import InputError, quoted
from plurisk.core.models.equations.cells import GAP, Column
from plurisk.core.models.equations.dialects import DIALECTS, Dialect, number, string
from plurisk.core.models.equations.export import equation_of, variable_of
from plurisk.core.models.equations.form import (
    Baseline,
    Curve,
    DialectName,
    Factor,
    FeaturePoints,
    Score,
    WrittenEquation,
)
from plurisk.core.models.model import Model
from plurisk.core.tables import spelling
from plurisk.core.tables.conditions import Condition, columns_in
from plurisk.core.tables.table import Conventions, label, match

_TRANSFORMS = {
    None: "{0}",
    "log": "LN(CASE WHEN {0} > 0 THEN {0} END)",
    "log1p": "LN(CASE WHEN {0} > -1 THEN 1 + {0} END)",
    "sqrt": "SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
}
_LARGEST_SCORE = 300
_LARGEST_HAZARD = 200
# SQLite refuses an expression that is over 1,000 deep, as a plain sum of that many terms is.
_TERMS_IN_BRACKETS = 200
# PostgreSQL reads no more of a name.
_NAME_BYTES = 63

Values = Mapping[str, str]
"""By feature, the SQL for its value."""


def as_sql(model: Model, class_: str | None = None, dialect: DialectName = "postgres") -> str:
    """It gives a prediction's `value`, or with `class_` that class's probability.

    It gives NULL where the service would average over a gap, or withhold the row.
    """
    equation, own = equation_of(model), DIALECTS[dialect]
    features = {feature.name: feature for feature in model.features}
    columns = {
        one.name: Column(one, features[one.name], model.conventions, own) for one in equation.variables
    }
    keys = {name: name.lower().encode()[:_NAME_BYTES] for name in columns}
    counts = Counter(keys.values())
    if alike := [name for name, key in keys.items() if counts[key] > 1]:
        raise InputError(f"A database may take {quoted(alike)} for one column. Rename them, and fit again.")
    sql = _Writer(equation, columns, own, class_position(model, class_)).whole()
    if tests := [
        " OR ".join(_may_hold(option, model.conventions, own) for option in one.options)
        for one in equation.population
    ]:
        sql = f"(CASE WHEN ({') AND ('.join(tests)})\nTHEN {sql} END)"
    sql, names = own.translated(sql), {**columns, **dict.fromkeys(columns_in(equation.population))}
    return sql if own.name else _with_names_checked(sql, list(names))


def _may_hold(condition: Condition, conventions: Conventions, dialect: Dialect) -> str:
    """As in the service, a gap excludes nobody."""
    feature, op = as_feature(condition, conventions), condition.op
    column = Column(variable_of(feature, conventions, feature.levels), feature, conventions, dialect)
    if feature.levels is None:
        bound = spelling.number(label(condition.values[0]), ".") or 0
        x = column.corrected(column.read(), [bound])
        return f"CASE WHEN NOT ({x} {op} {number(bound)}) THEN 0 ELSE 1 END = 1"
    place = f"COALESCE({column.read()}, {GAP - 1})"
    if op == "starts_with":
        return " OR ".join([f"{place} = {GAP}", *map(column.starts_with, map(label, condition.values))])
    tests = {"missing": "=", "present": "<>", "=": ">=", "in": ">=", "!=": "<=", "not_in": "<="}
    return f"{place} {tests[op]} {GAP}"


def class_position(model: Model, class_: str | None) -> int | None:
    if class_ is None:
        return None
    if not model.classes:
        raise InputError("class goes with a multiclass outcome, and this model has none.")
    if len(found := match(class_, model.classes)) != 1:
        raise InputError(f"The model has no class '{class_}'. Its classes are {quoted(model.classes, 20)}.")
    return model.classes.index(found[0])


def _with_names_checked(sql: str, names: list[str]) -> str:
    """SQLite takes an unknown name in double quotes for a string, but fails on one in backticks.

    PostgreSQL has no backticks, and its comments nest where SQLite's don't. A name that could end the comment
    is left out, and if it is unknown its string is no number or level.
    """
    safe = [f"`{name.replace('`', '``')}`" for name in names if not re.search(r"/\*|\*/", name)]
    tests = "".join(f"  WHEN {name} <> {name} THEN NULL\n" for name in safe)
    opening = "/* Only SQLite reads these lines, which make it fail on a column that is not there. /* */"
    return f"(CASE WHEN 1 = 0 THEN NULL\n{opening}\n{tests}-- */\nELSE {sql} END)" if safe else sql


@dataclass(frozen=True)
class _Writer:
    equation: WrittenEquation
    columns: dict[str, Column]
    dialect: Dialect
    class_: int | None

    def whole(self) -> str:
        cells = {name: column.read() for name, column in self.columns.items()}
        return self.dialect.let(self._unused("cell"), cells, self._corrected)

    def _unused(self, name: str) -> str:
        """Some databases would take a name of ours for the column that shares it."""
        while any(theirs.lower().startswith(name) for theirs in self.columns):
            name += "x"
        return name

    def _corrected(self, cells: Values) -> str:
        points = (own for score in self.equation.scores for own in score.points)
        cuts = {own.feature: [band.high for band in own.bands if band.high] for own in points}
        x = {name: column.corrected(cells[name], cuts.get(name, [])) for name, column in self.columns.items()}
        for name, column in self.columns.items():
            if rule := column.variable.inapplicable:
                applies = self.columns[rule.column].holds(x[rule.column], rule.level)
                x[name] = f"COALESCE({x[name]}, CASE WHEN {applies} THEN {number(rule.value)} END)"
        changed = {name: value for name, value in x.items() if value != cells[name]}
        return self.dialect.let("number", changed, lambda own: self._guarded({**cells, **own}))

    def _guarded(self, x: Values) -> str:
        tests = [test for name, column in self.columns.items() for test in column.faults(x[name])]
        used = {name: column for name, column in self.columns.items() if column.variable.weighed}
        if used and not any(column.variable.averaged for column in used.values()):
            known = " ".join(f"WHEN NOT ({column.is_gap(x[name])}) THEN 1" for name, column in used.items())
            tests.append(f"CASE {known} ELSE 0 END = 0")
        cases = "".join(f"  WHEN {test} THEN NULL\n" for test in tests)
        return f"(CASE\n{cases}ELSE {self._value(x)} END)" if tests else self._value(x)

    def _value(self, x: Values) -> str:
        equation = self.equation
        scores = dict(enumerate(self._score(score, x) for score in equation.predicting))
        stratum = "0"
        if equation.strata:
            column = self.columns[equation.strata]
            levels = enumerate(column.variable.levels or ())
            cases = (f"WHEN {column.among(x[equation.strata], [one])} THEN {k}" for k, one in levels)
            stratum = f"(CASE {' '.join(cases)} END)"
        if equation.competing:
            return self._competing(scores, stratum)
        return self.dialect.let("score", scores, lambda own: self._linked(list(own.values()), stratum))

    def _linked(self, scores: list[str], stratum: str) -> str:
        equation, score = self.equation, scores[0]
        if equation.link == "softmax":
            return self._of_classes(scores)
        if equation.baselines:
            totals = [number(baseline.cumulative_hazard) for baseline in equation.baselines]
            cases = " ".join(f"WHEN {k} THEN {total}" for k, total in enumerate(totals))
            total = f"(CASE {stratum} {cases} END)" if equation.strata else totals[0]
            return "1 - " + _decayed(f"{total} * {self._exp(score)}")
        if equation.link == "not_negative":
            return f"CASE WHEN {score} < 0 THEN 0 ELSE {score} END"
        if most := equation.most:
            return (
                f"CASE WHEN {score} > {number(np.log(most))} THEN {number(most)} ELSE {self._exp(score)} END"
            )
        value = f"1 / (1 + {self._exp(f'-{score}')})" if equation.link == "logit" else score
        if ends := equation.scores[0].within:
            return f"CASE WHEN {score} BETWEEN {number(ends[0])} AND {number(ends[1])} THEN {value} END"
        return value

    def _score(self, score: Score, x: Values) -> str:
        parts = [f"CAST({float(score.intercept)!r} AS DOUBLE PRECISION)"]
        levels: defaultdict[str, list[str]] = defaultdict(list)
        for term in score.terms:
            name, level = term.factors[0].feature, term.factors[0].level
            if len(term.factors) == 1 and level is not None:
                positions = self.columns[name].positions([level])
                levels[name] += [f"WHEN {k} THEN {number(term.coefficient)}" for k in positions]
            else:
                factors = (self._factor(one, x[one.feature]) for one in term.factors)
                parts.append(" * ".join([number(term.coefficient), *factors]))
        parts += [f"CASE {x[name]} {' '.join(cases)} ELSE 0 END" for name, cases in levels.items()]
        parts += [_curve(curve, x[curve.feature]) for curve in score.curves]
        if score.points:
            total = "\n    + ".join(self._points(own, x[own.feature]) for own in score.points)
            parts.append(f"{number(score.per_point)} * (\n    {total})")
        sums = [
            "\n  + ".join(parts[k : k + _TERMS_IN_BRACKETS]) for k in range(0, len(parts), _TERMS_IN_BRACKETS)
        ]
        return sums[0] if len(sums) == 1 else " + ".join(f"({own})" for own in sums)

    def _factor(self, factor: Factor, known: str) -> str:
        variable = (column := self.columns[factor.feature]).variable
        if factor.level is not None:
            return f"CASE WHEN {column.among(known, [factor.level])} THEN 1 ELSE 0 END"
        assert not isinstance(variable.imputed, str)
        x = _TRANSFORMS[variable.transform].format(
            known if variable.imputed is None else f"COALESCE({known}, {number(variable.imputed)})"
        )
        if not factor.bend:
            return x
        knots = transformed(variable.name, variable.transform, np.array(variable.knots))
        own, late, last = knots[factor.bend - 1], knots[-2], knots[-1]
        shares = {own: 1, late: (own - last) / (last - late), last: (late - own) / (last - late)}
        cubes = (
            f"CASE WHEN {x} <= {number(knot)} THEN 0 "
            f"ELSE {number(share / (last - knots[0]) ** 2)} * POWER({x} - {number(knot)}, 3) END"
            for knot, share in shares.items()
        )
        return f"({' + '.join(cubes)})"

    def _points(self, own: FeaturePoints, x: str) -> str:
        column, (*bands, missing) = self.columns[own.feature], own.bands
        cases = [f"WHEN {column.is_gap(x)} THEN {missing.points}"]
        for band in bands:
            below = f"{x} IS NOT NULL" if band.high is None else f"{x} < {number(band.high)}"
            test = below if band.levels is None else column.among(x, band.levels)
            cases.append(f"WHEN {test} THEN {band.points}")
        return f"CASE {' '.join(cases)} END"

    def _of_classes(self, scores: list[str]) -> str:
        others = [scores[:k] + scores[k + 1 :] for k in range(len(scores))]
        if (k := self.class_) is not None:
            return f"1 / (1 + {' + '.join(self._exp(f'{other} - {scores[k]}') for other in others[k])})"
        cases = (
            f"WHEN {' AND '.join(f'{own} >= {other}' for other in rest)} THEN {string(str(score.of))}"
            for own, rest, score in zip(scores, others, self.equation.scores, strict=True)
        )
        return f"CASE {' '.join(cases)} END"

    def _competing(self, scores: dict[int, str], stratum: str) -> str:
        """A step holds a stratum, each cause's jump at an event time, and its hazard before that."""
        rows = [
            ", ".join([str(k), *map(number, step)])
            for k, baseline in enumerate(self.equation.baselines)
            for step in _steps(baseline, self.equation.horizon or 0)
        ]
        places = range(1 + 2 * len(scores))
        if not self.dialect.subqueries:
            total, item = self._unused("total"), self._unused("step")
            own, *step = (f"CAST({item}[{k}] AS DOUBLE)" for k in places)
            added = self._added_risk([f"({score})" for score in scores.values()], step)
            steps = ", ".join(f"ARRAY({row})" for row in rows)
            fold = f"({total}, {item}) -> {total} + CASE WHEN {own} = {stratum} THEN {added} ELSE 0 END"
            return f"REDUCE(ARRAY({steps}), CAST(0 AS DOUBLE), {fold})"
        # SQLite can't name a list's columns, and these are its own names.
        own, *step = named = [f"column{k + 1}" for k in places]
        names, source = self.dialect.source("score", scores)
        steps = "(VALUES\n  (" + "),\n  (".join(rows) + ")\n) AS steps"
        steps += f"({', '.join(named)})" if self.dialect.name else ""
        added = self._added_risk(list(names.values()), step)
        return f"(SELECT SUM({added})\nFROM {source},\n{steps}\nWHERE {own} = {stratum})"

    def _added_risk(self, scores: list[str], step: list[str]) -> str:
        ratios = list(map(self._exp, scores))
        jump, before = (
            " + ".join(f"{hazard} * {ratio}" for hazard, ratio in zip(hazards, ratios, strict=True))
            for hazards in (step[: len(scores)], step[len(scores) :])
        )
        return f"{_decayed(before)}\n  * (1 - {_decayed(jump)})\n  * ({step[0]} * {ratios[0]} / ({jump}))"

    def _exp(self, x: str) -> str:
        return f"EXP({self.dialect.bounded.format(x=x, most=_LARGEST_SCORE)})"


def _curve(curve: Curve, x: str) -> str:
    points = list(zip(curve.knots, curve.values, strict=True))
    stretches = [
        f"WHEN {x} < {number(b)} THEN {number(low)} + {number((high - low) / (b - a))} * ({x} - {number(a)})"
        for (a, low), (b, high) in pairwise(points)
    ]
    ends = f"WHEN {x} IS NULL THEN {number(curve.missing)} WHEN {x} <= {number(points[0][0])}"
    return f"CASE {ends} THEN {number(points[0][1])} {' '.join(stretches)} ELSE {number(points[-1][1])} END"


def _steps(baseline: Baseline, horizon: float) -> list[list[float]]:
    jumps = np.array(baseline.hazards).T[np.array(baseline.times) <= horizon]
    steps = np.hstack([jumps, jumps.cumsum(axis=0) - jumps])[jumps[:, 0] > 0]
    # Without any event, one step that adds nothing makes the sum 0 and not NULL.
    return steps.tolist() if len(steps) else [[0.0, *[1.0] * (steps.shape[1] - 1)]]


def _decayed(hazard: str) -> str:
    return f"CASE WHEN {hazard} > {_LARGEST_HAZARD} THEN 0 ELSE EXP(-({hazard})) END"
