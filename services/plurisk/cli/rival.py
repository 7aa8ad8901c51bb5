"""The regression that a network is compared with: one that the cohort is large enough to fit fairly."""

from collections.abc import Sequence
from typing import Any

from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.studies.benchmark import fair_regression
from plurisk.core.tables.table import Column
from plurisk.core.wording import named
from plurisk.schemas.models import FittedModel


def fair_rival(network: FittedModel, columns: Sequence[Column]) -> tuple[dict[str, Any], str]:
    """The family for the rows and features that the `network` used, and a sentence on it."""
    features = [column for column in columns if column.name in network.features]
    sizes = _class_sizes(network)
    events = min(sizes) * network.patients // network.rows_used
    family = fair_regression(network.outcome.type, events, features, network.levels, len(sizes))
    if isinstance(family, Ridge):
        how = "a ridge penalty, since there are too few patients for its terms to do without"
    elif splines := getattr(family, "splines", None):
        how = f"splines of {named(*splines)}, since there are patients enough for them"
    else:
        how = "neither splines nor a penalty"
    return family.model_dump(mode="json"), f"The regression gets {how}."


def _class_sizes(model: FittedModel) -> list[int]:
    """In rows. A time to an event has only its events, and a number all of its rows."""
    cohort = model.cohort
    if cohort and cohort.follow_up:
        return [cohort.follow_up.events]
    if model.events is not None:
        return [model.events, model.rows_used - model.events]
    groups = cohort.table_one.groups if cohort and cohort.table_one else []
    return [group.rows for group in groups if model.outcome.type == "multiclass"] or [model.rows_used]
