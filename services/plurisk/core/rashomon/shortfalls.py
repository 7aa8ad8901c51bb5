"""Members that don't deserve to be called as good as the others, whichever rule let them in."""

from collections.abc import Mapping, Sequence
from typing import Literal

from plurisk.core.values import Notice
from plurisk.core.wording import by_count, counted, listed

Shortfall = Literal["miscalibrated", "no_signal"]


def shortfall_warnings(by_model: Mapping[str, Sequence[Shortfall]], of_risk: bool) -> list[Notice]:
    what = "risk" if of_risk else "value"
    meanings: dict[Shortfall, str] = {
        "miscalibrated": "miscalibrated, with predictions too extreme, too timid or at the wrong level",
        "no_signal": f"not shown to do better than giving every patient the average {what}",
    }
    notices = []
    for shortfall, meaning in meanings.items():
        if ids := [model_id for model_id, own in by_model.items() if shortfall in own]:
            who = f"{len(ids):,} of the set's {counted(len(by_model), 'model')}"
            who = f"All of the set's {len(ids):,} models" if len(ids) == len(by_model) else who
            who = "The set's one model" if len(by_model) == 1 else who
            message = f"{who} {by_count(len(ids), 'is', 'are')} {meaning}: {listed(ids, 10)}."
            notices.append(Notice(code=f"member_{shortfall}", message=message))
    return notices
