"""For how many patients the choice of model changes the decision."""

from collections.abc import Sequence

from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.findings.subjects import Quantity
from plurisk.core.findings.variety import threshold_format
from plurisk.core.wording import percent
from plurisk.reports.layout import Column, Table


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
        Column("Threshold", threshold_format(quantity)),
        *(Column(title, percent) for title in shares.values()),
    ]
    caption = (
        "Shares of all patients, who are flagged at or above the threshold. The last two columns "
        "are known as ambiguity and discrepancy."
    )
    return Table("Decisions at each threshold", columns, rows, caption) if rows else None
