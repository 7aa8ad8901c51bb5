"""An extraction's steps in one go, for a recipe's first patients."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.limits import Limits
from plurisk.core.records.assembly import Extract, assemble
from plurisk.core.records.events import Series
from plurisk.core.records.moments import Extraction, find_moments
from plurisk.core.records.parts import features_of_part
from plurisk.core.records.results import Stage
from plurisk.core.records.settling import settle_recipe
from plurisk.core.records.sources import Records
from plurisk.core.records.survey import Counts, Surveyed, Values, survey_file

MOST_MOMENTS = 2_000


@dataclass(frozen=True)
class Preview:
    """Unless it is `whole`, defaults and doubts rest on its own moments. `flow` counts all patients."""

    made: Extract
    flow: list[Stage]
    whole: bool


def preview(extraction: Extraction, records: Records, limits: Limits) -> Preview:
    moments = find_moments(extraction, records, limits)
    if not len(moments.time):
        raise moments.flow.refusal(extraction)
    steps, whole = {one.step for one in moments.flow.stages}, len(moments.time) <= MOST_MOMENTS
    moments, surveys = moments.take(np.arange(min(len(moments.time), MOST_MOMENTS))), {}
    for series in Series.all_of(extraction.recipe):
        each = [
            survey_file(series, records, moments, k, extraction.purpose == "new")
            for k in range(len(records.files(series.source.table)))
        ]
        counts, values = Counts.total([one.counts for one in each]), Values.total(one.values for one in each)
        surveys[series.key] = Surveyed(series, counts, values)
    settled = settle_recipe(extraction, records, moments, [*surveys.values()], limits)
    extraction = extraction.model_copy(update={"recipe": settled.recipe})
    surveyed = [surveys[one.key].counts for one in Series.all_of(settled.recipe)]
    features = features_of_part(extraction, records, moments, surveyed)
    made = assemble(extraction, settled, moments, features.columns, [one for one, _ in features.notices])
    return Preview(made, [one for one in made.about.flow if whole or one.step in steps], whole)
