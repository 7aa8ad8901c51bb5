"""For how many patients the choice of model changes the decision."""

from collections.abc import Sequence

from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.wording import Format, exact_percent, percent
from plurisk.reports.layout import Column, Finding, Table
from plurisk.reports.wording import Quantity, observed


def _threshold(quantity: Quantity) -> Format:
    return exact_percent if quantity.is_share else observed


def decision_finding(
    found: Multiplicity, rows: int, patients: int, quantity: Quantity, why: str = ""
) -> Finding:
    """`why` follows the threshold, to say where it came from."""
    text = ""
    if found.ambiguity is not None:
        noun = "patients" if rows == patients else "rows"
        changed = f"{round(found.ambiguity * rows):,} of {rows:,} {noun} ({percent(found.ambiguity)})"
        text = f"The choice of model changes the likeliest class for {changed}. "
        if found.threshold is not None:
            text = (
                f"At a threshold of {_threshold(quantity)(found.threshold)}{why}, the choice of model "
                f"changes the decision for {changed}. "
                f"The base model flags {percent(found.flagged_by_base or 0)}. "
            )
    spread = found.risk_range
    text += (
        f"For a typical patient the models’ predictions span {quantity.gap(spread.median)} "
        f"{quantity.gap_unit}, and for one in ten, {quantity.gap(spread.p90)} or more."
    )
    return Finding("For patients", text)


def decisions_table(found: Sequence[Multiplicity], quantity: Quantity) -> Table | None:
    shares = {
        "flagged_by_base": "Flagged by the base model",
        "flagged_by_all": "Flagged by every model",
        "flagged_by_any": "Flagged by at least one",
        "ambiguity": "Decision depends on the model",
        "discrepancy": "Most that one model changes",
    }
    rows = [
        [one.threshold, *(getattr(one, name) for name in shares)]
        for one in found
        if one.threshold is not None
    ]
    columns = [
        Column("Threshold", _threshold(quantity)),
        *(Column(title, percent) for title in shares.values()),
    ]
    caption = (
        "Shares of all patients, who are flagged at or above the threshold. The last two columns "
        "are known as ambiguity and discrepancy."
    )
    return Table("Decisions at each threshold", columns, rows, caption) if rows else None
