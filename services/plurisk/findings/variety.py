"""What a group of models is made of, and how far it matters which of them is used."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.explain.across import AcrossModels
from plurisk.core.studies.results import Movement, Stability
from plurisk.core.values import Finding
from plurisk.core.wording import (
    Format,
    by_count,
    counted,
    exact_percent,
    joined,
    percent,
    plain,
    share_of,
)
from plurisk.findings.calibration import calibration_verdict
from plurisk.findings.names import family_name
from plurisk.findings.signal import has_signal
from plurisk.findings.subjects import ModelScores, Quantity


def shortfalls(models: Sequence[ModelScores]) -> list[list[Literal["miscalibrated", "no_signal"]]]:
    """For each model, what keeps it from being called as good as the others."""
    found: list[list[Literal["miscalibrated", "no_signal"]]] = [[] for _ in models]
    for model, own in zip(models, found, strict=True):
        if calibration_verdict(model, len(models)) == "miscalibrated":
            own.append("miscalibrated")
        if not has_signal(model):
            own.append("no_signal")
    return found


def sound(models: Sequence[ModelScores]) -> list[bool]:
    return [not own for own in shortfalls(models)]


def variety_finding(families: Sequence[str], alike: Sequence[int] | None) -> Finding:
    """`families` are the models' codes, and `alike` is from `alike_groups`, if it is known."""
    counts = Counter(families)
    kinds = joined([f"{family_name(family)} ({count:,})" for family, count in counts.most_common()])
    total, distinct = len(families), len(set(alike)) if alike else None
    message = f"The {total:,} models are of {len(counts):,} families: {kinds}."
    if len(counts) == 1:
        message = f"The {total:,} models are all of one family, {family_name(families[0])}."
    if alike and distinct == total:
        message += " No two give nearly the same predictions."
    elif alike and distinct == 1:
        message += (
            " All give nearly the same predictions, so they count as one, and their agreement adds nothing."
        )
    elif alike:
        largest = max(Counter(alike).values())
        message += (
            f" Only {distinct:,} are distinct: the others give nearly the same predictions as one of those"
            + (f", and {largest:,} are nearly one model." if largest > 2 else ".")
        )
    values = {"models": total, "distinct": distinct, "families": dict(counts)}
    return Finding.model_validate({"code": "distinct_models", "message": message, "values": values})


def threshold_format(quantity: Quantity) -> Format:
    return exact_percent if quantity.is_share else plain


def decisions_finding(
    found: Multiplicity,
    rows: int,
    patients: int,
    quantity: Quantity,
    why: str = "",
    left_out: int = 0,
    among_sound: Multiplicity | None = None,
) -> Finding:
    """`why` follows the threshold, to say where it came from.

    `left_out` counts the models that aren't `sound`, and `among_sound` is the same measure without them.
    """
    text, spread = "", found.risk_range
    if found.ambiguity is not None:
        changed = share_of(round(found.ambiguity * rows), rows, "patient" if rows == patients else "row")
        if found.weighted:
            changed = f"{percent(found.ambiguity)} of the population"
        text = f"The choice of model changes the likeliest class for {changed}. "
        if found.threshold is not None:
            text = (
                f"At a threshold of {threshold_format(quantity)(found.threshold)}{why}, the choice of model "
                f"changes the decision for {changed}. "
            )
    text += (
        f"For a typical patient the models’ predictions span {quantity.gap(spread.median)} "
        f"{quantity.gap_unit}, and for one in ten, {quantity.gap(spread.p90)} or more."
    )
    if left_out:
        text += (
            f" But that counts {counted(left_out, 'model')} that {by_count(left_out, 'is', 'are')} "
            "miscalibrated or not shown to beat the average"
        )
        if among_sound and among_sound.ambiguity is not None:
            text += (
                f". Without {by_count(left_out, 'it', 'them')}, the decision changes for "
                f"{percent(among_sound.ambiguity)}."
            )
        else:
            text += ", so it may overstate how far good models differ."
    values = found.model_dump(mode="json") | {"among_sound_models": among_sound and among_sound.ambiguity}
    return Finding(code="decisions", message=text, values=values)


def curve_distance_finding(across: AcrossModels, quantity: Quantity, phrases: Phrases) -> Finding:
    farthest = max(across.distances_by_feature, key=lambda spread: spread.high)
    mean = sum(spread.mean for spread in across.distances_by_model) / len(across.distances_by_model)
    values = {"mean": mean, "largest": farthest.high, "feature": farthest.feature}
    text = "The models’ curves are the same for every feature."
    if farthest.high > 1e-12:
        text = (
            f"On average a curve lies {quantity.gap(mean)} {quantity.gap_unit} from the base model’s. The "
            f"largest distance is {quantity.gap(farthest.high)}, for "
            f"{phrases.feature(farthest.feature)}."
        )
        if floor := across.noise_floor:
            moved = (
                f"moves its curves by {quantity.gap(floor.mean)}"
                if floor.mean > 1e-12
                else "leaves it as it is"
            )
            text += f" Refitting the base model with another seed {moved}."
    return Finding.model_validate({"code": "curve_distances", "message": text, "values": values})


def stability_finding(stability: Stability, quantity: Quantity) -> Finding | None:
    resampled, width = stability.between_resamples, stability.interval_width
    if resampled is None or width is None:
        return None

    def moves(movement: Movement) -> str:
        size = quantity.gap(movement.prediction.median)
        parts = [f"a typical patient’s prediction by {size} {quantity.gap_unit}"]
        if movement.decisions is not None:
            at = "likeliest class"
            if stability.threshold is not None:
                at = f"decision at {threshold_format(quantity)(stability.threshold)}"
            parts.append(f"the {at} for {percent(movement.decisions)} of patients")
        return joined(parts)

    message = f"Fitting a member again to a resampled cohort changes {moves(resampled)}."
    message += (
        f" A typical patient’s 95% interval is {quantity.gap(width.median)} {quantity.gap_unit} wide. Read "
        "that interval for a patient’s uncertainty, and not the members’ range, which leaves chance out."
    )
    return Finding(code="stability", message=message, values=stability.model_dump(exclude={"bands"}))
