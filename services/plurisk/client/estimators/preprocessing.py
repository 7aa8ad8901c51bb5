"""Following each column through a pipeline's imputers, scalers and encoders."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, feature_selection, impute, pipeline, preprocessing

from plurisk.client.errors import ClientError
from plurisk.core.models.foreign.form import Scaling


@dataclass(eq=False)
class Source:
    """A column that the estimator is given. It is a category if some encoder gives it `levels`.

    A booster that codes those itself must be given it `as_category`. `gap` is what it holds for a missing
    value. Some step may fail on that, or on a level that is new.
    """

    name: str
    levels: list[Any] | None = None
    as_category: bool = False
    gap: Any = np.nan
    takes_gaps: bool = True
    takes_new_levels: bool = True


@dataclass(frozen=True)
class Term:
    """A column between two steps. It is `filled` if it has no gaps, and `coded` after an encoder."""

    source: Source
    scalings: tuple[Scaling, ...] = ()
    filled: bool = False
    coded: bool = False


def unsupported(step: object, why: str = "") -> ClientError:
    return ClientError(
        f"{type(step).__name__} can't be reproduced exactly{why and ': ' + why}. Put its output in the "
        "dataset and import the steps after it, or import the model's predictions with the family 'score'."
    )


def through(step: Any, terms: list[Term]) -> list[Term]:
    """What a fitted step makes of these. Their sources learn what it expects."""
    match step:
        case None | "passthrough" | preprocessing.FunctionTransformer(func=None):
            return terms
        case "drop":
            return []
        case pipeline.Pipeline():
            for _, one in step.steps:
                terms = through(one, terms)
            return terms
        case compose.ColumnTransformer() if not step.transformer_weights:
            given = step._transformer_to_input_indices
            parts = [(one, [terms[k] for k in given[name]]) for name, one, _ in step.transformers_]
            return [term for one, own in parts if own for term in through(one, own)]
        case pipeline.FeatureUnion() if not step.transformer_weights:
            return [term for _, one in step.transformer_list for term in through(one, terms)]
        case feature_selection.SelectorMixin():
            for term in terms:
                term.source.takes_gaps &= term.filled or step.__sklearn_tags__().input_tags.allow_nan
            return [terms[k] for k in step.get_support(indices=True)]
        case impute.SimpleImputer():
            _expect_gaps_as(step, terms)
            kept = [term for term, fill in zip(terms, step.statistics_, strict=True) if not pd.isna(fill)]
            return [replace(term, filled=True) for term in kept] + through(step.indicator_ or "drop", terms)
        case impute.MissingIndicator():
            _expect_gaps_as(step, terms)
            for k, term in enumerate(terms):
                term.source.takes_gaps &= k in step.features_ or term.filled or not step.error_on_new
            return [Term(terms[k].source, (Scaling(times=0),), True, terms[k].coded) for k in step.features_]
        case preprocessing.OneHotEncoder() | preprocessing.OrdinalEncoder() | preprocessing.TargetEncoder():
            return _encoded(step, terms)
    return [
        replace(term, scalings=(*term.scalings, one))
        for term, one in zip(terms, _scalings(step), strict=True)
    ]


def _scalings(step: Any) -> list[Scaling]:
    own: dict[str, Any]
    match step:
        case preprocessing.StandardScaler():
            own = {"minus": step.mean_ if step.with_mean else None, "over": step.scale_}
        case preprocessing.RobustScaler():
            own = {"minus": step.center_, "over": step.scale_}
        case preprocessing.MaxAbsScaler():
            own = {"over": step.scale_}
        case preprocessing.MinMaxScaler():
            own = {"times": step.scale_, "plus": step.min_}
        case preprocessing.FunctionTransformer():
            raise unsupported(step, f"it calls {getattr(step.func, '__name__', 'a function')}")
        case _:
            raise unsupported(step)
    within = getattr(step, "feature_range", (-1, 1)) if getattr(step, "clip", False) else None
    # A column that was empty in training has no mean.
    return [
        Scaling(
            within=within, **{key: one[k] for key, one in own.items() if one is not None and one[k] == one[k]}
        )
        for k in range(step.n_features_in_)
    ]


def _expect_gaps_as(step: Any, terms: list[Term]) -> None:
    if step.missing_values is None or not pd.isna(step.missing_values):
        if any(term.scalings or term.coded for term in terms):
            raise unsupported(step, "its missing_values is looked for after another step")
        for term in terms:
            term.source.gap = step.missing_values


def _encoded(step: Any, terms: list[Term]) -> list[Term]:
    lenient = getattr(step, "handle_unknown", "ignore") != "error"
    for term, known in zip(terms, step.categories_, strict=True):
        source, gaps = term.source, known[pd.isna(known)].tolist()
        source.takes_gaps &= lenient or term.filled or bool(gaps)
        if term.coded:
            continue
        if term.scalings:
            raise unsupported(step, "it comes after a scaler")
        source.levels = list(dict.fromkeys([*(source.levels or ()), *known[~pd.isna(known)].tolist()]))
        source.takes_new_levels &= lenient
        if gaps == [None] and not term.filled:
            source.gap = None
    widths = [1] * len(terms)
    if isinstance(step, preprocessing.OneHotEncoder):
        widths = step._n_features_outs
    elif getattr(step, "target_type_", None) == "multiclass":
        widths = [len(step.classes_)] * len(terms)
    return [
        Term(term.source, filled=term.filled or _codes_gaps(step, known), coded=True)
        for term, known, width in zip(terms, step.categories_, widths, strict=True)
        for _ in range(width)
    ]


def _codes_gaps(step: Any, known: np.ndarray) -> bool:
    if not isinstance(step, preprocessing.OrdinalEncoder):
        return True
    return not pd.isna(step.encoded_missing_value if pd.isna(known).any() else step.unknown_value)
