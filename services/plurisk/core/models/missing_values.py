"""What models put in the place of a missing value, and how to say so."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.row_warnings import GapRules
from plurisk.core.cohort.summary import CohortSummary, Treatment, summarise_cohort
from plurisk.core.errors import quoted
from plurisk.core.models.model import Model
from plurisk.core.tables.table import Table
from plurisk.core.wording import by_count, joined, listed, plain

_MOST_NAMED = 10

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


def with_known_gaps(model: Model, training: Table) -> Model:
    """For a model stored without its counts of missing values: which features had none, from its dataset."""
    complete = {
        column.name
        for column in training.columns
        if not column.missing or model.question.missing == "drop_rows"
    }
    features = tuple(replace(one, missing=0) if one.name in complete else one for one in model.features)
    return replace(model, features=features)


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
