"""Rubin's rules: one regression from those of several imputations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.families.inference import FitStatistics
from plurisk.core.families.regression.estimates import Pooling
from plurisk.core.families.regression.solution import ScoreSpread, Solution, Summary
from plurisk.core.models.compound_incidence import StratifiedIncidence, Subdistribution
from plurisk.core.models.incidence import CumulativeIncidence
from plurisk.core.models.links import Link
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats


def pool(solve: Callable[[Floats], Solution], imputations: Iterable[Floats], rows: int) -> Solution:
    """A solution holds its inputs, so none is kept: summarising goes through the `imputations` again."""
    predictors, links, warnings = zip(
        *((one.predictor, one.link, one.warnings) for one in map(solve, imputations)), strict=True
    )
    return Solution(
        Linear(*(np.mean(parts, axis=0) for parts in zip(*(one.first for one in predictors), strict=True))),
        _mean_link(links),
        list({notice.code: notice for own in warnings for notice in own}.values()),
        lambda: _pooled([_detached(solve(inputs).summarise()) for inputs in imputations], rows),
    )


def _detached(summary: Summary) -> Summary:
    """With its spreads worked out, so that it no longer holds its inputs."""
    spreads = summary.spreads()
    return replace(summary, spreads=lambda: spreads)


def _mean_link(links: Sequence[Link]) -> Link:
    """With the mean of any baseline hazards."""
    first = links[0]
    if isinstance(first, StratifiedIncidence | Subdistribution):
        parts = zip(*(link.parts for link in links if isinstance(link, type(first))), strict=True)
        return replace(first, parts=tuple(map(_mean_hazards, parts)))
    own = [link for link in links if isinstance(link, CumulativeIncidence)]
    return _mean_hazards(own) if own else first


def _mean_hazards(links: Sequence[CumulativeIncidence]) -> CumulativeIncidence:
    times, position = np.unique(np.concatenate([link.times for link in links]), return_inverse=True)
    hazards = np.zeros((len(times), links[0].hazards.shape[1]))
    np.add.at(hazards, position, np.concatenate([link.hazards for link in links]) / len(links))
    return replace(links[0], times=times, hazards=hazards)


def _pooled(summaries: list[Summary], rows: int) -> Summary:
    first, equations = summaries[0], [summary.equation for summary in summaries]
    (parameters, covariance), between = _rubin([(one.parameters, one.covariance) for one in equations])
    count, events = first.statistics.parameters, first.statistics.events
    # As in R's mice: what the rows, or for a partial likelihood the events, leave over.
    complete = (rows if first.equation.intercept else events or 0) - count
    marks = [one.penalised for one in equations if one.penalised is not None]
    equation = replace(
        first.equation,
        parameters=parameters,
        covariance=covariance,
        free=np.any([np.asarray(one.free) for one in equations], axis=0),
        penalised=np.any(marks, axis=0) if marks else None,
        pooling=Pooling(between, len(summaries), max(min(complete, first.equation.degrees_of_freedom), 1)),
    )
    spreads = [_rubin(own)[0] for own in zip(*(summary.spreads() for summary in summaries), strict=True)]
    # Score tests have no rule of their own, so the imputation with the median p-value speaks for all.
    tests = [test for summary in summaries if (test := summary.proportional_hazards)]
    tests.sort(key=lambda test: test.overall.p_value or 0)
    statistics = FitStatistics(parameters=count, events=events)
    return Summary(
        equation, lambda: spreads, first.robust, statistics, tests[len(tests) // 2] if tests else None
    )


def _rubin(estimates: Sequence[tuple[Floats, Floats | None]]) -> tuple[ScoreSpread, Floats]:
    """The mean with its total covariance, and the part of that which comes from imputing."""
    centres, count = np.array([centre for centre, _ in estimates]), len(estimates)
    between = (1 + 1 / count) * np.atleast_2d(np.cov(centres.T))
    within = sum(covariance for _, covariance in estimates if covariance is not None) / count
    return ScoreSpread(centres.mean(axis=0), within + between), between
