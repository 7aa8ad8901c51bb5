"""A published regression: by its coefficients, or as the equation route writes one."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, JsonValue

from plurisk.core.cohort.outcome.kinds import Observed, Outcome, TimeToEvent
from plurisk.core.cohort.outcome.times import duration
from plurisk.core.encoding.gaps import Gaps
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.imported.base import Brought, Import, check_outcome, time_factor
from plurisk.core.families.imported.coefficients import Coefficients
from plurisk.core.families.imported.terms import weighted_sums
from plurisk.core.models.averaging import SERVING_EFFORT
from plurisk.core.models.compound_incidence import StratifiedIncidence, Subdistribution
from plurisk.core.models.equations.form import Baseline, LinkName, Score, Variable
from plurisk.core.models.imported_parts import AtHorizon
from plurisk.core.models.incidence import CumulativeIncidence
from plurisk.core.models.links import Antilog, Calibrated, Identity, Link, NotNegative, Sigmoid, Softmax
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.spelling import LARGEST
from plurisk.core.tables.table import Table
from plurisk.core.values import Notice

_MOST_CAUSES = 6
_OUTCOMES: dict[LinkName, tuple[str, ...]] = {
    "identity": ("continuous",),
    "not_negative": ("continuous",),
    "log": ("continuous",),
    "logit": ("binary", "time_to_event"),
    "softmax": ("multiclass",),
    "hazards": ("time_to_event", "binary"),
    "subdistribution": ("time_to_event", "binary"),
}


class Equation(Import, Coefficients):
    """Give `coefficients`, or else every field of what `GET /v1/models/{id}/equation` answers."""

    family: Literal["equation"] = "equation"
    baseline_survival: float | None = Field(
        None, gt=0, lt=1, description="For Cox: at the horizon, of a patient whose score is 0."
    )

    link: LinkName | None = Field(None, description="By default, what suits the outcome.")
    variables: list[Variable] = Field(default_factory=list, max_length=20_000)
    scores: Annotated[list[Score], Field(min_length=1, max_length=50)] | None = None
    most: float | None = Field(None, gt=0, description="With the link `log`: the highest prediction.")
    horizon: float | None = Field(None, gt=0)
    end: float | None = Field(None, gt=0)
    strata: str | None = None
    baselines: list[Baseline] = Field(default_factory=list, max_length=1000)
    population: Where = Field(default_factory=list, description="Whom it is for.")
    outcome: Outcome | None = Field(None, description="What the equation was made to predict.")
    model_id: str | None = Field(None, max_length=100, description="The model that it was exported from.")
    text: str | None = Field(None, description="Not read.")
    sql: str | None = Field(None, description="Not read.")
    warnings: list[Notice] = Field(default_factory=list, description="Not read.")

    def settings(self) -> dict[str, JsonValue]:
        long = ("variables", "scores", "baselines", "outcome", "text", "sql", "warnings")
        return {name: value for name, value in super().settings().items() if name not in long}

    def bring(self, table: Table, observed: Observed) -> Brought:
        short = {*Coefficients.model_fields, "baseline_survival"}
        given = self.model_dump(include=short, exclude_defaults=True)
        if self.scores is not None and given:
            raise InputError(f"An equation with scores is whole, so leave out {quoted(given)}.", "/scores")
        if self.scores is None and (self.variables or self.strata or self.baselines or not self.coefficients):
            raise InputError("Give either coefficients, or scores with their variables.", "/coefficients")
        warnings: list[Notice] = []
        variables, scores = self.variables, self.scores or []
        if self.scores is None:
            variables, scores, warnings = self.written_out(table)
        if self.outcome:
            check_outcome(self.outcome, observed.outcome, any_horizon=bool(self.baselines))
        sums = weighted_sums(variables, scores, self.strata, table, observed.known)
        levels = next((one.levels or [] for one in variables if one.name == self.strata), None)
        link = self._link(observed, len(scores), levels)
        if self.baseline_survival and getattr(observed.outcome, "competing", None):
            message = (
                "An ordinary Cox equation gives the risk as if no competing event could happen, so it runs "
                "high where those are common. One by Fine and Gray's model doesn't."
            )
            warnings.append(Notice(code="competing_events_ignored", message=message))
        function = Pipeline(sums.encoder, sums.predictor, link)
        if scores[0].points:
            if not isinstance(link, Sigmoid):
                raise InputError("An equation of points has the link 'logit'.", "/link")
            total = Linear(sums.predictor.weights, np.zeros(1))
            link = Calibrated(np.array([[scores[0].per_point]]), sums.predictor.bias)
            function = Pipeline(sums.encoder, total, link)
        return Brought(
            sums.features,
            function,
            sums.conventions.model_copy(update={"population": self.population}),
            [*warnings, *sums.warnings],
            gaps=partial(Gaps.of, kept=sums.ruled, effort=SERVING_EFFORT),
            unfollowed=sums.unfollowed,
        )

    def _link(self, observed: Observed, scores: int, strata: list[str] | None) -> Link:
        kind, name = observed.target.kind, self.link
        if name is None and (self.baseline_survival or self.baselines):
            name = "hazards"
        if name is None and kind == "time_to_event":
            raise InputError(
                "For a time to event, give a Cox equation's baseline_survival at the horizon, or the link "
                "'logit' if the equation gives the log odds of the event by then.",
                "/baseline_survival",
            )
        name = name or next(one for one, kinds in _OUTCOMES.items() if kind in kinds)
        if kind not in _OUTCOMES[name]:
            raise InputError(f"The link '{name}' doesn't predict a {kind} outcome.", "/link")
        of_hazards = name in ("hazards", "subdistribution")
        if of_hazards != bool(self.baseline_survival or self.baselines) or (strata and name != "hazards"):
            raise InputError(
                "The links 'hazards' and 'subdistribution', and only those, need a baseline. Strata go with "
                "'hazards'.",
                "/link",
            )
        most = {"hazards": _MOST_CAUSES, "subdistribution": 2}.get(name, observed.target.outputs)
        if scores > most or (name == "softmax" and scores < most):
            raise InputError(f"The link '{name}' can't take {scores} scores for this outcome.", "/scores")
        if self.baseline_survival:
            self._own_horizon(observed, any_other=False)
            return AtHorizon(np.array([-np.log(self.baseline_survival)]))
        if of_hazards:
            return self._incidence(observed, scores, strata)
        return {
            "identity": Identity(),
            "not_negative": NotNegative(),
            "log": Antilog(self.most or LARGEST),
            "logit": Sigmoid(),
            "softmax": Softmax(),
        }[name]

    def _own_horizon(self, observed: Observed, *, any_other: bool) -> float | None:
        """The question's, or for a binary outcome the equation's."""
        if not isinstance(outcome := observed.outcome, TimeToEvent):
            return self.horizon
        if not any_other and self.horizon and self.horizon != outcome.horizon:
            raise InputError(
                f"The baseline survival is at {duration(self.horizon, None)}, and the question's horizon is "
                f"{duration(outcome.horizon, outcome.unit)}.",
                "/horizon",
            )
        return outcome.horizon

    def _incidence(self, observed: Observed, scores: int, strata: list[str] | None) -> Link:
        horizon, unit = (
            self._own_horizon(observed, any_other=True),
            time_factor(self.outcome, observed.outcome),
        )
        if horizon is None or self.end is None:
            raise InputError("An equation with baselines needs its horizon and its end.", "/end")
        if horizon > (end := self.end * unit):
            raise InputError(f"The baseline ends at {duration(end, None)}, before the horizon.", "/end")
        if [one.stratum for one in self.baselines] != ([*strata] if strata else [None]):
            raise InputError("Give one baseline, or one for each level of strata in order.", "/baselines")
        parts = []
        for k, one in enumerate(self.baselines):
            if [len(own) for own in one.hazards] != [len(one.times)] * scores:
                raise InputError("A baseline has a hazard for each score at each time.", f"/baselines/{k}")
            times, hazards = np.array(one.times, dtype=np.float64) * unit, np.array(one.hazards).T
            if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
                raise InputError("A baseline's times must rise.", f"/baselines/{k}/times")
            if not (np.isfinite(hazards) & (hazards >= 0)).all():
                raise InputError("A hazard is a number of 0 or more.", f"/baselines/{k}/hazards")
            parts.append(CumulativeIncidence(times, hazards, horizon, end))
        if self.link == "subdistribution":
            (both,) = parts
            each = (
                CumulativeIncidence(both.times, both.hazards[:, [k]], horizon, end) for k in range(scores)
            )
            return Subdistribution(tuple(each), horizon, end)
        return StratifiedIncidence(tuple(parts), horizon, end) if strata else parts[0]
