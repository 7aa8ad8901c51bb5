"""A regression's odds ratios, hazard ratios or coefficients, as a forest plot."""

import math
from collections.abc import Sequence

from plurisk.core.families.inference import Coefficient
from plurisk.core.values import Estimate
from plurisk.core.wording import interval, joined, named, number, p_value, shortened
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.charts.theme import Legend
from plurisk.reports.layout import MOST_ROWS, Column, Figure, Finding, Table, View
from plurisk.reports.wording import part_shown
from plurisk.schemas.models import FittedModel

_REACH = 100


def _measure(model: FittedModel) -> str:
    return (
        "Coefficient"
        if model.outcome.type == "continuous"
        else "Hazard ratio"
        if model.family == "cox"
        else "Odds ratio"
    )


def _effect(model: FittedModel, term: Coefficient) -> Estimate:
    return term.estimate if model.outcome.type == "continuous" or term.ratio is None else term.ratio


def _label(model: FittedModel, term: Coefficient) -> str:
    label = term.feature
    if term.level is not None:
        reference = model.levels.get(term.feature, [])[:1]
        label += f": {' vs '.join([term.level, *reference])}"
    return label if term.class_ is None else f"{label} → {term.class_}"


def _text(model: FittedModel, term: Coefficient) -> str:
    """A ratio for one small unit lies near 1, and needs more decimals to differ from it."""
    effect = _effect(model, term)
    ends = [end for end in (effect.value, effect.low, effect.high) if end is not None]
    if model.outcome.type == "continuous" or not all(0.05 <= end < _REACH for end in ends):
        return interval(effect, number)
    away = max((abs(end - 1) for end in ends), default=0) or 1
    decimals = min(max(2, 1 - math.floor(math.log10(away))), 8)
    return interval(effect, lambda value: f"{value:.{decimals}f}")


def _clearest(terms: Sequence[Coefficient]) -> list[int]:
    """Positions, by the size of the test statistic. Without one, the terms that a lasso kept come first."""

    def clarity(i: int) -> tuple[float, bool]:
        value, error = terms[i].estimate.value or 0, terms[i].std_error
        return abs(value) / error if error else 0, value != 0

    return sorted(range(len(terms)), key=clarity, reverse=True)


def ratios_figure(model: FittedModel, name: str = "") -> Figure | None:
    """`name` says whose they are, on a page with several models."""
    terms = model.coefficients
    if not terms:
        return None
    measure, shown = _measure(model), [terms[i] for i in sorted(_clearest(terms)[:MOST_ROWS])]
    effects = [_effect(model, term) for term in shown]
    rows = [
        Row(_label(model, term), [(measure, effect)], _text(model, term))
        for term, effect in zip(shown, effects, strict=True)
    ]
    tested = any(term.std_error for term in terms)
    caption = (
        "For one more unit of a number, or for a level against the first, with the other features held fixed."
    )
    ruler = Ruler(measure, 0, show=number)
    if model.outcome.type != "continuous":
        ends = [1.0, *(end for e in effects for end in (e.value, e.low, e.high) if end is not None)]
        low, high = max(min(ends), 1 / _REACH), min(max(ends), _REACH)
        margin = max(high / low, 1.02) ** 0.05
        ruler = Ruler(f"{measure} (log scale)", 1, log_domain=(low / margin, high * margin))
        caption += f" Above 1, the {'event' if model.reference_class is None else 'class'} is likelier."
        caption += " The axis stops at 0.01 and 100." if (low, high) != (min(ends), max(ends)) else ""
    if model.reference_class is not None:
        caption += f" Each class is set against {named(model.reference_class)}."
    caption += (
        " Whiskers are 95% confidence intervals." if tested else " Penalised estimates have no intervals."
    )
    caption += part_shown(len(shown), len(terms), "terms", "clearest" if tested else "first")
    table = Table(
        measure,
        [*map(Column, ("Feature", "Level", "Class")), Column(measure, number), Column("p", p_value)],
        [(t.feature, t.level, t.class_, _effect(model, t), t.p_value) for t in terms],
    )
    title = f"{measure}s" + (f": {name}" if name else "")
    return Figure(title, caption, [View(estimates_chart(rows, Legend([measure]), ruler), table)])


def ratios_finding(model: FittedModel, name: str) -> Finding | None:
    terms = model.coefficients or []
    if not any(term.p_value is not None for term in terms):
        return None
    clear = [terms[i] for i in _clearest(terms) if (p := terms[i].p_value) is not None and p < 0.05]
    topic, neutral = f"{_measure(model)}s", 0 if model.outcome.type == "continuous" else 1
    count = f"In {name}, {len(clear):,} of {len(terms):,} intervals exclude {neutral}"
    listed = [f"“{shortened(_label(model, t), 60)}” at {_text(model, t)}" for t in clear[:3]]
    return Finding(
        topic, f"{count}{', most clearly ' if len(clear) > 3 else ': ' if clear else ''}{joined(listed)}."
    )
