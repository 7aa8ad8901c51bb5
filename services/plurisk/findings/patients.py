"""What an explanation says of one patient, who is named only by their place in the request."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from plurisk.core.cohort.titles import Phrases
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import Contribution, ModelContributions, ModelPatientCurves
from plurisk.core.screening.names import NAMES_THE_UNCHANGEABLE, name_words
from plurisk.core.values import Finding, Floats
from plurisk.core.wording import joined, named, plain, sentence, span
from plurisk.findings.shapes import usual_ends
from plurisk.findings.subjects import FEW, Quantity

Local = Sequence[ModelContributions] | Sequence[ModelPatientCurves]

MOST_PATIENTS = 50
_MOST_TERMS, _MOST_LOWER, _MOST_HIGHER = 4, 3, 2
# A change is worth a sentence from this share of the patient's largest.
_LEAST_CHANGE = 0.1
_POOR_FIT = 0.5
_NOT_CAUSAL = (
    "Each moves one value alone. It shows a model, quirks included, and not what a treatment would do."
)


def observed(value: float | str | None) -> str:
    """A cell of the cohort."""
    return "missing" if value is None else value if isinstance(value, str) else plain(value)


def contribution_label(term: Contribution, titles: Mapping[str, str] | None = None) -> str:
    value = "is missing" if term.observed is None else f"= {observed(term.observed)}"
    return term.condition or f"{(titles or {}).get(term.feature, term.feature)} {value}"


def predicted_text(entries: Local, names: Sequence[str], row: int, quantity: Quantity) -> str:
    values = [entry.rows[row].value for entry in entries]
    if len(values) == 1:
        return quantity.show(values[0])
    if len(values) <= FEW:
        return joined(
            [f"{quantity.show(value)} by {name}" for value, name in zip(values, names, strict=True)]
        )
    return (
        f"{quantity.show(values[0])} by the base model, and {span(min(values), max(values), quantity.show)} "
        "over all"
    )


def patient_findings(
    explained: Explained,
    names: Sequence[str],
    quantity: Quantity,
    phrases: Phrases,
    signal: bool,
    codes: Collection[str] = (),
) -> list[Finding]:
    """One for each of the first patients, with their warnings. Without `signal`, no factor is named.

    `codes` are features whose numbers are likely codes, so that another value of them means nothing.
    """
    entries, findings = cast(Local, explained.models), []
    count = len(entries[0].rows)
    for i in range(min(count, MOST_PATIENTS)):
        who = "this patient" if count == 1 else f"patient {i + 1} of {count:,}"
        said = [f"For {who}, predicted {quantity.noun} is {predicted_text(entries, names, i, quantity)}."]
        if signal and isinstance(entries[0], ModelContributions):
            said += _drivers(entries[0], i, names[0] if len(names) > 1 else "this model", quantity, phrases)
        elif signal:
            said += _what_ifs(cast(Sequence[ModelPatientCurves], entries), i, quantity, phrases, codes)
        values = {"row": i, "values": [entry.rows[i].value for entry in entries], "sentences": said}
        message = " ".join([*said, *(notice.message for notice in entries[0].rows[i].warnings)])
        findings.append(Finding.model_validate({"code": "patient", "message": message, "values": values}))
    return findings


def _drivers(entry: ModelContributions, i: int, name: str, quantity: Quantity, phrases: Phrases) -> list[str]:
    """A contribution that may be the sampling's own error is not named."""
    row = entry.rows[i]
    sure = [t for t in row.contributions if (t.contribution.low or 0) * (t.contribution.high or 0) >= 0]
    sizes = sorted(((t.contribution.value or 0, t) for t in sure), key=lambda pair: -abs(pair[0]))
    sizes = [pair for pair in sizes[:_MOST_TERMS] if abs(pair[0]) >= _LEAST_CHANGE * abs(sizes[0][0])]
    moves = [
        f"{verb} by {joined(terms)}"
        for verb, sign in (("raised", 1), ("lowered", -1))
        if (
            terms := [
                f"{named(contribution_label(term, phrases.titles))} ({'+' * (size > 0)}{quantity.gap(size)})"
                for size, term in sizes
                if sign * size > 0
            ]
        )
    ]
    if not moves:
        return []
    start = f"from a baseline of {quantity.show(row.baseline)}"
    text = f"In {name}, {start}, it is chiefly {', and '.join(moves)}, in {quantity.gap_unit}."
    if row.fit is not None:
        text += f" Those sizes come from a simple imitation of the model, with an R² of {row.fit:.2f}."
        text += " It imitates poorly, so don’t lean on them." * (row.fit < _POOR_FIT)
    return [text]


@dataclass(frozen=True)
class _Move:
    """Another value of one feature. `given` is each model's prediction with it."""

    feature: str
    own: float | str | None
    to: float | str
    given: Floats
    change: float


def _moves(entries: Sequence[ModelPatientCurves], i: int) -> Iterator[_Move]:
    """To each feature's lowest and highest mean prediction, among the values that most patients have."""
    now = float(np.mean([entry.rows[i].value for entry in entries]))
    for j, curve in enumerate(entries[0].rows[i].features):
        each, points = np.array([entry.rows[i].features[j].values for entry in entries]), curve.grid
        places = np.arange(len(points))
        if not isinstance(points[0], str):
            low, high = usual_ends(entries[0].support[j] if entries[0].support else [1] * len(points))
            places = places[low : high + 1] if len(points) > 2 else places
            # Trees give level stretches, and the end nearest the patient is the least change that does it.
            places = places[np.argsort(np.abs(np.array(points)[places] - float(curve.observed or 0)))]
        mean = each.mean(axis=0)[places]
        for k in {int(places[mean.argmin()]), int(places[mean.argmax()])}:
            yield _Move(curve.name, curve.observed, points[k], each[:, k], each[:, k].mean() - now)


def can_change(feature: str, titles: Mapping[str, str]) -> bool:
    """Nobody is offered another age, or another past."""
    names = (feature, titles.get(feature, ""))
    return not any(NAMES_THE_UNCHANGEABLE.fullmatch(name_words(name)) for name in names)


def _what_ifs(
    entries: Sequence[ModelPatientCurves],
    i: int,
    quantity: Quantity,
    phrases: Phrases,
    codes: Collection[str],
) -> list[str]:
    def value(feature: str, cell: float | str | None) -> str:
        return named(cell) if isinstance(cell, str) else phrases.amount(feature, cell or 0)

    def text(move: _Move, first: bool) -> str:
        instead = "a missing value" if move.own is None else value(move.feature, move.own)
        who = ("this model" if len(entries) == 1 else "the models") + " would give "
        # "From 30% to 40%" would read as the change itself.
        low, high = quantity.show(move.given.min()), quantity.show(move.given.max())
        return (
            f"with {phrases.feature(move.feature)} at {value(move.feature, move.to)} in place of {instead}, "
            f"{who * first}{low if low == high else f'between {low} and {high}'}"
        )

    moves = [one for one in _moves(entries, i) if one.feature not in codes]
    fixed = {
        one.feature for one in moves if one.own is not None and not can_change(one.feature, phrases.titles)
    }
    moves = sorted((one for one in moves if one.feature not in fixed), key=lambda m: -abs(m.change))
    now = float(np.mean([entry.rows[i].value for entry in entries]))
    moves = [
        one
        for one in moves
        if abs(one.change) >= _LEAST_CHANGE * abs(moves[0].change)
        and quantity.show(now + one.change) != quantity.show(now)
    ]
    said = []
    for sign, most in ((-1, _MOST_LOWER), (1, _MOST_HIGHER)):
        # A patient who lies beyond the usual values has both of a feature's moves on one side.
        side = {one.feature: one for one in reversed(moves) if sign * one.change > 0}
        if chosen := sorted(side.values(), key=lambda one: -abs(one.change))[:most]:
            said.append(sentence("; ".join(text(one, k == 0) for k, one in enumerate(chosen))) + ".")
    if not said:
        apart = f", apart from {joined([phrases.feature(one) for one in sorted(fixed)])}," if fixed else ""
        return [f"No other usual value of any one feature{apart} would change that."]
    return [
        *said,
        _NOT_CAUSAL,
    ]
