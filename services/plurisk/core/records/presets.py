"""The columns of MEDS and of the OMOP Common Data Model. A table is known by its columns."""

from typing import Any, TypeVar

from plurisk.core.errors import InputError
from plurisk.core.records.recipe import Entry, EventOutcome, Index, Join, Names, Recipe, Rows, Source
from plurisk.core.records.sources import Reader, Records
from plurisk.core.tables.conditions import Condition

R = TypeVar("R", bound=Rows)

# By the start of a table's column of concepts, that of its times.
_OMOP_EVENTS = {
    "measurement": "measurement",
    "observation": "observation",
    "condition": "condition_start",
    "drug": "drug_exposure_start",
    "procedure": "procedure",
    "device": "device_exposure_start",
}
_OMOP_TIMES = ("visit_start", "visit_detail_start", "cohort_start", "death", *_OMOP_EVENTS.values())


def with_preset(recipe: Recipe, records: Records) -> Recipe:
    """Whatever the recipe says itself stands."""
    if recipe.preset is None:
        return recipe
    preset = (_Meds if recipe.preset == "meds" else _Omop)(recipe, records)
    outcome, index = recipe.outcome, preset.index(recipe.index)
    if isinstance(outcome, EventOutcome):
        outcome = preset.outcome(outcome)
    features = [preset.entry(one) for one in recipe.features or preset.entries()]
    age = {} if "age" in index.keep or not (formula := preset.age(index)) else {"age": formula}
    own = {"index": index, "features": features, "outcome": outcome, "derived": age | recipe.derived}
    return recipe.model_copy(
        update=own | {"preset": None, "patient_id": recipe.patient_id or preset.patient_id}
    )


def _filled(given: R, **fields: Any) -> R:
    return given.model_copy(update={name: one for name, one in fields.items() if not getattr(given, name)})


class _Preset:
    def __init__(self, recipe: Recipe, records: Records) -> None:
        self._recipe, self._records = recipe, records

    def has(self, table: str, *names: str, filled: bool = False, whole: bool = False) -> str | None:
        """The first of these columns that the table has, with any cell or with every one."""
        for name in names:
            columns = [one for _, one in Reader(self._recipe, self._records, Rows(table=table)).found(name)]
            if (
                columns
                and (not filled or any(one.distinct for one in columns))
                and not (whole and any(one.missing for one in columns))
            ):
                return name
        return None

    def tables(self, *names: str) -> list[str]:
        """Those that have all these columns."""
        return [table for table in self._records.openers if all(self.has(table, name) for name in names)]

    def table(self, *names: str) -> str | None:
        return next(iter(self.tables(*names)), None)


class _Meds(_Preset):
    patient_id = "subject_id"

    def index(self, index: Index | None) -> Index:
        if index is None and (labels := self.table("prediction_time")):
            index = Index(table=labels)
        if index is None:
            raise InputError(
                "Send a table of labels, or say in index.table and index.codes which events start a stay.",
                "/recipe/index",
            )
        labels = self.has(
            index.table, "boolean_value", "integer_value", "float_value", "categorical_value", filled=True
        )
        births = [
            Join(table=table, variable="code", codes=["MEDS_BIRTH"], rename={"born": "time"})
            for table in self.tables("time", "code")[:1]
        ]
        time, variable = self.has(index.table, "prediction_time", "time"), self.has(index.table, "code")
        return _filled(index, time=time, variable=variable, keep=[labels] if labels else [], join=births)

    def age(self, index: Index) -> str | None:
        return "years(moment - born)" if any("born" in one.rename for one in index.join) else None

    def entries(self) -> list[Entry]:
        return [
            Entry(table=table, static=static)
            for table in self.tables("time", "code")
            for static in (False, True)
        ]

    def entry(self, entry: Entry) -> Entry:
        if not self.has(entry.table, "code"):
            return entry
        timed = Condition(column="time", op="missing" if entry.static else "present")
        names = self.table("code", "description")
        return _filled(
            entry.model_copy(update={"where": [*entry.where, timed]}),
            time="time",
            variable="code",
            value=self.has(entry.table, "numeric_value"),
            names=Names(table=names, code="code", name="description") if names else {},
        )

    def outcome(self, outcome: EventOutcome) -> EventOutcome:
        if not self.has(outcome.table, "code"):
            return outcome
        return _filled(outcome, time="time", variable="code", codes=[] if outcome.where else ["MEDS_DEATH"])


class _Omop(_Preset):
    patient_id = "person_id"

    def _time(self, table: str, *stems: str) -> str | None:
        """A time of day is optional there, and a date is not."""
        each = (
            self.has(table, f"{one}_datetime", whole=True) or self.has(table, f"{one}_date") for one in stems
        )
        return next(filter(None, each), None)

    def _concepts(self, table: str) -> str | None:
        return self.has(table, *(f"{one}_concept_id" for one in (*_OMOP_EVENTS, "visit", "visit_detail")))

    def index(self, index: Index | None) -> Index:
        if index is None and (visits := self.table("visit_start_date")):
            index = Index(table=visits)
        if index is None:
            raise InputError(
                "Send the table visit_occurrence, or say in index which table has the moments.",
                "/recipe/index",
            )
        person = self.table("year_of_birth")
        # An outpatient's visit ends as it starts, and its moment is that.
        within = self._recipe.index and (index.every or index.offset != Index(table="_").offset)
        ends = [f"{one}_end" for one in ("visit", "visit_detail", "cohort")]
        return _filled(
            index,
            time=self._time(index.table, *_OMOP_TIMES),
            end=self._time(index.table, *ends) if within else None,
            variable=self._concepts(index.table),
            patient_id=None if self.has(index.table, "person_id") else self.has(index.table, "subject_id"),
            join=[Join(table=person, to="person_id")] if person else [],
            keep=["gender_concept_id"] if person else [],
        )

    def age(self, index: Index) -> str | None:
        if not (person := self.table("year_of_birth")) or person not in (one.table for one in index.join):
            return None
        exact = self.has(person, "birth_datetime", whole=True)
        return "years(moment - birth_datetime)" if exact else "year(moment) - year_of_birth"

    def entries(self) -> list[Entry]:
        return [
            Entry(table=table)
            for one in _OMOP_EVENTS
            for table in self.tables(f"{one}_concept_id", "person_id")
        ]

    def entry(self, entry: Entry) -> Entry:
        if not (variable := self._concepts(entry.table)):
            return entry
        names, value = (
            self.table("concept_id", "concept_name"),
            self.has(entry.table, "value_as_number", filled=True),
        )
        # The concept 0 is whatever could not be mapped.
        mapped = [Condition(column=variable, op="!=", value=0)] * (not entry.variable)
        return _filled(
            entry.model_copy(update={"where": [*entry.where, *mapped]}),
            time=self._time(entry.table, *_OMOP_TIMES),
            variable=variable,
            value=value,
            unit=value and self.has(entry.table, "unit_source_value", "unit_concept_id", filled=True),
            names=Names(table=names, code="concept_id", name="concept_name") if names else {},
        )

    def outcome(self, outcome: EventOutcome) -> EventOutcome:
        periods = self.table("observation_period_end_date")
        return _filled(
            outcome,
            time=self._time(outcome.table, *_OMOP_TIMES),
            variable=self._concepts(outcome.table),
            until=Source(table=periods, time="observation_period_end_date") if periods else None,
        )
