"""What models put in the place of a missing value, which values they hang on, and how to say so."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.description.summary import summarise_cohort
from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.cohort.new_patients.row_warnings import GapRules, counted_warnings, row_warnings
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.results import CohortSummary, Treatment
from plurisk.core.errors import quoted
from plurisk.core.matrix import Cohort
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import Model
from plurisk.core.parallel import blocks
from plurisk.core.values import Notice
from plurisk.core.wording import by_count, joined, listed, plain

_MOST_NAMED = 10
MOST_LEADING = 5
LEAST_SHARE_OF_FIRST = 1 / 3
_ROWS = 200
_FEATURES_AT_ONCE = 500
_MOST_SLOW_FEATURES = 200

StandIn = tuple[Treatment, float | str | None]


def gap_rules(models: Sequence[Model]) -> GapRules:
    """Of models that read the same matrix. The first one's leading features count."""
    return GapRules(models[0].leading, _Wording(models).stood_in)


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
        kept: defaultdict[tuple[bool, bool], list[str]] = defaultdict(list)
        unread: list[str] = []
        for j in positions:
            feature = self._models[0].features[j]
            if j not in self._found:
                found = _stand_ins(self._models, j)
                known = [value for _, value in found if value is not None]
                self._found[j] = found, self._shown(feature.name, known) if known else ""
            found, usual = self._found[j]
            if usual:
                values.append(f"{usual} for '{feature.name}'")
            if ("own_value", None) in found:
                kept[bool(usual), feature.missing == 0].append(feature.name)
            if not found:
                unread.append(feature.name)
        sentences = []
        if values:
            what = by_count(len(values), "A typical value", "Typical values")
            sentences.append(f"{what} stood in: {listed(values, _MOST_NAMED)}.")
        for (partly, unlearned), names in kept.items():
            start = "In some of the models, nothing" if partly else "Nothing"
            how = (
                "the trees send a gap down a fixed branch, though they never saw one. Fit the model again"
                if unlearned
                else "the model treats a gap as a value of its own"
            )
            sentences.append(f"{start} stood in for {quoted(names, _MOST_NAMED)}: {how}.")
        if unread:
            sentences.append(f"The fit makes no use of {quoted(unread, _MOST_NAMED)}.")
        return " ".join(sentences)

    def _shown(self, name: str, values: Sequence[float | str]) -> str:
        if levels := sorted(f"'{value}'" for value in values if isinstance(value, str)):
            return joined(levels, "or")
        ends = dict.fromkeys(plain(end(map(float, values)), 4) for end in (min, max))
        return f"{' to '.join(ends)} {self._units.get(name, '')}".strip()


def leading_features(function: PredictionFunction, cohort: Cohort) -> tuple[str, ...]:
    """By how far predictions move when a patient gets another's value, the largest first.

    Behind a reduction of very many columns that would take too long, and none leads.
    """
    width = len(cohort.features)
    if not function.varies_quickly and width > _MOST_SLOW_FEATURES:
        return ()
    matrix = cohort.matrix[np.random.default_rng(0).permutation(len(cohort))[:_ROWS]]
    own, donors, moves = function.predict(matrix), np.roll(matrix, 1, axis=0), np.zeros(width)
    for part in blocks(width, _FEATURES_AT_ONCE):
        swapped = {j: np.ascontiguousarray(donors[None, :, j]) for j in range(width)[part]}
        for j, outputs in function.vary(matrix, swapped).items():
            moves[j] = np.abs(outputs[0] - own).mean()
    # A feature that the model ignores still moves it by rounding.
    least = max(LEAST_SHARE_OF_FIRST * moves.max(), 1e-6 * np.abs(own).mean())
    order = np.argsort(-moves, kind="stable")[:MOST_LEADING]
    return tuple(cohort.features[j].name for j in order if moves[j] > least)


def warnings_for(models: Sequence[Model], patients: Patients) -> list[list[Notice]]:
    """Each patient's, from models that read the same matrix."""
    return row_warnings(patients, models[0].features, gap_rules(models))


def warnings_in_all(models: Sequence[Model], patients: Patients) -> list[Notice]:
    """Each warning once, with the number of patients that have it."""
    return counted_warnings(patients, models[0].features, gap_rules(models))


def warnings_of_cohort(models: Sequence[Model], patients: Patients) -> list[Notice]:
    """For a cohort that is judged as a whole. A gap is news there only if training had none."""
    rules = replace(gap_rules(models), leading=(), mostly_missing=False)
    return counted_warnings(patients, models[0].features, rules)
