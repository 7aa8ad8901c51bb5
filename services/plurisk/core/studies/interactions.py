"""Pairs of features in which one's effect depends on the other, beyond chance."""

from dataclasses import replace

import numpy as np

from plurisk.core.families.base import contained
from plurisk.core.families.regression.ga2m import PairedAdditive
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import drawn_rows, population
from plurisk.core.rashomon.portfolio import Portfolio
from plurisk.core.studies.results import Interaction
from plurisk.core.values import Floats

_MOST_SHOWN, _ROWS, _MOST_LEVELS = 3, 500, 4
_ALONG, _HELD_AT = np.linspace(0.05, 0.95, 19), np.array([0.1, 0.5, 0.9])


@contained()
def find_interactions(cohort: Cohort, output: int) -> list[Interaction]:
    """On the scale on which a regression adds effects up: log odds, log hazards or the number's own."""
    if (portfolio := Portfolio.of(cohort)).all_columns or not portfolio.affords_curves:
        return []
    free = replace(cohort, expectations=(), derived={})
    family = PairedAdditive(flexibility=0.5, penalty=0.5, bending=portfolio.bending)
    encoder, pairs = family.found(free, 0.05)
    strongest: dict[tuple[int, ...], float] = {}
    for pair in pairs:
        strongest.setdefault(tuple(encoder.source[list(pair.columns)].tolist()), abs(pair.z))
    if not strongest:
        return []
    pipeline, weights = family.refit(free, 0, "cpu"), cohort.target.sampling_weights
    rows, found = cohort.matrix[drawn_rows(len(cohort), _ROWS, weights, np.random.default_rng(0))], []
    for both, z in list(strongest.items())[:_MOST_SHOWN]:
        first, second = sorted(both, key=lambda j: -len(_points(cohort, j, _ALONG)))
        grid, held, curves = _points(cohort, first, _ALONG), _points(cohort, second, _HELD_AT), []
        for value in held:
            matrix = rows.copy()
            matrix[:, second] = value
            curves.append(pipeline.partial_dependence(matrix, {first: grid})[first][:, output].tolist())
        one, other = cohort.features[first], cohort.features[second]
        shown = {"grid": list(map(one.shown, grid)), "at": list(map(other.shown, held)), "curves": curves}
        if len(held) > 1:
            found.append(Interaction.model_validate({"features": [one.name, other.name], "z": z} | shown))
    return found


def _points(cohort: Cohort, position: int, shares: Floats) -> Floats:
    """Rounded quantiles or, of a category or a number with few values, the commonest."""
    known = population(cohort.matrix[:, position], cohort.target.sampling_weights)
    values, counts = np.unique(known, return_counts=True)
    if cohort.features[position].levels or len(values) <= _MOST_LEVELS:
        return np.sort(values[np.argsort(-counts, kind="stable")[: max(len(shares), _MOST_LEVELS)]])
    points = np.quantile(known, shares, method="inverted_cdf")
    points = points if np.ptp(points) else np.quantile(values, shares, method="inverted_cdf")
    return np.unique(points.round(2 - int(np.floor(np.log10(np.ptp(points))))))
