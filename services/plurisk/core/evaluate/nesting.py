"""What a marker adds to a regression, by the likelihood ratio of two nested fits to the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
from pydantic import JsonValue

from plurisk.core.encoding.bases import Basis, Dummies, Number, Spline
from plurisk.core.evaluate.results import NestedTest
from plurisk.core.families.inference import ChiSquared, FitStatistics
from plurisk.core.families.regression.estimates import chi_squared
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Ints


@dataclass(frozen=True)
class FittedRegression:
    """`rows` are those of the dataset that it was fitted to."""

    model_id: str
    model: Model
    settings: dict[str, JsonValue]
    statistics: FitStatistics
    dataset_id: str
    rows: Ints

    @cached_property
    def kind(self) -> tuple[object, ...]:
        """Regressions can be nested only if this is the same."""
        strata = str(self.settings.get("strata")).strip().casefold()
        return self.dataset_id, self.model.family, self.settings.get("ties"), strata

    @cached_property
    def bases(self) -> dict[str, Basis]:
        encoder = self._pipeline.encoder
        found = {one.name: encoder.basis(j, one) for j, one in enumerate(self.model.features)}
        return {name: basis for name, basis in found.items() if basis}

    @cached_property
    def pairs(self) -> set[tuple[str, ...]]:
        encoder, features = self._pipeline.encoder, self.model.features
        return {tuple(sorted(features[j].name for j in pair)) for pair in encoder.source[encoder.factors]}

    @property
    def _pipeline(self) -> Pipeline:
        return self.model.pipeline.pipelines[0]


def nested_tests(fits: Sequence[FittedRegression]) -> list[NestedTest]:
    usable = [fit for fit in fits if not fit.settings.get("reduce")]
    return [_test(small, large) for small, large in permutations(usable, 2) if _holds(large, small)]


def _holds(large: FittedRegression, small: FittedRegression) -> bool:
    complete = {feature.name for feature in small.model.features if feature.missing == 0}
    return (
        large.kind == small.kind
        and large.statistics.parameters > small.statistics.parameters
        and large.pairs >= small.pairs
        and all(_spans(large.bases.get(name), own, name in complete) for name, own in small.bases.items())
    )


def _spans(large: Basis | None, small: Basis, complete: bool) -> bool:
    """A category can follow any curve through its codes, unless the two impute differently."""
    if isinstance(large, Dummies):
        return isinstance(small, Dummies) or complete
    if isinstance(small, Spline):
        same = isinstance(large, Spline) and large.transform == small.transform
        return same and set(small.knots) <= set(getattr(large, "knots", ()))
    return isinstance(small, Number) and large is not None and getattr(large, "transform", None) is None


def _test(small: FittedRegression, large: FittedRegression) -> NestedTest:
    added = [
        name
        for name, own in large.bases.items()
        if name not in small.bases or own.width > small.bases[name].width
    ]
    added += [":".join(pair) for pair in sorted(large.pairs - small.pairs)]
    less, more = small.statistics, large.statistics
    test = ChiSquared(statistic=None, degrees_of_freedom=more.parameters - less.parameters, p_value=None)
    share, reason = None, None
    if not np.array_equal(small.rows, large.rows):
        reason = "they were fitted to different rows. Impute, or upload only the rows that both can use"
    elif len({fit.settings.get("follow_up") == "horizon" for fit in (small, large)}) > 1:
        reason = "only one learned from all of follow-up. Give both the same follow_up"
    elif not (less.likelihood_ratio_test and more.likelihood_ratio_test):
        reason = (
            "a likelihood with weights, repeated patients, a penalty or multiple imputation gives no such "
            "test. Read the larger model's Wald tests"
        )
    elif whole := more.likelihood_ratio_test.statistic:
        test = chi_squared(whole - (less.likelihood_ratio_test.statistic or 0), test.degrees_of_freedom)
        share = (test.statistic or 0) / whole
    ids = {"smaller_model_id": small.model_id, "larger_model_id": large.model_id}
    return NestedTest(**dict(test), **ids, added=added, new_information=share, reason=reason)
