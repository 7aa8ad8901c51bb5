"""That one feature's effect depends on another."""

import numpy as np

from plurisk.core.cohort.titles import Phrases
from plurisk.core.studies.results import Interaction
from plurisk.core.values import Finding
from plurisk.core.wording import named
from plurisk.findings.subjects import Quantity


def value_of(name: str, value: float | str, phrases: Phrases) -> str:
    return named(value) if isinstance(value, str) else phrases.amount(name, value)


def interaction_finding(found: Interaction, quantity: Quantity, phrases: Phrases) -> Finding:
    """It quotes the two curves, and the two points, between which the effects differ most."""
    (first, second), curves = found.features, np.array(found.curves)
    start, end = 0, len(found.grid) - 1
    if isinstance(found.grid[0], str):
        gaps = curves[-1] - curves[0]
        start, end = sorted([int(gaps.argmin()), int(gaps.argmax())])
    rises = curves[:, end] - curves[:, start]
    parts = [
        f"from {quantity.show(curves[k, start])} to {quantity.show(curves[k, end])} where "
        f"{phrases.feature(second)} is {value_of(second, found.at[k], phrases)}"
        for k in sorted(np.argsort(rises)[[0, -1]].tolist())
    ]
    message = (
        f"The effect of {phrases.feature(first)} depends on {phrases.feature(second)}, by more than chance "
        f"gives any pair. Between {value_of(first, found.grid[start], phrases)} and "
        f"{value_of(first, found.grid[end], phrases)}, predicted {quantity.noun} goes "
        f"{parts[0]}, but {parts[1]}."
    )
    return Finding(code="interaction", message=message, values={"features": [first, second], "z": found.z})
