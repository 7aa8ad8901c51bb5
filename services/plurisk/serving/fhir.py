"""Predictions as a FHIR R4 Bundle of RiskAssessment resources."""

import html
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, cast

from pydantic import AwareDatetime, Field

from plurisk.core.cohort.outcome.event_codes import each_code
from plurisk.core.cohort.outcome.kinds import Binary, Continuous, TimeToEvent
from plurisk.core.cohort.outcome.times import DAYS, TimeUnit, duration, time_unit
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError, LimitError, quoted
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.imported_parts import refuse_points
from plurisk.core.models.model import Model
from plurisk.core.tables.table import label, match
from plurisk.core.values import Remedy, Row, Spec
from plurisk.core.wording import counted, exact_percent, joined, percent, plain
from plurisk.schemas.kinds import MODEL, STUDY, kind_of
from plurisk.schemas.predictions import Prediction, SetPrediction
from plurisk.serving.targets import Served

MEDIA_TYPE = "application/fhir+json"

Element = dict[str, Any]
Reference = Annotated[str, Field(pattern=r"^\S+$", max_length=2000)]

# Each takes about 180 bytes of the answer, and ten times that while it is made.
MAX_PREDICTIONS = 50_000

# By R4's rules for a Bundle, this resolves only against an entry's RESTful fullUrl, and ours are UUIDs.
# Servers issue ids that are longer than R4 allows, and with other signs.
_RELATIVE = re.compile(r"[A-Z][A-Za-z]+/.+")
_UNRESOLVED = (
    "The subject's reference is relative, which FHIR can't resolve in this Bundle. "
    "Give the base URL of the patient's server with the request."
)
_PERCENT = {"unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}
_UNKNOWN = {
    "extension": [
        {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}
    ]
}


class FhirOptions(Spec):
    """What a RiskAssessment says that the rows don't."""

    subjects: list[Reference] | None = Field(
        None,
        description="A reference for each row, such as `Patient/123`. By default, the subject is identified "
        "by the row's value of the model's `patient_id`, or else described by its position.",
    )
    base_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s?#]+$",
        max_length=2000,
        description="The FHIR server of relative `subjects`, to make them absolute. It is never called.",
    )
    time_unit: TimeUnit | None = Field(
        None, description="The horizon's unit, which dates the period's end. By default, the question's."
    )
    start: AwareDatetime | None = Field(None, description="When follow-up starts. By default, now.")


def check_size(rows: int, times: int) -> None:
    if rows * times > MAX_PREDICTIONS:
        raise LimitError(
            f"The limit is {MAX_PREDICTIONS:,} for rows × times in a FHIR answer, and this has "
            f"{rows * times:,}. Send fewer rows or times, or ask for application/json.",
            "/times",
        )


@dataclass(frozen=True)
class Assessor:
    target: Served
    options: FhirOptions
    threshold: float | None = None

    @property
    def model(self) -> Model:
        return self.target.model

    @property
    def _members(self) -> str:
        return counted(len(self.target.forecaster.members), "model")

    def bundle(self, rows: Sequence[Row], predictions: Sequence[Prediction]) -> Element:
        if isinstance(outcome := self.model.question.outcome, Continuous):
            raise InputError(
                f"A RiskAssessment holds probabilities, and '{outcome.column}' is a continuous outcome, "
                "which has none. Ask for application/json."
            )
        refuse_points(self.model.pipeline, "A RiskAssessment")
        check_size(len(rows), max((len(one.curve.times) for one in predictions if one.curve), default=0))
        now = datetime.now(UTC)
        entries = [
            {"fullUrl": uuid.uuid4().urn, "resource": self._assessment(subject, prediction, now)}
            for subject, prediction in zip(self._subjects(rows), predictions, strict=True)
        ]
        return {"resourceType": "Bundle", "type": "collection", "timestamp": _date(now), "entry": entries}

    @cached_property
    def _time_unit(self) -> str | None:
        own, given = time_unit(Phrases.of(self.model.question).time_unit), self.options.time_unit
        if own and given and own != given:
            remedy = Remedy.question(f"Use {own}", fhir={"time_unit": None})
            raise InputError(f"The model's horizon is in {own}, not {given}.", "/fhir/time_unit", [remedy])
        return own or given

    @cached_property
    def _method(self) -> str:
        """What gave the value, since a clinician may see no more of it than this."""
        kind, family = kind_of(self.target.id), self.model.family
        if kind is MODEL:
            return f"plurisk {family} model {self.target.id}"
        members = self._members
        what = f"consensus of {members}" if kind is STUDY else f"{family} model, the first of {members}"
        return f"plurisk {what} in {kind.noun} {self.target.id}"

    def _subjects(self, rows: Sequence[Row]) -> list[Element]:
        if (given := self.options.subjects) is None:
            return [self._subject(position, row) for position, row in enumerate(rows)]
        if len(given) != len(rows):
            raise InputError(
                f"The request has {counted(len(rows), 'row')} and {counted(len(given), 'subject')}. "
                "Give one subject for each row.",
                "/fhir/subjects",
            )
        base = f"{self.options.base_url.rstrip('/')}/" if self.options.base_url else ""
        return [{"reference": base + one if _RELATIVE.fullmatch(one) else one} for one in given]

    def _subject(self, position: int, row: Row) -> Element:
        column = self.model.question.patient_id
        found = [row[key] for key in match(column, row)] if column else []
        if len(found) == 1 and found[0] is not None and label(found[0]):
            return {"type": "Patient", "identifier": {"value": _string(label(found[0]))}}
        return {"type": "Patient", "display": f"Row {position} of the request"}

    def _assessment(self, subject: Element, prediction: Prediction, now: datetime) -> Element:
        start, notes = self.options.start or now, list(self._notes(prediction))
        notes += [_UNRESOLVED] if _RELATIVE.fullmatch(subject.get("reference", "")) else []
        if withheld := prediction.withheld:
            parts, risks = [], [f"No risk is given. {withheld.message}"]
            notes = [*risks, *notes]
        else:
            parts, reach = list(self._predictions(prediction, start)), prediction.interval
            within = f" (95% interval {percent(reach.low)} to {percent(reach.high)})" if reach else ""
            at = spread.output if isinstance(spread := self.model.uncertainty, BootstrapSpread) else 0
            risks = [
                f"{part['outcome']['text']}: {percent(part['probabilityDecimal'] / 100)}{within * (k == at)}."
                for k, part in enumerate(parts[: len(self.model.classes) or 1])
            ]
        # Many systems show a clinician the narrative alone.
        said = [*risks, *self._if_known(prediction), *(notice.message for notice in prediction.warnings)]
        summary = _string(" ".join(said))
        return (
            {
                "resourceType": "RiskAssessment",
                "text": {
                    "status": "generated",
                    "div": f'<div xmlns="http://www.w3.org/1999/xhtml">{html.escape(summary)}</div>',
                },
                "status": "cancelled" if withheld else "final",
                "method": {
                    "coding": [{"system": "urn:plurisk:id", "code": self.target.id}],
                    "text": self._method,
                },
                "subject": subject,
                "occurrenceDateTime": _date(now),
            }
            | ({"prediction": parts} if parts else {})
            | ({"note": [{"text": _markdown(note)} for note in notes]} if notes else {})
        )

    def _predictions(self, prediction: Prediction, start: datetime) -> Iterator[Element]:
        """An element holds a number or a range, never both, so a set's range has one of its own."""
        if prediction.probabilities is None:
            yield self._event(None, start) | {"probabilityDecimal": _percent(cast(float, prediction.value))}
        for name, risk in (prediction.probabilities or {}).items():
            yield self._event(name, start) | {"probabilityDecimal": _percent(risk)}
        if isinstance(prediction, SetPrediction):
            assert prediction.low is not None
            assert prediction.high is not None
            ends = {"low": prediction.low, "high": prediction.high}
            yield self._event(self.target.forecaster.explained_class, start) | {
                "probabilityRange": {
                    end: {"value": _percent(risk), **_PERCENT} for end, risk in ends.items()
                },
                "rationale": "The lowest and the highest risk among the set's "
                f"{self._members}. This is no confidence interval.",
            }
        for one in prediction.risks or ():
            if one.value is not None and one.horizon != getattr(self.model.question.outcome, "horizon", None):
                yield self._event(None, start, one.horizon) | {"probabilityDecimal": _percent(one.value)}
        if curve := prediction.curve:
            for time, risk in zip(curve.times, curve.risk, strict=True):
                yield self._event(None, start, time) | {"probabilityDecimal": _percent(risk)}

    def _event(self, class_: str | None, start: datetime, time: float | None = None) -> Element:
        outcome, unit, phrases = self.model.question.outcome, self._time_unit, Phrases.of(self.model.question)
        if not isinstance(outcome, TimeToEvent):
            code = joined(each_code(outcome.positive), "or") if isinstance(outcome, Binary) else class_
            return {"outcome": {"text": _string(phrases.event_label or f"{outcome.column} = {code}")}}
        time = outcome.horizon if time is None else time
        span = f"within {duration(time, unit)}" if unit else f"by {outcome.time} = {plain(time)}"
        event = phrases.event_label or f"{outcome.event} = {joined(each_code(outcome.positive), 'or')}"
        # With no period at all, FHIR would take the risk to be for life.
        end = {"end": _date(_after(start, time * DAYS[unit]))} if unit else {"_end": _UNKNOWN}
        return {
            "outcome": {"text": _string(f"{event} {span}")},
            "whenPeriod": {"start": _date(start), **end},
        }

    def _if_known(self, prediction: Prediction) -> Iterator[str]:
        class_ = self.target.forecaster.explained_class or prediction.value
        it = f"the probability of '{class_}'" if self.model.classes else "it"
        for one in prediction.if_known:
            span = f"{percent(one.low)} to {percent(one.high)}"
            yield f"Once '{one.feature}' is measured, {it} could be {span}."

    def _notes(self, prediction: Prediction) -> Iterator[str]:
        yield from (notice.message for notice in prediction.warnings)
        yield from self._if_known(prediction)
        if isinstance(prediction, SetPrediction) and prediction.crosses_threshold and self.threshold:
            threshold = exact_percent(self.threshold)
            if (prediction.low or 0) < self.threshold <= (prediction.high or 0):
                yield f"Some models in the set reach the threshold of {threshold}, and some don't."
            if names := [one.feature for one in prediction.if_known if one.low < self.threshold <= one.high]:
                yield f"Measuring {quoted(names)} could put the risk on either side of {threshold}."
        if isinstance(self.model.question.outcome, TimeToEvent) and self._time_unit is None:
            yield "The period's end has no date, since nothing gives the horizon's unit of time."


def _after(start: datetime, days: float) -> datetime:
    try:
        return start + timedelta(days=days)
    except OverflowError:
        raise InputError(
            "The period would end after the year 9999. Check the unit.", "/fhir/time_unit"
        ) from None


def _date(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


def _percent(risk: float) -> float:
    return round(100 * risk, 10)


def _string(text: str) -> str:
    """FHIR's strings hold no control characters."""
    return re.sub(r"[\x00-\x1f]", " ", text)


def _markdown(text: str) -> str:
    """A note is Markdown, in which a column's name could otherwise be a link or a tag."""
    return re.sub(r"[\\`*_\[\]<>&~|]", r"\\\g<0>", _string(text))
