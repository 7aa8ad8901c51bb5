"""Pairs of features whose product explains what an additive model leaves over."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.regression.penalised import Loss
from plurisk.core.families.response import Response
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.significance import critical_z
from plurisk.core.values import Floats, Ints

_MOST_COLUMNS, _CANDIDATES, _FEWEST_IN_A_LEVEL = 300, 24, 10


@dataclass(frozen=True)
class Pair:
    """Two encoded `columns`. `size` is the weight of their standardised product, and `z` its test."""

    columns: tuple[int, int]
    size: float
    z: float


def find_pairs(
    cohort: Cohort, encoder: Encoder, response: Loss, scores: Floats, most: int, false_alarms: float = 0.05
) -> list[Pair]:
    """By score tests beside the additive model's `scores`, which allow for the number of pairs.

    A feature that something is expected of joins no pair, since a product could turn its curve around.
    """
    inputs, columns = encoder.encode(cohort.matrix), _lines(encoder, cohort)
    # A handful of patients can't show an interaction, and a category may have hundreds of such levels.
    common = (encoder.lookup_row < 0) | ((inputs != inputs.min(axis=0)).sum(axis=0) >= _FEWEST_IN_A_LEVEL)
    columns = columns[common[columns]]
    residuals, curvature = response.derivatives(scores)
    if not isinstance(response, Response):
        residuals, curvature = residuals[:, :1], curvature[:, :1]
    columns = np.sort(columns[np.argsort(-inputs[:, columns].std(axis=0), kind="stable")[:_MOST_COLUMNS]])
    inputs = inputs / np.maximum(inputs.std(axis=0), 1e-300)
    lines, source = inputs[:, columns], encoder.source[columns]
    noise = np.square(residuals).sum(axis=0) / curvature.sum(axis=0)
    rough = np.array(
        [
            np.abs(lines.T * r @ lines) / np.sqrt(phi * (lines.T**2 * w @ lines**2) + 1e-12)
            for r, w, phi in zip(residuals.T, curvature.T, noise, strict=True)
        ]
    )
    first, second = np.nonzero(source[:, None] < source)
    bar = critical_z(len(first) * len(rough) * 0.05 / false_alarms)
    strongest = rough.max(axis=0)[first, second]
    left = [k for k in np.argsort(-strongest, kind="stable")[:_CANDIDATES] if strongest[k] > bar - 1]
    patient, found = np.unique(cohort.patients, return_inverse=True)[1], list[Pair]()

    def tested(candidate: int) -> Pair:
        """Of what the product adds to both features' own curves, and to the pairs found so far."""
        a, b = int(columns[first[candidate]]), int(columns[second[candidate]])
        k = int(rough[:, first[candidate], second[candidate]].argmax())
        own = inputs[:, common & np.isin(encoder.source, encoder.source[[a, b]])]
        earlier = (inputs[:, one.columns].prod(axis=1) for one in found)
        known = np.column_stack([np.ones(len(inputs)), scores[:, k], own, *earlier])
        product, weighted = inputs[:, a] * inputs[:, b], known.T * curvature[:, k]
        product /= product.std() or 1
        added = product - known @ np.linalg.lstsq(weighted @ known, weighted @ product, rcond=1e-10)[0]
        pulls, information = np.bincount(patient, added * residuals[:, k]), curvature[:, k] @ added**2 + 1e-6
        z = pulls.sum() / np.sqrt(max(pulls @ pulls, noise[k] * information, 1e-12))
        unit = np.sqrt(noise[k]) if isinstance(response, Response) and response.is_numeric else 1
        return Pair((a, b), float(pulls.sum() / information / unit), float(z))

    while left and len(found) < most:
        each = {k: pair for k in left if abs((pair := tested(k)).z) > bar - 1}
        best = max(each, key=lambda k: abs(each[k].z), default=None)
        if best is None or abs(each[best].z) <= bar:
            break
        found.append(each.pop(best))
        left = list(each)
    return found


def _lines(encoder: Encoder, cohort: Cohort) -> Ints:
    """Each level's column, and each number's rank, which no wild value can sway."""
    columns: list[int] = []
    for j in np.setdiff1d(encoder.source, cohort.constrained).tolist():
        own = encoder.columns_of(j).tolist()
        columns += own if cohort.features[j].levels else [own[len(own) > 2]]
    return np.array(columns, dtype=np.int64)
