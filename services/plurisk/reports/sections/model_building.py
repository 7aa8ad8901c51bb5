"""How a model was built, in a paper's words. Each sentence is read from its body."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from plurisk.core.cohort.titles import Phrases
from plurisk.core.families.sparse.teacher import OUTCOMES_SHARE
from plurisk.core.wording import counted, joined, listed, named, plain
from plurisk.findings.names import family_name, metric_name
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet

_TUNED = {"penalty": "penalty", "cost": "cost", "epochs": "number of epochs"}
_TREES = ("xgboost", "random_forest")
_BY_SQUARES = ("linear", "svm", "random_forest")
_BY_HAZARD = ("cox", "neural_cox", "fine_gray")


def building(model: FittedModel, search: RashomonSet | None) -> str:
    """`search` is the one whose members a combined model averages, if it is at hand."""
    if model.origin == "combined":
        return _averaging(model, search)
    if model.origin != "fitted":
        return f"The model was {model.origin}, and not fitted here."
    return " ".join(filter(None, [f"The model was {fitting(model)}.", _how(model), _choosing(model)]))


def selection(model: FittedModel) -> str:
    """Whether the outcome had a say in which predictors the model reads."""
    if model.chosen_among:
        return f"They were chosen by the outcome, among {model.chosen_among:,} candidates."
    if count := model.settings.get("shortlist"):
        return f"Each fit kept the {count} candidates that went best with the outcome in its training rows."
    if model.origin == "combined":
        return "A member may have used the outcome to keep only some of the candidates, as its own card says."
    text = "None of the candidates was screened out by its association with the outcome before fitting."
    return text + " The lasso then set some weights to 0, by the outcome." * (model.family == "lasso")


def _how(model: FittedModel) -> str:
    if model.chosen_among:
        most = counted(cast(int, model.settings["max_features"]), "predictor")
        return (
            f"Each fit chose at most {most} among the "
            f"{model.chosen_among:,} candidates. It learned from a blend of the outcomes, at "
            f"{OUTCOMES_SHARE:.0%}, and the predictions of a penalised additive model of all candidates."
        )
    if model.family == "svm" and model.outcome.type != "continuous":
        return "Its scores were made probabilities by a logistic regression on held-out training rows."
    return ""


def fitted_by_hazard(model: FittedModel) -> bool:
    return model.family in _BY_HAZARD or model.settings.get("likelihood") == "cox"


def fitting(model: FittedModel) -> str:
    """`fitted by Cox regression to all of follow-up, with Efron's method for ties`."""
    settings, phrases, how = model.settings, Phrases.of(model), []
    if model.outcome.type == "time_to_event":
        by_hazard = fitted_by_hazard(model)
        span = (
            "to follow-up until the horizon"
            if settings.get("follow_up") == "horizon"
            else "to all of follow-up"
        )
        how.append(span if by_hazard else "to the censoring-weighted status at the horizon")
        if by_hazard and phrases.competing and model.family != "fine_gray":
            how.append("with a cause-specific hazard for each event")
    if getattr(model.outcome, "scale", None) == "log":
        how.append(
            "to the number itself, held at 0 or more" if model.family in _BY_SQUARES else "with a log link"
        )
    if ties := settings.get("ties"):
        how.append(f"with {str(ties).capitalize()}'s method for ties")
    if strata := settings.get("strata"):
        how.append(f"stratified by {phrases.feature(str(strata))}")
    if model.standard_errors == "robust":
        how.append("with sandwich standard errors")
    if count := settings.get("shortlist"):
        how.append(f"on the {count} candidates that went best with the outcome, chosen again in each fold")
    if separated := [name for one in model.warnings if one.code == "separation" for name in one.columns]:
        how.append(f"with a weak penalty on {named(*separated)}, because of separation")
    return f"fitted by {_families([model.family])} {', '.join(how)}".strip()


def constraints(model: FittedModel) -> str:
    ways: Mapping[str, str] = cast(Any, model.settings.get("monotone") or {})
    held = [f"{Phrases.of(model).feature(name)} ({way})" for name, way in ways.items()]
    return f"The prediction was held monotone in {listed(held)}." if held else ""


def terms(model: FittedModel) -> str:
    """How the predictors entered. Empty unless one family fitted it."""
    settings: Mapping[str, Any] = model.settings
    feature = Phrases.of(model).feature
    if model.origin != "fitted":
        return ""
    if reduce := settings.get("reduce"):
        method = "Isomap" if reduce["method"] == "isomap" else reduce["method"].upper()
        return f"The predictors were reduced to at most {reduce['components']} components by {method}."
    if model.family in _TREES:
        return "Numbers entered as measured, and categories by their levels."
    if model.family == "points":
        return (
            "Numbers were cut into bands and levels were grouped, each earning whole points. A logistic "
            "curve gives the risk of a total."
        )
    shaped = [f"{feature(name)} as its {how}" for name, how in settings.get("transforms", {}).items()]
    for name, knots in (model.knots or {}).items():
        places = joined([plain(knot, 4) for knot in knots])
        shaped.append(f"{feature(name)} as a restricted cubic spline (knots at {places})")
    usual = "as straight lines" if model.coefficients else "standardised"
    usual = (
        "as penalised smooth curves" if model.family in ("gam", "ga2m") or settings.get("curved") else usual
    )
    text = f"The model took {listed(shaped)}. Any other numbers" if shaped else "Numbers"
    text += f" entered {usual}, and categories as indicators of their levels."
    if pairs := [" with ".join(map(feature, pair)) for pair in settings.get("interactions", [])]:
        text += f" There {'were interactions' if pairs[1:] else 'was an interaction'} of {listed(pairs)}."
    return text


def _choosing(model: FittedModel) -> str:
    request, settings = model.provenance.request, model.settings
    if not isinstance(asked := request.get("model"), dict):
        among = f" among {model.selection.candidates:,} candidates" if model.selection else ""
        searched = model.selection.candidates > 1 if model.selection else "trials" in request
        return f"A search chose it{among} on the same folds that score it, which flatters it." * searched
    if settings.get("adaptive"):
        return "Each fit set a penalty for each predictor by the evidence of its own training rows."
    tuned = [words for name, words in _TUNED.items() if settings.get(name) and not asked.get(name)]
    linear = settings.get("hidden_layers") == 0 or settings.get("activation") == "identity"
    if not tuned or linear or any(notice.code == "no_early_stopping" for notice in model.warnings):
        return ""
    return f"Each fit chose its {joined(tuned)} on held-out parts of its own training rows."


def _averaging(model: FittedModel, search: RashomonSet | None) -> str:
    count = len(model.parent_ids)
    text = f"The model is the plain average of {counted(count, 'model')}" if count > 1 else "The model is one"
    if search is None:
        text += " that a search chose."
    else:
        text += (
            f" ({_families(one.family for one in search.members)}) chosen among {len(search.trials):,} "
            f"candidates ({_families(one.family for one in search.trials)}), which were ranked by their "
            f"out-of-fold {metric_name(search.metric, within=True)}."
        )
    if search and search.keep.rule == "indistinguishable":
        text += (
            " A member had to beat the average, be roughly calibrated, and trail the best candidate by no "
            "more than chance or a trivial amount"
        )
        text += "." if count > 1 else "; failing that, the best candidate stood alone."
    text += " To allow for that choice, each fold was predicted by members chosen without its scores."
    if model.recalibration and model.recalibration.chosen != "none":
        text += " One intercept and slope, fitted to the out-of-fold average, then recalibrated every member."
    if search and search.selection:
        text += (
            " The best candidate's score was corrected for its selection by bootstrapping the out-of-fold "
            "predictions."
        )
    if refits := model.settings.get("bootstraps"):
        text += f" Patients' intervals come from {refits} refits of the members to bootstrap samples."
    return text


def _families(families: Iterable[str]) -> str:
    """Each once, within a sentence."""
    names = map(family_name, dict.fromkeys(families))
    proper = ("Cox", "Fine", "SVM", "XGBoost")
    return joined([name if name.startswith(proper) else name[0].lower() + name[1:] for name in names])
