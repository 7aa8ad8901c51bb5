"""What an explanation says of one patient, who is named only by their place in the request."""

from collections.abc import Sequence
from typing import cast

from plurisk.core.explain import Explained
from plurisk.core.explain.results import (
    Contribution,
    ModelContributions,
    ModelPatientCurves,
    PatientContributions,
)
from plurisk.core.findings.subjects import FEW, Quantity
from plurisk.core.values import Finding
from plurisk.core.wording import joined, named, plain, span

Local = Sequence[ModelContributions] | Sequence[ModelPatientCurves]


def observed(value: float | str | None) -> str:
    """A cell of the cohort."""
    return "missing" if value is None else value if isinstance(value, str) else plain(value)


def contribution_label(term: Contribution) -> str:
    value = "is missing" if term.observed is None else f"= {observed(term.observed)}"
    return term.condition or f"{term.feature} {value}"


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


def first_patient_finding(
    explained: Explained, names: Sequence[str], quantity: Quantity, signal: bool
) -> Finding:
    """Without `signal`, no factor is named. Nor is one whose contribution may be the sampling's own error."""
    entries = cast(Local, explained.models)
    first, count = entries[0].rows[0], len(entries[0].rows)
    who = "this patient" if count == 1 else f"patient 1 of {count:,}"
    text = f"For {who}, predicted {quantity.noun} is {predicted_text(entries, names, 0, quantity)}."
    if signal and isinstance(first, PatientContributions):
        sure = [t for t in first.contributions if (t.contribution.low or 0) * (t.contribution.high or 0) >= 0]
        ranked = sorted(sure, key=lambda term: -abs(term.contribution.value or 0))[:4]
        moves = [
            f"{verb} most by {named(*terms)}"
            for verb, sign in (("raised", 1), ("lowered", -1))
            if (terms := [contribution_label(t) for t in ranked if sign * (t.contribution.value or 0) > 0])
        ]
        text += f" In {names[0] if len(names) > 1 else 'the model'}, it is {', and '.join(moves)}." * bool(
            moves
        )
    text += "".join(f" {notice.message}" for notice in first.warnings)
    return Finding(
        code="patient", message=text, values={"values": [entry.rows[0].value for entry in entries]}
    )
