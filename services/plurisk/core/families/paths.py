"""Fitting several settings of one family for about the cost of one."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.families.base import Family, Fit
from plurisk.core.values import Device


class Pathwise(Family):
    """A family whose fit passes other settings on its way: fewer rounds, or higher penalties."""

    @abstractmethod
    def fit_path(self, path: Sequence[Self], cohort: Cohort, seed: int, device: Device) -> list[Fit]:
        """One fit for each of `path`, which ends with this one and differs from it in that setting alone."""

    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        return self.fit_path([self], cohort, seed, device)[0]


def fit_along(path: Sequence[Family], cohort: Cohort, seed: int, device: Device) -> list[Fit]:
    if isinstance(last := path[-1], Pathwise):
        return last.fit_path([one for one in path if isinstance(one, Pathwise)], cohort, seed, device)
    return [family.fit(cohort, seed, device) for family in path]
