"""A search as it is asked for, and the trials that a random one draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Annotated, Any, Self, get_args

import numpy as np
from pydantic import Discriminator, Field, JsonValue, Tag, ValidationError

from plurisk.core.cohort.intervals import from_each_row, refuse_changing
from plurisk.core.cohort.outcome.event_codes import settle_class
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import InputError, quoted
from plurisk.core.explain.explained import Profile
from plurisk.core.families.base import Choice, Family, Range, SearchSpace
from plurisk.core.families.catalogue import FAMILIES, check_family
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limit, Limits
from plurisk.core.metrics.scoring import check_metric, metrics_of, proper_loss
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.membership import Keep, Top
from plurisk.core.rashomon.portfolio import PORTFOLIO_FAMILIES, Path, Portfolio
from plurisk.core.rashomon.results import Strategy
from plurisk.core.values import Cell, Metric, Monotone, Spec, derive_seed

FamilyName = Annotated[str, Field(json_schema_extra={"enum": list(FAMILIES)})]


def _form(given: object) -> str | None:
    if isinstance(given, dict):
        return "choice" if "values" in given else "range"
    forms: dict[type, str | None] = {Range: "range", Choice: "choice", list: None}
    return forms.get(type(given), "fixed")


_FORMS = 'Give {"low": ..., "high": ...} for a range, {"values": [...]} for a choice, or a single value'
Span = Annotated[
    Annotated[Range, Tag("range")] | Annotated[Choice, Tag("choice")] | Annotated[Cell, Tag("fixed")],
    Discriminator(_form, custom_error_type="span", custom_error_message=_FORMS),
]


@dataclass(frozen=True)
class Candidate:
    """A trial's settings and seed. They follow from the request alone, never from who runs the trial."""

    trial: int
    family: Family
    seed: int


class Search(Spec):
    strategy: Strategy = Field(
        "portfolio",
        description="A portfolio tries sensible settings of several families. It has its own defaults: all "
        "those families, a proper loss, and the keep rule `indistinguishable`. If none is named, `trials`, "
        "`search_space`, `racing`, `metric` or a family that the portfolio lacks selects `random`.",
    )
    families: list[FamilyName] = Field(["xgboost"], min_length=1)
    trials: int = Field(160, ge=1)
    metric: Metric | None = Field(None, description="By default, the one that fits the outcome.")
    keep: Keep = Top(rule="top")
    racing: bool = Field(
        False, description="Drop a trial between folds once it can't plausibly enter the set."
    )
    profile: Profile = Profile()
    search_space: dict[str, dict[str, Span]] = Field(
        default_factory=dict, description="By family and setting: a range, a list of values, or one value."
    )
    monotone: Monotone = Field(default_factory=dict, description="Constraints for every trial. XGBoost only.")

    @property
    def ranking(self) -> Metric:
        """The metric, once settled."""
        assert self.metric is not None
        return self.metric

    def settle(self, design: CohortDesign, limits: Limits) -> Self:
        """Refuse what can't be searched, and fill in the defaults."""
        limits.enforce(Limit.TRIALS, self.trials, "trials in a search", "/trials")
        refuse_changing(
            design.target, "A search", "/outcome", from_each_row(design.question, design.patients)
        )
        settled = self.model_copy(update={"strategy": self._strategy_for(design)})
        settled = settled._with_portfolio_defaults(design) if settled.strategy == "portfolio" else settled
        metric = settled.metric or metrics_of(design.target)[0]
        check_metric(metric, design.target)
        settled._check(design, limits)
        target = design.target
        sizes = np.bincount(target.strata, minlength=target.outputs).astype(np.float64)
        chosen = settle_class(self.profile.class_, target.classes, lambda: sizes, "/profile/class")
        profile = self.profile.model_copy(update={"class_": chosen})
        return settled.model_copy(update={"metric": metric, "profile": profile})

    def _strategy_for(self, design: CohortDesign) -> Strategy:
        sent = self.model_fields_set
        if "strategy" in sent:
            return self.strategy
        if "trials" in sent or self.search_space or self.racing or self.metric:
            return "random"
        paths = _portfolio(design).first_round()
        lacking = "families" in sent and set(self.families) - {path[0].family for path in paths}
        return "random" if lacking else "portfolio"

    def _with_portfolio_defaults(self, design: CohortDesign) -> Self:
        kind = design.target.kind
        able = [name for name, cls in FAMILIES.items() if cls in PORTFOLIO_FAMILIES and kind in cls.outcomes]
        if kind == "time_to_event":
            able.remove(NeuralNetwork().family)
        if design.target.follow_up and design.target.follow_up.entry is not None:
            able = [name for name in able if name not in (XGBoost().family, RandomForest().family)]
        bound = bool(design.question.constraints)
        defaults = {
            "families": [XGBoost().family]
            if self.monotone
            else [n for n in able if FAMILIES[n].constrainable or not bound],
            "keep": Indistinguishable(rule="indistinguishable"),
        }
        unset = {name: value for name, value in defaults.items() if name not in self.model_fields_set}
        settled = self.model_copy(update=unset | {"metric": self.metric or proper_loss(design.target)})
        if stray := [name for name in settled.families if name not in able]:
            raise InputError(
                f"The portfolio for a {kind} outcome has no {quoted(stray)}. It has {quoted(able)}.",
                "/families",
            )
        if settled.ranking != proper_loss(design.target, settled.ranking):
            raise InputError(
                f"A portfolio ranks by a proper loss, since {settled.ranking} can't tell whether risks are "
                "right. Leave metric out.",
                "/metric",
            )
        for name, given in (("search_space", self.search_space), ("racing", self.racing)):
            if given:
                raise InputError(f"{name} is a setting of the random strategy alone.", f"/{name}")
        return settled

    def _check(self, design: CohortDesign, limits: Limits) -> None:
        if self.racing and isinstance(self.keep, Indistinguishable):
            raise InputError(
                "The rule 'indistinguishable' compares trials on every patient, so it can't race.", "/racing"
            )
        if stray := [name for name in self.search_space if name not in self.families]:
            raise InputError(
                f"search_space names {quoted(stray)}, which is not in families.", "/search_space"
            )
        if self.monotone and any(FAMILIES.get(name) is not XGBoost for name in self.families):
            raise InputError("Only the family 'xgboost' can keep monotone constraints.", "/monotone")
        if self.trials < len(set(self.families)):
            raise InputError("There are fewer trials than families. Each family needs one.", "/trials")
        for position, name in enumerate(self.families):
            if name not in FAMILIES:
                raise InputError(
                    f"There is no family '{name}'. The families are {quoted(FAMILIES, 20)}.",
                    f"/families/{position}",
                )
            for family in self._extremes(name):
                # A portfolio chooses the likelihood itself.
                own = (
                    {"likelihood": _portfolio(design).likelihoods[0]} if self.strategy == "portfolio" else {}
                )
                try:
                    check_family(family.model_copy(update=own), design, limits, "")
                except InputError as error:
                    if error.pointer not in ("/monotone", "/expectations"):
                        error.pointer = f"/families/{position}"
                    raise
        self.candidates(design.question.seed)

    def admitted(self, paths: Sequence[Path], tried: Sequence[Family] = ()) -> list[Path]:
        """Of a portfolio's paths, what is new, is of the families asked for, and fits within `trials`."""
        seen, kept = list(tried), []
        for path in paths:
            if path[0].family not in self.families:
                continue
            held = [
                one.model_copy(update={"monotone": self.monotone}) if self.monotone else one for one in path
            ]
            if new := [one for one in held if one not in seen][: self.trials - len(seen)]:
                seen += new
                kept.append(new)
        return kept

    def candidates(self, seed: int) -> list[Candidate]:
        """Families take turns. One with nothing to draw gets a single trial, and repeats count once."""
        spaces = {name: self._space(name) for name in self.families}
        single = [name for name, space in spaces.items() if all(map(_is_fixed, space.values()))]
        turns = islice(cycle(name for name in spaces if name not in single), self.trials - len(single))
        distinct: dict[str, Family] = {}
        for turn, name in enumerate([*single, *turns]):
            rng = np.random.default_rng(derive_seed(seed, 1, turn))
            drawn = {
                setting: span.draw(rng, _is_whole(name, setting)) for setting, span in spaces[name].items()
            }
            family = self._family(name, drawn)
            distinct.setdefault(family.model_dump_json(), family)
        return [
            Candidate(trial, family, trial_seed(seed, trial))
            for trial, family in enumerate(distinct.values())
        ]

    def _space(self, name: str) -> SearchSpace:
        given = self.search_space.get(name, {}).items()
        overrides = {
            key: span if isinstance(span, Range | Choice) else Choice(values=[span]) for key, span in given
        }
        return FAMILIES[name].search_space | overrides

    def _extremes(self, name: str) -> Iterator[Family]:
        """The family with each setting at each end of its range, so that no luck of the draw is needed."""
        ends = {setting: _ends(span, _is_whole(name, setting)) for setting, span in self._space(name).items()}
        first = {setting: values[0] for setting, values in ends.items()}
        yield self._family(name, first)
        for setting, values in ends.items():
            yield from (self._family(name, first | {setting: value}) for value in values[1:])

    def _family(self, name: str, settings: dict[str, Any]) -> Family:
        try:
            return FAMILIES[name].model_validate(
                settings | ({"monotone": self.monotone} if self.monotone else {})
            )
        except ValidationError as error:
            found = error.errors()[0]
            setting = "/".join(map(str, found["loc"][:1]))
            known = [field for field in FAMILIES[name].model_fields if field != "family"]
            reason = f"There is no such setting. There are {quoted(known, 20)}"
            reason = reason if found["type"] == "extra_forbidden" and len(found["loc"]) == 1 else found["msg"]
            raise InputError(
                f"search_space of {name}, '{setting}': {reason}.", f"/search_space/{name}/{setting}"
            ) from None


def _portfolio(design: CohortDesign) -> Portfolio:
    return Portfolio(design.target, len(design.question.features or ()), bool(design.question.constraints))


def trial_seed(seed: int, trial: int) -> int:
    return derive_seed(seed, 2, trial)


def _is_fixed(span: Range | Choice) -> bool:
    return span.low == span.high if isinstance(span, Range) else len(span.values) == 1


def _is_whole(name: str, setting: str) -> bool:
    def mentions(annotation: object, kind: type) -> bool:
        return annotation is kind or any(mentions(part, kind) for part in get_args(annotation))

    field = FAMILIES[name].model_fields.get(setting)
    return field is not None and mentions(field.annotation, int) and not mentions(field.annotation, float)


def _ends(span: Range | Choice, whole: bool) -> list[JsonValue]:
    if isinstance(span, Choice):
        return span.values
    return [int(end) if whole and end.is_integer() else end for end in (span.low, span.high)]
