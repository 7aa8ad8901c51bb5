"""What a model's cohort held: its gaps, what was done about them, and how follow-up ended."""

from collections.abc import Collection
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from plurisk.core.cohort.follow_up import FollowUpSummary, summarise_follow_up
from plurisk.core.cohort.outcomes import TimeToEvent
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.table_one import TableOne, describe_cohort
from plurisk.core.values import Result

Treatment = Literal["rows_dropped", "imputed", "multiple", "own_value"]


class MissingValues(Result):
    """Among the rows that have an outcome."""

    rows: int = Field(description="Those that lack at least one feature.")
    columns: dict[str, int] = Field(description="The empty cells of each feature that has any, most first.")
    treatments: list[Treatment] = Field(
        description="`rows_dropped`; `imputed` with the median or the commonest level; `multiple` "
        "imputation; or `own_value`, where the model learned what a gap means. Several models may differ."
    )


class CohortSummary(Result):
    rows_uploaded: int
    missing: MissingValues
    follow_up: FollowUpSummary | None = Field(description="For a time to an event.")
    table_one: TableOne | None = Field(None, description="The first 50 features, by outcome.")


def summarise_cohort(prepared: PreparedCohort, treatments: Collection[Treatment]) -> CohortSummary:
    """`treatments` are what the models do with a gap in the rows that they are given."""
    design, cohort, outcome = prepared.whole.design, prepared.whole.cohort, prepared.question.outcome
    if dropped := design.exclusions.missing_features:
        rows, counts, treatments = dropped, design.dropped_for, ["rows_dropped"]
    else:
        rows = cohort.once("rows with gaps", lambda: int(np.isnan(cohort.matrix).any(axis=1).sum()))
        counts = {feature.name: feature.missing for feature in cohort.features if feature.missing}
    missing = MissingValues(
        rows=rows,
        columns=dict(sorted(counts.items(), key=lambda item: -item[1])),
        treatments=[one for one in get_args(Treatment) if rows and one in treatments],
    )
    follow_up = None
    if isinstance(outcome, TimeToEvent) and cohort.target.follow_up:
        follow_up = summarise_follow_up(cohort.target.follow_up, outcome, cohort.patients)
    table_one = cohort.once("table one", lambda: describe_cohort(cohort))
    uploaded = len(cohort) + design.exclusions.missing_outcome + dropped
    return CohortSummary(rows_uploaded=uploaded, missing=missing, follow_up=follow_up, table_one=table_one)
