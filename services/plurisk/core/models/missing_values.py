"""What models do about a missing value, and how to say so."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.description.summary import summarise_cohort
from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.cohort.new_patients.row_warnings import RowRules, counted_warnings
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.results import CohortSummary, Treatment
from plurisk.core.errors import quoted
from plurisk.core.models.model import Model
from plurisk.core.models.scope import features_read
from plurisk.core.values import Notice
from plurisk.core.wording import by_count, joined, listed, plain

_MOST_NAMED = 10

StandIn = tuple[Treatment, float | str | None]


def row_rules(models: Sequence[Model]) -> RowRules:
    """Of models that read the same matrix. The first one's leading features count."""
    features, leading, gaps = models[0].features, models[0].leading, models[0].gaps
    return RowRules(
        low=np.array([-np.inf if one.low is None else one.low for one in features]),
        high=np.array([np.inf if one.high is None else one.high for one in features]),
        tolerated=~features_read([one.pipeline for one in models], len(features)),
        watched=np.array([one.missing == 0 or one.name in leading for one in features]),
        leading=leading,
        applicable=gaps.applicable if gaps else np.isnan,
        stood_in=_Wording(models).stood_in,
    )


def cohort_summary(prepared: PreparedCohort, models: Sequence[Model]) -> CohortSummary:
    """`models` were fitted to this cohort."""
    gaps = [j for j, feature in enumerate(prepared.cohort.features) if feature.missing]
    treatments = {how for j in gaps for how in treatments_of(models, j)}
    if prepared.cohort.multiple_imputation and any(model.uncertainty for model in models):
        treatments = treatments - {"imputed"} | {"multiple"}
    return summarise_cohort(prepared, treatments)


def treatments_of(models: Sequence[Model], position: int) -> list[Treatment]:
    """What the models do with a gap in one feature. Empty if none of them reads it."""
    return sorted({how for how, _ in _stand_ins(models, position)})


def _stand_ins(models: Sequence[Model], position: int) -> set[StandIn]:
    """Empty if no model reads the feature."""
    encoders = {one.encoder.identity: one.encoder for model in models for one in model.pipeline.pipelines}
    bases = (encoder.basis(position, models[0].features[position]) for encoder in encoders.values())
    return {
        ("own_value" if basis.stand_in is None else "imputed", basis.stand_in) for basis in bases if basis
    }


class _Wording:
    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models
        self._units = models[0].question.units
        self._found: dict[int, tuple[set[StandIn], str]] = {}

    def stood_in(self, positions: Sequence[int]) -> str:
        values: list[str] = []
        kept: defaultdict[bool, list[str]] = defaultdict(list)
        drawn: list[str] = []
        unread: list[str] = []
        gaps = self._models[0].gaps
        for j in positions:
            feature = self._models[0].features[j]
            if j not in self._found:
                found = _stand_ins(self._models, j)
                known = [value for _, value in found if value is not None]
                self._found[j] = found, self._shown(feature.name, known) if known else ""
            found, usual = self._found[j]
            if found and gaps and not gaps.kept[j]:
                if j in gaps.copula.joined:
                    drawn.append(feature.name)
                elif (median := feature.shown(gaps.copula.medians[j])) is not None:
                    values.append(f"{self._shown(feature.name, [median])} for '{feature.name}'")
                continue
            if usual:
                values.append(f"{usual} for '{feature.name}'")
            if ("own_value", None) in found:
                kept[bool(usual)].append(feature.name)
            if not found:
                unread.append(feature.name)
        sentences = []
        if drawn:
            sentences.append(
                f"The prediction is the average over what {quoted(drawn, _MOST_NAMED)} could be, given the "
                "other values."
            )
        if values:
            what = by_count(len(values), "A typical value", "Typical values")
            sentences.append(f"{what} stood in: {listed(values, _MOST_NAMED)}.")
        for partly, names in kept.items():
            start = "In some of the models, nothing" if partly else "Nothing"
            sentences.append(
                f"{start} stood in for {quoted(names, _MOST_NAMED)}: the model treats a gap as a value of "
                "its own."
            )
        if unread:
            sentences.append(f"The fit makes no use of {quoted(unread, _MOST_NAMED)}.")
        return " ".join(sentences)

    def _shown(self, name: str, values: Sequence[float | str]) -> str:
        if levels := sorted(f"'{value}'" for value in values if isinstance(value, str)):
            return joined(levels, "or")
        ends = dict.fromkeys(plain(end(map(float, values)), 4) for end in (min, max))
        return f"{' to '.join(ends)} {self._units.get(name, '')}".strip()


def warnings_of_cohort(models: Sequence[Model], patients: Patients) -> list[Notice]:
    """For a cohort that is judged whole, with no row withheld. A gap is news only if training had none."""
    features = models[0].features
    rules = replace(
        row_rules(models),
        tolerated=np.ones(len(features), dtype=bool),
        watched=np.array([one.missing == 0 for one in features]),
        leading=(),
        mostly_missing=False,
    )
    return counted_warnings(patients, features, rules)
