"""A regression's odds ratios, hazard ratios or coefficients, as a forest plot and as a table."""

from collections.abc import Sequence

from plurisk.core.families.inference import Coefficient, Contrast
from plurisk.core.wording import named, number, p_value, sentence
from plurisk.findings.assembly import estimates_of
from plurisk.findings.ratios import Term
from plurisk.findings.topics import likely_codes
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.charts.theme import Legend
from plurisk.reports.layout import (
    EVERY_ROW,
    MOST_ROWS,
    Column,
    Entry,
    Figure,
    Table,
    View,
    Worded,
    part_shown,
)
from plurisk.schemas.models import FittedModel

_REACH = 100
_OF_RATES = ("hazard ratio", "cause-specific hazard ratio")


def _clearest(terms: Sequence[Term]) -> list[int]:
    """Positions, by the size of the test statistic. Without one, the terms that a lasso kept come first."""

    def clarity(i: int) -> tuple[float, bool]:
        value, error = terms[i].estimate.value or 0, terms[i].std_error
        return abs(value) / error if error else 0, value != 0

    return sorted(range(len(terms)), key=clarity, reverse=True)


def ratios_figure(model: FittedModel, name: str = "") -> Figure | None:
    """`name` says whose they are, on a page with several models."""
    estimates = estimates_of(model)
    terms = estimates.terms
    if not terms:
        return None
    measure, shown = sentence(estimates.measure), [terms[i] for i in sorted(_clearest(terms)[:MOST_ROWS])]
    effects = [estimates.effect(term) for term in shown]
    rows = [
        Row(estimates.label(term), [(measure, effect)], estimates.text(term))
        for term, effect in zip(shown, effects, strict=True)
    ]
    tested = any(term.std_error for term in terms)
    caption = (
        "For one more unit of a number, or for a level against its reference, with the other features held "
        "fixed."
    )
    if any(isinstance(term, Contrast) for term in shown):
        caption += " A curved or interacting number is shown between two stated values."
    ruler = Ruler(measure, 0, show=number)
    if model.outcome.type != "continuous":
        ends = [1.0, *(end for e in effects for end in (e.value, e.low, e.high) if end is not None)]
        low, high = max(min(ends), 1 / _REACH), min(max(ends), _REACH)
        margin = max(high / low, 1.02) ** 0.05
        ruler = Ruler(f"{measure} (log scale)", 1, log_domain=(low / margin, high * margin))
        likelier = "comes at a higher rate" if estimates.measure in _OF_RATES else "is likelier"
        caption += f" Above 1, the {'event' if model.reference_class is None else 'class'} {likelier}."
        caption += " The axis stops at 0.01 and 100." if (low, high) != (min(ends), max(ends)) else ""
    if model.reference_class is not None:
        caption += f" Each class is set against {named(model.reference_class)}."
    caption += (
        " Whiskers are 95% confidence intervals." if tested else " Penalised estimates have no intervals."
    )
    if codes := sorted(likely_codes(model.warnings) & {term.feature for term in shown}):
        caption += f" One more unit of a code means nothing, so ignore {named(*codes)}."
    caption += part_shown(len(shown), len(terms), "terms", "clearest" if tested else "first")
    table = Table(
        measure,
        [*map(Column, ("Feature", "Level", "Class")), Column(measure, number), Column("p", p_value)],
        [
            (
                getattr(t, "term", None) or t.feature,
                estimates.versus(t) or None,
                t.class_,
                estimates.effect(t),
                t.p_value,
            )
            for t in terms
        ],
    )
    title = f"{measure}s" + (f": {name}" if name else "")
    return Figure(title, caption, [View(estimates_chart(rows, Legend([measure]), ruler), table)])


def coefficients_table(model: FittedModel, name: str = "") -> Table | None:
    """Every coefficient, as a paper would print them. Columns that would be empty are left out."""
    estimates, terms = estimates_of(model), model.coefficients or []
    if not terms:
        return None

    def worded(term: Coefficient) -> Entry:
        shown = term.ratio or not estimates.is_ratio
        return Worded(**dict(estimates.effect(term)), text=estimates.text(term)) if shown else None

    def label(term: Coefficient) -> str:
        own = term.level is None and term.term not in (None, term.feature)
        return str(term.term) if own else estimates.phrases.heading(term.feature)

    every: list[tuple[Column, list[Entry]]] = [
        (Column("Term"), list(map(label, terms))),
        (Column("Level"), [term.level for term in terms]),
        (Column("Reference"), [term.reference for term in terms]),
        (Column("Class"), [term.class_ for term in terms]),
        (Column(sentence(estimates.measure), number), list(map(worded, terms))),
        (Column("Coefficient", number), [t.estimate.value if estimates.is_ratio else None for t in terms]),
        (Column("Standard error", number), [term.std_error for term in terms]),
        (Column("p", p_value), [term.p_value for term in terms]),
    ]
    kept = [(column, own) for column, own in every if any(entry is not None for entry in own)]
    caption = "For one more unit, or for a level against its reference, with the other features held fixed."
    caption += (
        " Brackets hold 95% intervals. Neither they nor the p-values allow for the number of terms."
        if any(term.std_error for term in terms)
        else " Penalised estimates have no intervals."
    )
    if len(estimates.terms) != len(terms) or any(isinstance(term, Contrast) for term in estimates.terms):
        caption += " A term of a spline or an interaction means little alone: read its contrasts."
    if codes := sorted(likely_codes(model.warnings)):
        caption += f" One more unit of a code means nothing, so ignore {named(*codes)}."
    rows = list(zip(*(own for _, own in kept), strict=True))
    title = "Table of coefficients" + f": {name}" * bool(name)
    return Table(title, [column for column, _ in kept], rows, caption, EVERY_ROW)
