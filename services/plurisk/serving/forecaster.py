"""All that a model, a set or a study says of patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.cohort.new_patients.row_warnings import Shared, shared_warnings
from plurisk.core.cohort.outcome.kinds import horizons_of, without_horizons
from plurisk.core.cohort.titles import Phrases
from plurisk.core.encoding.gaps import DRAWS, Unknowns
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.if_known import MOST_RANGES, IfKnown
from plurisk.core.models.missing_values import row_rules
from plurisk.core.models.model import Model
from plurisk.core.models.panel import Panel
from plurisk.core.models.survival import at_horizon, incidence
from plurisk.core.models.withholding import NOT_FINITE, Gate
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats, Ints, Notice, finite
from plurisk.core.wording import joined
from plurisk.schemas.predictions import Withheld

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Answers:
    """The `outputs` (rows, C), and as (rows, 2) any `interval` and any `extremes` of the members.

    `if_known` (rows, 3 × ranges) has each range's feature and its ends. `risks` (rows, 3 × horizons) has
    each one's value and interval. NaN is no answer.
    """

    outputs: Floats
    interval: Floats | None
    extremes: Floats | None
    if_known: Floats | None = None
    risks: Floats | None = None

    def placed(self, rows: Ints, count: int) -> "Answers":
        """As these `rows` of so many."""

        def spread(values: Floats) -> Floats:
            every = np.full((count, values.shape[1]), np.nan)
            every[rows] = values
            return every

        return Answers(*(None if one is None else spread(one) for one in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Forecast:
    """`patients` are the rows as they were answered. A row with any of the `withheld` has no answer.

    The `reasons` to withhold are those too, or under force among the `warnings`.
    """

    patients: Patients
    answers: Answers
    reasons: list[Shared]
    withheld: list[Shared]
    warnings: list[Shared]


class Forecaster:
    """All that a model, a set or a study says of patients. It is quickest when it is kept and asked again.

    The `base` gives the value, and if `with_interval`, its interval. Any `members` read the same matrix, and
    give the range. `caveats` go with every patient.
    """

    def __init__(
        self,
        base: Model,
        members: Sequence[PredictionFunction] = (),
        explained_class: str | None = None,
        caveats: Sequence[Notice] = (),
        *,
        with_interval: bool = True,
    ) -> None:
        assert base.gaps
        assert base.influence
        self.base, self.members, self.explained_class, self.caveats = base, members, explained_class, caveats
        self._gaps, self._influence = base.gaps, base.influence
        self._output = 0 if explained_class is None else base.classes.index(explained_class)
        self.gate = Gate(base, members)
        self.rules = row_rules([base, *(replace(base, pipeline=member) for member in members)])
        self._uncertainty = spread = base.uncertainty if with_interval else None
        spread_over = spread.functions(base.pipeline) if isinstance(spread, BootstrapSpread) else ()
        self.panel = Panel([base.pipeline, *members, *spread_over])
        # The refits behind an interval are many, and are spared the draws.
        self._drawn_panel = Panel([base.pipeline, *members]) if spread_over else self.panel
        own = Panel([base.pipeline]) if members else self._drawn_panel
        self.horizons = horizons_of(base.question.outcome)
        self._at_horizons = [] if base.timing else list(map(self._at, range(len(self.horizons))))
        self._if_known = IfKnown(
            lambda rows: own.combine(own.parts(rows).mean(axis=2))[0], base.influence, base.gaps
        )

    def _at(self, place: int) -> "Forecaster":
        """For one of the horizons of a pipeline with its own curves."""
        base = self.base
        own = replace(
            base,
            question=base.question.model_copy(update={"outcome": without_horizons(base.question.outcome)}),
            pipeline=at_horizon(base.pipeline, self.horizons[place]),
            uncertainty=base.by_horizon[place] if self._uncertainty and base.by_horizon else None,
        )
        return Forecaster(own)

    @classmethod
    def of_set(
        cls, members: Sequence[Model], explained_class: str | None, caveats: Sequence[Notice] = ()
    ) -> Self:
        pipelines = [one.pipeline for one in members]
        return cls(members[0], pipelines, explained_class, caveats, with_interval=False)

    @classmethod
    def of_study(cls, consensus: Model, explained_class: str | None, caveats: Sequence[Notice]) -> Self:
        assert isinstance(consensus.pipeline, Average)
        return cls(consensus, consensus.pipeline.members, explained_class, caveats)

    def forecast(self, patients: Patients, force: bool = False, also: Sequence[Shared] = ()) -> Forecast:
        """`also` are more reasons to withhold. With `force`, every reason is only a warning."""
        screened = self.gate.screen(patients)
        screened = replace(screened, reasons=[*screened.reasons, *also]) if also else screened
        patients, reasons, count = screened.patients, screened.reasons, len(patients.matrix)
        warnings = list(shared_warnings(patients, self.base.features, self.rules))
        withheld = [] if force else reasons
        if withheld:
            rows = np.flatnonzero(~screened.withheld)
            answers = self.answers(patients.matrix[rows]).placed(rows, count)
            warnings = [(notices, np.where(screened.withheld, -1, which)) for notices, which in warnings]
        else:
            answers, warnings = self.answers(patients.matrix), [*reasons, *warnings]
        if (broken := np.isnan(answers.outputs[:, 0])).any():
            why = [NOT_FINITE], np.where(broken & (force | ~screened.withheld), 0, -1)
            reasons, withheld = [*reasons, why], [*withheld, why]
        caveats = [([one], np.zeros(count, np.int64)) for one in self.caveats]
        if answers.risks is not None and self.base.unfit_horizons:
            caveats.append(([self._unfit(answers.risks, force)], np.where(broken, -1, 0)))
        return Forecast(patients, answers, reasons, withheld, [*caveats, *warnings])

    def _unfit(self, risks: Floats, force: bool) -> Notice:
        """Withholds, in place, the risks that weren't borne out. A consensus always answers."""
        unfit, phrases = self.base.unfit_horizons, Phrases.of(self.base.question)
        if not (answered := force or isinstance(self.base.pipeline, Average)):
            risks[:, np.repeat(np.isin(self.horizons, unfit), 3)] = np.nan
        message = (
            f"The model's risk {joined(list(map(phrases.within, unfit)), 'or')} wasn't borne out in its own "
            f"cohort. {'Take it as rough.' if answered else 'So none is given.'}"
        )
        return Notice(code="unfit_horizon", message=message)

    def answers(self, matrix: Floats) -> Answers:
        if not len(matrix):
            none = np.empty((0, 2))
            return Answers(np.empty((0, len(self.base.classes) or 1)), None, none if self.members else None)
        if len(matrix) <= _BLOCK_ROWS:
            return self._answers(matrix)
        parts = map_blocks(lambda rows: self._answers(matrix[rows], wide=True), len(matrix), _BLOCK_ROWS)
        each = zip(*(vars(part).values() for part in parts), strict=True)
        return Answers(*(None if own[0] is None else np.concatenate(own) for own in each))  # type: ignore[arg-type]

    def _answers(self, matrix: Floats, wide: bool = False) -> Answers:
        """If `wide`, there is room for ranges though no row has a gap."""
        gaps, middle, blocks = self._gaps, matrix, []
        if np.isnan(matrix).any():
            middle, blocks = matrix.copy(), list(gaps.unknowns(matrix, self._if_known.candidates(matrix)))
        for one in blocks:
            middle[one.rows] = gaps.completed(matrix, one.filling(one.mean[:, None]))[:, 0]
        outputs = self.panel.predict(middle)
        own, rest = outputs[: 1 + len(self.members)], outputs[1 + len(self.members) :]
        interval = extremes = None
        if isinstance(self._uncertainty, BootstrapSpread):
            interval = self._uncertainty.interval_from(rest)
        elif self._uncertainty:
            interval = self._uncertainty.interval(self.base.pipeline, middle)
        ranges = np.full((len(matrix), 3 * MOST_RANGES), np.nan) if blocks or wide else None
        for one in blocks:
            assert ranges is not None
            self._average(matrix, one, own, interval)
            ranges[one.rows] = self._ranges(matrix, one, own[0, one.rows])
        if not np.isfinite(own).all():
            own[:, ~np.isfinite(own).all(axis=(0, 2))] = np.nan
        if self.members:
            members = own[1:, :, self._output]
            extremes = np.column_stack([members.min(axis=0), members.max(axis=0)])
        risks = self._risks(matrix, middle, own[0, :, 0], interval) if self.horizons else None
        return Answers(own[0], interval, extremes, ranges, risks)

    def _risks(self, matrix: Floats, middle: Floats, value: Floats, interval: Floats | None) -> Floats:
        """A timing's uncertainty is independent of that at the main horizon, and adds to it."""
        risks, timing = np.full((len(matrix), len(self.horizons), 3), np.nan), self.base.timing
        for k, one in enumerate(self._at_horizons):
            own = one._answers(matrix)
            risks[:, k, :1], risks[:, k, 1:] = own.outputs, np.nan if own.interval is None else own.interval
        if timing:
            times, level = np.array(self.horizons), self._influence.level
            course = incidence(timing, self._gaps, matrix, times)
            risks[..., 0] = timing.anchored(course, value)[:, 0]
            if interval is not None and timing.refits:
                fits = [
                    timing.anchored(one.incidence(middle, times), value)[:, 0]
                    for one in (timing, *timing.refits)
                ]
                centre, ends = (
                    level(risks[..., :1]),
                    [timing.anchored(course, end)[:, 0] for end in interval.T],
                )
                chance = timing.reach(level(np.array(fits[1:])) - level(fits[0]))
                reach = np.hypot(level(np.stack(ends, axis=2)) - centre, chance[..., None])
                risks[..., 1:] = self._influence.output(centre + reach * [-1, 1])
        return risks.reshape(len(matrix), -1)

    def _average(self, matrix: Floats, unknowns: Unknowns, own: Floats, interval: Floats | None) -> None:
        """In place, from the answers at the middle of what the gaps could be to those over all of it.

        The interval moves with the value, and widens as if the draws were so many independent patients.
        """
        filling = unknowns.filling(unknowns.draws()).take(self._gaps.drawn(matrix[unknowns.rows]).any(axis=1))
        if not len(rows := filling.rows):
            return
        parts, level = self._drawn_panel.parts(self._gaps.completed(matrix, filling)), self._influence.level
        output = self._uncertainty.output if isinstance(self._uncertainty, BootstrapSpread) else 0
        before = level(own[0, rows, output, None])
        own[:, rows] = self._drawn_panel.combine(parts.mean(axis=2))
        if interval is not None:
            spread = level(self._drawn_panel.combine(parts)[0, ..., output]).std(axis=1, keepdims=True)
            reach = np.hypot(level(interval[rows]) - before, Z_95 * spread / math.sqrt(DRAWS))
            interval[rows] = self._influence.output(level(own[0, rows, output, None]) + reach * [-1, 1])

    def _ranges(self, matrix: Floats, unknowns: Unknowns, outputs: Floats) -> Floats:
        output = (
            outputs.argmax(axis=1) if self.explained_class is None else np.full(len(outputs), self._output)
        )
        return self._if_known.ranges(matrix, unknowns, outputs[np.arange(len(output)), output], output)


def withheld_for(reasons: Sequence[Notice]) -> Withheld | None:
    """One row's, under the first one's code."""
    if not reasons:
        return None
    return Withheld(
        code=reasons[0].code,
        message=" ".join(one.message for one in reasons),
        columns=[*dict.fromkeys(name for one in reasons for name in one.columns)],
    )


def prediction_fields(
    answers: Answers,
    classes: Sequence[str],
    features: Sequence[str],
    threshold: float | None,
    horizons: Sequence[float] = (),
) -> list[dict[str, Any]]:
    """For each row, the figures of its prediction, as JSON holds them."""
    rows: list[dict[str, Any]] = [
        {"value": None}
        if row[0] != row[0]
        else {"value": classes[row.index(max(row))], "probabilities": dict(zip(classes, row, strict=True))}
        if classes
        else {"value": row[0]}
        for row in answers.outputs.tolist()
    ]
    known = [()] * len(rows) if answers.if_known is None else answers.if_known.tolist()
    for row, cells in zip(rows, known, strict=True):
        row["if_known"] = [
            {"feature": features[int(j)], "low": low, "high": high}
            for j, low, high in zip(cells[::3], cells[1::3], cells[2::3], strict=True)
            if j == j and row["value"] is not None
        ]
    if answers.interval is not None:
        for row, (low, high) in zip(rows, answers.interval.tolist(), strict=True):
            if math.isfinite(high - low) and row["value"] is not None:
                row["interval"] = {"low": low, "high": high}
    for row, cells in zip(rows, answers.risks.tolist(), strict=True) if answers.risks is not None else ():
        if row["value"] is not None:
            row["risks"] = [
                {
                    "horizon": one,
                    "value": finite(value),
                    "interval": {"low": low, "high": high} if low <= high else None,
                }
                for one, value, low, high in zip(horizons, cells[::3], cells[1::3], cells[2::3], strict=True)
            ]
    if answers.extremes is not None:
        for row, (low, high) in zip(rows, answers.extremes.tolist(), strict=True):
            row.update(low=None, high=None, crosses_threshold=None)
            if row["value"] is not None:
                row.update(low=low, high=high)
            if row["value"] is not None and threshold is not None:
                row["crosses_threshold"] = any(
                    a["low"] < threshold <= a["high"] for a in (row, *row["if_known"])
                )
    return rows
