"""A points score on one sheet of A4, to be filled in at the bedside."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import StrictUndefined, Template

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.models.equations.form import FeaturePoints, TotalRisk
from plurisk.core.wording import UNDEFINED, counted, joined, percent, plain, sentence, shortened, span, stated
from plurisk.findings.assembly import findings_of_model, scores_of
from plurisk.findings.calibration import calibration_finding
from plurisk.findings.topics import is_warning
from plurisk.reports.rendering import Rendered
from plurisk.reports.sections.record import Datasets
from plurisk.schemas.models import FittedModel

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_FEW_PATIENTS = 5
_MOST_WARNINGS = 3
# In CSS pixels: the printed area, the largest and smallest type, and a column of risks in that type's size.
_WIDTH, _HEIGHT = 703, 1000
_LARGEST_TYPE, _SMALLEST_TYPE = 14.0, 5.0
_RISK_COLUMN = 19.5


class FeatureRow(NamedTuple):
    name: str
    seen: str
    bands: list[tuple[str, int]]


class RiskRow(NamedTuple):
    total: int
    risk: str
    interval: str
    patients: str
    thin: bool


@dataclass(frozen=True)
class Card:
    title: str
    warnings: Sequence[str]
    features: Sequence[FeatureRow]
    totals: Sequence[RiskRow]
    facts: Sequence[tuple[str, str]]
    footer: str

    @property
    def size(self) -> float:
        """The largest type in which it all fits on the page."""
        sizes = (_LARGEST_TYPE - step / 4 for step in range(int(4 * (_LARGEST_TYPE - _SMALLEST_TYPE))))
        return next((size for size in sizes if self._height(size) * size <= _HEIGHT), _SMALLEST_TYPE)

    @property
    def risks(self) -> list[Sequence[RiskRow]]:
        rows = self._risk_rows(self.size)
        return [self.totals[start : start + rows] for start in range(0, len(self.totals), rows)]

    def _risk_rows(self, size: float) -> int:
        return math.ceil(len(self.totals) / int(_WIDTH / size / _RISK_COLUMN))

    def _height(self, size: float) -> float:
        """In the type's own size, by the template's measures and a generous width for a letter."""

        def lines(text: str, share: float, scale: float = 1) -> float:
            letters = (share * _WIDTH / size - 0.8) / (0.56 * scale)
            return 1.3 * scale * math.ceil(len(text) / max(letters, 1))

        def row(own: FeatureRow) -> float:
            bands = max(lines(label, 0.65 / (len(own.bands) - 1)) for label, _ in own.bands[:-1])
            return 0.5 + max(lines(own.name, 0.17) + lines(own.seen, 0.19, 0.85), bands + 1.35)

        return (
            15
            + lines(self.title, 1, 1.7)
            + sum(0.8 + lines(text, 0.96, 0.92) for text in self.warnings)
            + sum(map(row, self.features))
            + 1.5 * self._risk_rows(size)
            + sum(0.3 + lines(text, 0.92, 0.92) for _, text in self.facts)
            + lines(self.footer, 1, 0.85)
        )


def score_card(model: FittedModel, appraisal: Appraisal, datasets: Datasets) -> Rendered:
    """`appraisal` is of its out-of-fold predictions."""
    phrases, findings = Phrases.of(model), findings_of_model(model, appraisal)
    grave = [
        *(one.message for one in findings if one.code == "no_signal" or is_warning(one)),
        *(one.message for one in model.warnings if one.code in ("too_few_patients", "not_validated")),
    ]
    more = ["The model’s full report has more warnings."] * (len(grave) > _MOST_WARNINGS)
    card = Card(
        title=sentence(phrases.title),
        warnings=[*grave[:_MOST_WARNINGS], *more],
        features=[_feature_row(own, phrases) for own in model.points or []],
        totals=list(map(_risk_row, model.risks or [])),
        facts=[
            ("Made for", _made_for(model, appraisal, datasets, phrases)),
            ("How well it did", _performance(model, appraisal)),
            (
                "Reading it",
                "The risks lie on one curve through all totals, and an interval is for a total’s patients "
                f"as a group. Totals in italics had under {_FEW_PATIENTS} patients or a hidden count, so "
                "rest on the curve. The points for “missing” are for a value that can’t be had, and are no "
                "reason to skip a measurement. It has no risk for a category that isn’t listed.",
            ),
        ],
        footer="Points describe a model, not causes. plurisk is analysis software, not a certified medical "
        f"device. Model {model.id}, made {model.created_at:%Y-%m-%d}.",
    )
    return Rendered(_template().render(card=card, policy=_POLICY), _POLICY)


def _feature_row(own: FeaturePoints, phrases: Phrases) -> FeatureRow:
    seen = f"seen {span(*own.seen, lambda value: plain(value, 4))}" if own.seen and not own.two_values else ""
    bands = [(label, band.points) for label, band in zip(own.labels(), own.bands, strict=True)]
    return FeatureRow(shortened(phrases.heading(own.feature), 120), seen, bands)


def _risk_row(own: TotalRisk) -> RiskRow:
    bounds = f"{percent(own.interval.low).rstrip('%')} to {percent(own.interval.high)}"
    patients = UNDEFINED if own.patients is None else f"{own.patients:,}"
    return RiskRow(own.total, percent(own.risk), bounds, patients, (own.patients or 0) < _FEW_PATIENTS)


def _made_for(model: FittedModel, appraisal: Appraisal, datasets: Datasets, phrases: Phrases) -> str:
    text = f"Patients like the {model.patients:,} in {shortened(datasets[model.dataset_id].name, 80)}"
    text += f" ({counted(model.rows_used, 'row')})" * (model.rows_used != model.patients)
    text += f", with {counted(model.events or 0, 'event')} {phrases.horizon}".rstrip()
    if appraisal.baseline:
        censoring = ", allowing for censoring" * (model.outcome.type == "time_to_event")
        text += f": an average risk of {percent(appraisal.baseline.prediction)}{censoring}"
    if phrases.competing:
        text += f". Those with {joined(phrases.competing, 'or')} first count as not having the event"
    return f"{text}. Check it before using it for other patients, or for values outside those seen."


def _performance(model: FittedModel, appraisal: Appraisal) -> str:
    (scores,) = scores_of([model], [appraisal])
    among = f", with the features chosen again among {model.chosen_among:,}" if model.chosen_among else ""
    return (
        f"Each patient was scored by a card made without them{among}. The ROC AUC is "
        f"{stated(model.metrics['roc_auc'])}, where 0.5 is chance and 1 is perfect. "
        f"{calibration_finding(scores).message}"
    )


@cache
def _template() -> Template:
    source = (files("plurisk.reports") / "templates/card.html").read_text(encoding="utf-8")
    return Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
