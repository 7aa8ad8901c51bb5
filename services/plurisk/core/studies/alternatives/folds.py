"""The whole ladder again without one fold, so that its figures owe nothing to the choice of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import FitError
from plurisk.core.evaluate.costs import row_losses
from plurisk.core.families.base import contained
from plurisk.core.families.sparse.subsets import Price
from plurisk.core.models.archive import stored
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.studies.alternatives.ladder import Ladder, Rung
from plurisk.core.studies.alternatives.spec import AlternativesSpec
from plurisk.core.studies.results import Form
from plurisk.core.values import Floats


@stored("fold_rung")
@dataclass(frozen=True)
class FoldRung:
    """The fold's own choice, and what each of the rung's swaps adds to its held-out rows' losses."""

    pipeline: Pipeline
    swap_losses: Floats


@contained()
def climb_without_fold(
    prepared: PreparedCohort,
    spec: AlternativesSpec,
    prices: Sequence[Price],
    rungs: Sequence[Rung],
    fold: int,
) -> list[FoldRung]:
    ladder, held_out = (
        Ladder(prepared.training(fold), spec, prices),
        prepared.cohort.take(prepared.held_out(fold)),
    )

    @cache
    def losses(form: Form, features: frozenset[int]) -> Floats:
        try:
            return row_losses(held_out.target, ladder.fit(form, sorted(features)).predict(held_out.matrix))
        except FitError:
            return np.full(len(held_out), np.nan)

    def swap_losses(rung: Rung) -> Floats:
        # Bands are compared as the curves that they follow, where no difference is the luck of rounding.
        form: Form = "regression" if rung.form == "regression" else "additive"
        own = frozenset(rung.features)
        added = [losses(form, own - {out} | {into}) - losses(form, own) for out, into in rung.swaps]
        return np.array(added).reshape(len(added), len(held_out))

    return [FoldRung(ladder.choose(rung).fit.export(), swap_losses(rung)) for rung in rungs]
