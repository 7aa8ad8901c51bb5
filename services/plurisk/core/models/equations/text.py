"""An equation as it would be printed in a paper's appendix."""

import textwrap
from collections.abc import Iterator

import numpy as np

from plurisk.core.encoding.bases import Spline
from plurisk.core.models.equations.form import Curve, FeaturePoints, Score, Variable, WrittenEquation
from plurisk.core.tables.table import label
from plurisk.core.wording import shortened

_DIGITS = 10
_LONGEST_NAME = 200

SPLINE_LINES = (
    "A spline of x with knots k1 to kn has the terms x, x', x'' and so on. The j-th after x is",
    "  [P(x - kj) - P(x - km) * (kn - kj) / (kn - km) + P(x - kn) * (km - kj) / (kn - km)] / (kn - k1)^2,",
    "where km is the last knot but one, and P(u) is u^3 if u > 0 and otherwise 0.",
)
AVERAGED = (
    "The equation gives no number where one of these is missing. The service then averages over what it "
    "could be, given the patient's other values:"
)
_COMPETING = (
    "risk = the sum over event times t up to the horizon of\n"
    "  exp(-sum_k Hk(t-) * exp(score k)) * (1 - exp(-d)) * h1(t) * exp(score 1) / d,\n"
    "where d = sum_k hk(t) * exp(score k), hk(t) is the jump in cause k's baseline hazard at t, and Hk(t-)\n"
    "is the sum of its earlier jumps. The equation's JSON lists the jumps. The coefficients are those of\n"
    "cause-specific hazards."
)


def as_text(equation: WrittenEquation, title: str) -> str:
    """`title` says what is predicted, such as `risk of death within 5 years`."""
    scores, drawn = equation.predicting, {one.name for one in equation.variables if one.averaged}
    parts = [[f"The {_line(title)}"], list(link_lines(equation))]
    for k, score in enumerate(scores, 1):
        name = "score" if len(scores) == 1 else f"score {k}" + (f" ({_line(score.of)})" if score.of else "")
        parts.append(list(_score_lines(name, score)))
        parts += [list(_curve_lines(curve, curve.feature in drawn)) for curve in score.curves]
        parts += [list(_points_lines(own)) for own in score.points]
    if any(variable.levels for variable in equation.variables):
        parts.append(["A term such as [sex = F] is 1 if that is so, and otherwise 0."])
    if splines := [variable for variable in equation.variables if variable.knots]:
        parts.append([*SPLINE_LINES, *map(_knots_line, splines)])
    if rules := [f"  {_line(one.name)}: {rule}" for one in equation.variables for rule in corrections(one)]:
        parts.append(["Before anything else, in this order:", *rules])
    if imputed := [variable for variable in equation.variables if variable.imputed is not None]:
        heading = "A missing value is taken to be:"
        parts.append([heading, *(f"  {_line(one.name)}: {_value(one.imputed)}" for one in imputed)])
    if averaged := [f"  {_line(one.name)}" for one in equation.variables if one.averaged]:
        parts.append([*textwrap.wrap(AVERAGED, 110), *averaged])
    if limits := [
        f"  {_line(one.name)}: {' '.join(own.split())}" for one in equation.variables if (own := taken(one))
    ]:
        parts.append(
            ["There is no prediction for a row in which nothing is known, nor for values but these:", *limits]
        )
    return "\n\n".join("\n".join(lines) for lines in parts) + "\n"


def link_lines(equation: WrittenEquation) -> Iterator[str]:
    """How the scores become the prediction."""
    if equation.competing:
        yield _COMPETING
    elif equation.baselines:
        yield "risk = 1 - S0 ^ exp(score)"
        if equation.link == "subdistribution":
            yield "The coefficients are those of the subdistribution hazard."
    else:
        yield {
            "identity": "value = score",
            "not_negative": "value = score, or 0 if that is negative",
            "log": f"value = exp(score), but at most {digits(equation.most or 0)}",
            "logit": "risk = 1 / (1 + exp(-score))",
            "softmax": "probability of class k = exp(score k) / (the sum of exp(score) over all classes)",
        }[equation.link]
    for condition in equation.population:
        yield f"It is only for patients whose {' '.join(condition.words.split())}."
    if ends := equation.scores[0].within:
        yield f"That holds for a score from {digits(round(ends[0], 1))} to {digits(round(ends[1], 1))}."
    for baseline in equation.baselines:
        where = f" where {_line(equation.strata)} = {_line(str(baseline.stratum))}" if equation.strata else ""
        if equation.competing:
            yield f"With all scores at 0, the risk{where} is {digits(baseline.risk)}."
        else:
            yield f"S0 = {digits(baseline.survival)}{where}"


def _score_lines(name: str, score: Score) -> Iterator[str]:
    yield f"{name} = {digits(score.intercept)}"
    for term in score.terms:
        text = _line(term.name)
        text = f"[{text}]" if any(factor.level is not None for factor in term.factors) else text
        yield f"  {'-' if term.coefficient < 0 else '+'} {digits(abs(term.coefficient))} * {text}"
    yield from (f"  + f({_line(curve.feature)})" for curve in score.curves)
    if score.points:
        yield f"  + {digits(score.per_point)} * the total of the points"


def _points_lines(own: FeaturePoints) -> Iterator[str]:
    yield f"Points for {_line(own.feature)}:"
    for words, band in zip(own.labels(digits), own.bands, strict=True):
        yield f"  {' '.join(words.split())}: {band.points}"


def _curve_lines(curve: Curve, averaged: bool) -> Iterator[str]:
    yield f"f({_line(curve.feature)}) runs straight between these points, and is level beyond them:"
    yield from (f"  {digits(x)}: {digits(y)}" for x, y in zip(curve.knots, curve.values, strict=True))
    if not averaged:
        yield f"  missing: {digits(curve.missing)}"


def corrections(variable: Variable) -> Iterator[str]:
    """What is done to a number before it is used."""
    for ends in variable.missing_codes:
        yield f"{' to '.join(dict.fromkeys(map(digits, ends)))} means missing"
    if other := variable.conversion:
        moved = f"(x + {digits(other.offset)})" if other.offset else "x"
        yield f"from {digits(other.low)} to {digits(other.high)}, x becomes {moved} * {digits(other.factor)}"
    if rule := variable.inapplicable:
        where = f"{_line(rule.column)} = {_line(label(rule.level))}"
        yield f"a missing value is {digits(rule.value)} where {where}"


def taken(variable: Variable) -> str:
    """The values that have a prediction."""
    if variable.levels and variable.weighed:
        return ", ".join(level for level in variable.levels if level not in variable.unfollowed)
    low, high = (None if end is None else digits(round(end, 300)) for end in variable.plausible)
    but = "".join(f", not {_value(value)}" for value in variable.unfollowed)
    return "" if low is None or high is None else f"{low} {'or' if variable.two_valued else 'to'} {high}{but}"


def _knots_line(variable: Variable) -> str:
    (term,) = Spline(variable.name, 0, variable.transform).terms(variable.name)
    knots = (
        f"{variable.transform}({digits(k)})" if variable.transform else digits(k) for k in variable.knots
    )
    return f"  The knots of {_line(term.name)}: {', '.join(knots)}"


def digits(value: float) -> str:
    """Enough to give the served risks, in a form that a spreadsheet or a program reads."""
    return np.format_float_positional(value + 0.0, _DIGITS, fractional=False, trim="-")


def _value(value: float | str | None) -> str:
    return digits(value) if isinstance(value, float) else _line(str(value))


def _line(text: str) -> str:
    return shortened(text, _LONGEST_NAME)
