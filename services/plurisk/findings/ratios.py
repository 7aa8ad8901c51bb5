"""What a regression's odds ratios, hazard ratios or coefficients show."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from plurisk.core.cohort.titles import Phrases
from plurisk.core.families.inference import Coefficient, Contrast, Inference
from plurisk.core.metrics.significance import beyond_chance, z_score
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import by_count, counted, interval, joined, listed, named, number, plain

Term = Coefficient | Contrast
_MOST_NAMED = 4


@dataclass(frozen=True)
class Estimates:
    """A regression's terms, as a reader is shown them."""

    inference: Inference
    phrases: Phrases

    @property
    def is_ratio(self) -> bool:
        return self.phrases.outcome.type != "continuous" or bool(self.inference.ratio_name)

    @property
    def measure(self) -> str:
        return self.inference.ratio_name or "coefficient"

    @property
    def terms(self) -> list[Term]:
        """A coefficient of a spline, or beside an interaction, means little alone. Contrasts replace it."""
        contrasts = [
            c for c in self.inference.contrasts or [] if c.at or c.feature in (self.inference.knots or {})
        ]
        replaced = {contrast.feature for contrast in contrasts}
        kept = [term for term in self.inference.coefficients or [] if term.feature not in replaced]
        return [*(term for term in kept if term.ratio or not self.is_ratio), *contrasts]

    def effect(self, term: Term) -> Estimate:
        return term.ratio if self.is_ratio and term.ratio else term.estimate

    def versus(self, term: Term) -> str:
        """`Present vs Absent`, `55 vs 31 at smoke = 0`, or nothing for one unit of a number."""
        if isinstance(term, Contrast):
            held = joined([f"{name} = {_shown(value)}" for name, value in term.at.items()])
            return f"{_shown(term.to)} vs {_shown(term.from_)}" + f" at {held}" * bool(held)
        return " vs ".join(filter(None, [term.level, term.reference]))

    def label(self, term: Term) -> str:
        """For a chart or a table."""
        versus = self.versus(term)
        own = term.term if isinstance(term, Coefficient) and not versus else None
        label = own if own and own != term.feature else self.phrases.heading(term.feature)
        return label + f": {versus}" * bool(versus) + (f" → {term.class_}" if term.class_ is not None else "")

    def text(self, term: Term) -> str:
        """A ratio for one small unit lies near 1, and needs more decimals to differ from it."""
        effect = self.effect(term)
        ends = [end for end in (effect.value, effect.low, effect.high) if end is not None]
        if not self.is_ratio or not all(0.05 <= end < 100 for end in ends):
            return interval(effect, number)
        away = max((abs(end - 1) for end in ends), default=0) or 1
        decimals = min(max(2, 1 - math.floor(math.log10(away))), 8)
        return interval(effect, lambda value: f"{value:.{decimals}f}")


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else plain(value, 4)


def estimates_finding(estimates: Estimates, name: str, codes: Collection[str] = ()) -> Finding | None:
    """It counts intervals, and names the terms that stay clear allowing for their number.

    `codes` are features whose numbers are likely codes, for which an effect of each unit means nothing.
    """
    terms = [
        term for term in estimates.terms if term.estimate.low is not None and term.estimate.high is not None
    ]
    if not terms:
        return None
    scores = [abs(z_score(term.estimate)) for term in terms]
    excluding = sum((term.estimate.low or 0) * (term.estimate.high or 0) > 0 for term in terms)
    passed = beyond_chance(scores, sides=2)
    clear = [terms[i] for i in sorted(range(len(terms)), key=lambda i: -scores[i]) if passed[i]]
    shown = [term for term in clear if term.feature not in codes or estimates.versus(term)]
    message = (
        f"In {name}, the 95% interval excludes {int(estimates.is_ratio)} for "
        f"{format(excluding, ',') if excluding else 'none'} of {counted(len(terms), estimates.measure)}."
    )
    if shown:
        parts = listed((_described(estimates, term) for term in shown), _MOST_NAMED)
        message += (
            f" Clear even allowing for their number: {parts}." if len(terms) > 1 else f" It is {parts}."
        )
    elif excluding and not clear:
        message += f" Among so many, {by_count(excluding, 'that one', 'any one of those')} may be chance."
    if estimates.measure == "cause-specific hazard ratio":
        message += (
            " Such a ratio compares rates among those still free of any event, and the risk itself may run "
            "the other way."
        )
    values = {
        "terms": len(terms),
        "excluding": excluding,
        "features": [*dict.fromkeys(t.feature for t in shown)],
    }
    return Finding.model_validate({"code": "ratios", "message": message, "values": values})


def _unit_step(estimates: Estimates, term: Term) -> Contrast | None:
    """A contrast that is one unit wide, as for a 0/1 column, shows what a unit is."""
    for step in estimates.inference.contrasts or []:
        numbers = not isinstance(step.to, str) and not isinstance(step.from_, str)
        if step.feature == term.feature and numbers and float(step.to) - float(step.from_) == 1:
            return step
    return None


def _described(estimates: Estimates, term: Term) -> str:
    phrases, own = estimates.phrases, term.term if isinstance(term, Coefficient) else None
    feature = phrases.feature(term.feature)
    if versus := estimates.versus(term):
        what = f"{feature} {versus}"
    elif own and own != term.feature:
        what = named(own)
    elif step := _unit_step(estimates, term):
        what = f"each step of {feature}, such as {estimates.versus(step)}"
    else:
        what = f"each {phrases.units.get(term.feature, 'unit')} of {feature}"
    return f"{estimates.text(term)} for {what}" + (
        f" in class {named(term.class_)}" if term.class_ is not None else ""
    )
