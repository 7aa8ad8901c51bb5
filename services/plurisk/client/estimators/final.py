"""The model at the end of a pipeline: its weights or its trees."""

import base64
import io
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import treelite
from sklearn import base, discriminant_analysis, ensemble, linear_model, tree

from plurisk.client.errors import ClientError
from plurisk.client.estimators.preprocessing import unsupported
from plurisk.core.errors import InputError
from plurisk.core.models.foreign import libraries
from plurisk.core.models.foreign.saved import About, Library

_FORESTS = (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
_FORESTS += (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)  # type: ignore[assignment]
_BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_BINNED = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_WITH_A_LOG_LINK = (linear_model.PoissonRegressor, linear_model.GammaRegressor, linear_model.TweedieRegressor)
_LOGISTIC = (linear_model.LogisticRegression, discriminant_analysis.LinearDiscriminantAnalysis)


@dataclass(frozen=True)
class Final:
    """`fields` are those of `Exported`. A booster says `about` itself, and a model may have an `encoder`."""

    fields: dict[str, Any]
    takes_gaps: bool = False
    about: About | None = None
    encoder: Any = None
    settings: dict[str, Any] = field(default_factory=dict)


def library_of(model: Any) -> Library | None:
    packages = {one.__module__.partition(".")[0] for one in type(model).__mro__}
    return "XGBoost" if "xgboost" in packages else "LightGBM" if "lightgbm" in packages else None


def final_of(model: Any) -> Final:
    if library := library_of(model):
        return _booster(model, library)
    classes = [] if base.is_regressor(model) else getattr(model, "classes_", [])
    if np.ndim(classes) > 1 or getattr(model, "n_outputs_", 1) > 1:
        raise unsupported(model, "it predicts several outcomes")
    own = {"classes": np.asarray(classes).tolist(), "link": _link(len(classes))}
    if isinstance(model, (*_FORESTS, *_BOOSTED, *_BINNED, tree.BaseDecisionTree)):
        return _trees(model, own)
    logistic = isinstance(model, _LOGISTIC) or (
        getattr(model, "loss", "") == "log_loss" and len(classes) == 2
    )
    linear = type(model).__module__.startswith("sklearn.linear_model") and not isinstance(
        model, _WITH_A_LOG_LINK
    )
    if not hasattr(model, "coef_") or not (logistic or (linear and base.is_regressor(model))):
        raise unsupported(
            model, "" if hasattr(model, "predict_proba") or not len(classes) else "it gives no risks"
        )
    weights = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    intercepts = np.broadcast_to(model.intercept_, len(weights))
    return Final(own | {"weights": weights.tolist(), "intercepts": intercepts.tolist()})


def _link(classes: int) -> str:
    return "softmax" if classes > 2 else "logit" if classes else "identity"


def _trees(model: Any, own: dict[str, Any]) -> Final:
    if getattr(model, "loss", None) in ("exponential", "poisson", "gamma"):
        raise unsupported(model, f"its loss is '{model.loss}'")
    bare, encoder = copy(model), getattr(model, "_preprocessor", None)
    if encoder is not None:
        bare._preprocessor = None
    if isinstance(model, tree.BaseDecisionTree):
        bare = _FORESTS[base.is_regressor(model)](1)
        vars(bare).update(vars(model), estimators_=[model])
    elif isinstance(model, _BOOSTED):
        bare.n_estimators = model.n_estimators_
    try:
        arrays = libraries.flattened(treelite.sklearn.import_model(bare))
    except NotImplementedError as error:
        raise unsupported(model, str(error).lower()) from None
    if isinstance(bare, _FORESTS) and own["classes"]:
        own["link"] = "probability"
        if len(own["classes"]) == 2:
            arrays |= {"value": arrays["value"][:, 1:], "base": arrays["base"][1:]}
    own |= {"trees": _packed(arrays), "single_precision": not isinstance(model, _BINNED)}
    return Final(own, model.__sklearn_tags__().input_tags.allow_nan, encoder=encoder)


def _booster(model: Any, library: Library) -> Final:
    wrapped = isinstance(model, base.BaseEstimator)
    if library == "XGBoost":
        booster = model.get_booster() if wrapped else model
        best = booster.attr("best_iteration") if wrapped else None
        data = bytes((booster if best is None else booster[: int(best) + 1]).save_raw("json"))
    else:
        data = (model.booster_ if wrapped else model).model_to_string().encode()
    try:
        arrays, facts = libraries.READERS[library](data)
        link = (about := About.model_validate(facts)).link(library)
    except (libraries.Unsupported, InputError) as error:
        raise ClientError(f"{type(model).__name__} can't be reproduced exactly. {error}") from None
    classes = getattr(model, "classes_", range(0 if link == "identity" else max(len(arrays["base"]), 2)))
    own = {
        "link": link,
        "classes": np.asarray(classes).tolist(),
        "trees": _packed(arrays),
        "library": library,
    }
    gap = 0 if about.zero_is_a_gap else getattr(model, "missing", None)
    settings = {"missing": gap} if gap is not None and gap == gap else {}
    return Final(own | {"single_precision": library == "XGBoost"}, True, about, settings=settings)


def _packed(arrays: dict[str, Any]) -> str:
    narrow = {"value": arrays["value"].astype(np.float32), "listed": arrays["listed"].astype(np.int32)}
    np.savez_compressed(buffer := io.BytesIO(), **arrays | narrow)
    return base64.b64encode(buffer.getvalue()).decode()
