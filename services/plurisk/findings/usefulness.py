"""Whether acting on a model beats both treating everyone and treating no one."""

from collections.abc import Sequence
from itertools import groupby

from plurisk.core.metrics.decisions import NetBenefit
from plurisk.core.values import Finding
from plurisk.core.wording import exact_percent, listed, sentence
from plurisk.findings.signal import has_signal
from plurisk.findings.subjects import ModelScores


def _helps(point: NetBenefit) -> bool:
    return all(
        gain is not None and (gain.low or 0) > 0 for gain in (point.over_treat_all, point.over_treat_none)
    )


def usefulness_finding(
    model: ModelScores, curve: Sequence[NetBenefit], threshold: float | None = None
) -> Finding:
    """`useful` needs both paired intervals above zero, and they hold for all thresholds at once.

    `threshold` is one that the user asked about, which must be among the curve's.
    """
    if curve[0].over_treat_all is None:
        message = "This result holds no test against treating all patients. Evaluate the model again for one."
        return Finding(code="usefulness_untested", message=message, values={"model_id": model.id})
    runs = [list(points) for helps, points in groupby(curve, _helps) if helps] if has_signal(model) else []
    ranges = [[run[0].threshold, run[-1].threshold] for run in runs]
    values = {"model_id": model.id, "thresholds": ranges}
    if not runs:
        message = (
            f"At no threshold was acting on {model.name} shown to beat both treating all and treating none."
        )
        return Finding.model_validate({"code": "not_shown_useful", "message": message, "values": values})
    # A ragged edge would make a long list, so only the widest runs are spoken of.
    widest = sorted(sorted(ranges, key=lambda ends: ends[0] - ends[1])[:2])
    widest = [ends for ends in widest if ends[0] < ends[1]] or widest
    spans = [" to ".join(dict.fromkeys(map(exact_percent, ends))) for ends in widest]
    where = "a threshold of" if len(widest) == 1 and widest[0][0] == widest[0][1] else "thresholds of"
    message = sentence(
        f"acting on {model.name} beats both treating all and treating none at {where} {listed(spans)}."
    )
    if threshold is not None:
        inside = any(low <= threshold <= high for low, high in ranges)
        message += (
            f" At your threshold of {exact_percent(threshold)}, that "
            f"{'holds' if inside else 'was not shown'}."
        )
    return Finding.model_validate({"code": "useful", "message": message, "values": values})
