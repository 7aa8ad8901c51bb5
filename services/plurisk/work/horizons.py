"""Which curves a model serves, and at which of its horizons they are borne out."""

from dataclasses import replace

from plurisk.core.cohort.outcome.kinds import horizons_of
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import AtHorizon
from plurisk.core.evaluate.served import served_horizons
from plurisk.core.families.horizons import with_own_curves, with_timing
from plurisk.core.families.training import Trained
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Notice
from plurisk.core.wording import joined
from plurisk.findings.horizons import miscalibrated_horizons

Judged = tuple[Trained, list[AtHorizon]]


def with_horizons(
    prepared: PreparedCohort, trained: Trained, seed: int, *, curves: bool = False, as_it_is: bool = False
) -> Judged:
    """A timing is fitted for further horizons, or for `curves` alone.

    A pipeline keeps curves of its own, unless they fail at a horizon and it needn't stay `as_it_is`.
    """
    function, horizons = trained.model.pipeline, horizons_of(prepared.question.outcome)
    if prepared.cohort.target.follow_up is None or not (horizons or curves):
        return trained, []
    if not (isinstance(function, Pipeline) and function.curve_span):
        return _judged(prepared, with_timing(prepared, trained))
    own = _judged(prepared, with_own_curves(prepared, trained, seed))
    unfit = own[0].model.unfit_horizons
    if not unfit or as_it_is or trained.settings.get("follow_up") == "all":
        return own
    timed, judged = _judged(prepared, with_timing(prepared, trained))
    if len(timed.model.unfit_horizons) >= len(unfit):
        return own
    message = (
        f"Its own baseline hazard gave no sound risk {_when(prepared, unfit)}. So the risks at further "
        "horizons, and its curves, come from hazard ratios that change over time, drawn through its own risk "
        "at the main horizon. Its coefficients give that risk alone."
    )
    return replace(timed, warnings=[*timed.warnings, Notice(code="curves_refitted", message=message)]), judged


def _judged(prepared: PreparedCohort, trained: Trained) -> Judged:
    model, span = trained.model, trained.model.curve_span
    assert span
    judged = served_horizons(model, prepared.cohort, trained.validation.risks)
    beyond = [one.horizon for one in judged if one.horizon > span.end]
    # Whether the model serves at all is decided at its main horizon.
    unfit = tuple(sorted({*miscalibrated_horizons(judged), *beyond} - {span.horizon}))
    message = f"The risk {_when(prepared, unfit)} is miscalibrated out of fold, or lies beyond follow-up."
    warnings = [*trained.warnings, *[Notice(code="unfit_horizon", message=message)] * bool(unfit)]
    return replace(trained, model=replace(model, unfit_horizons=unfit), warnings=warnings), judged


def _when(prepared: PreparedCohort, horizons: tuple[float, ...]) -> str:
    return joined(list(map(Phrases.of(prepared.question).within, horizons)), "or")
