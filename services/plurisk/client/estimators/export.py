"""The settings of the family `estimator`, with the estimator's own predictions to check ours against."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import scipy
from sklearn import base, exceptions, frozen, pipeline
from sklearn.utils.validation import check_is_fitted

from plurisk.client.errors import ClientError
from plurisk.client.estimators.final import Final, final_of, library_of
from plurisk.client.estimators.preprocessing import Source, Term, through
from plurisk.core.cohort.new_patients.entries import NEW_LEVEL, Unreadable, entry, level_of_gaps
from plurisk.core.errors import quoted
from plurisk.core.matrix import Feature
from plurisk.core.models.foreign.form import Exported, Input
from plurisk.core.tables.spelling import MISSING
from plurisk.core.tables.table import Column, Conventions, folded, label, match
from plurisk.core.values import Floats, finite

_GAP = -2


def estimator_settings(
    estimator: Any, columns: Sequence[Column], rows: pd.DataFrame, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """For a dataset of these `columns`, whose first `rows` are given."""
    *steps, model = _steps(estimator)
    final, settings = final_of(model), dict(settings)
    first = steps[0] if steps else model
    own = list(getattr(first, "feature_names_in_", [])) or (
        final.about.names if final.about and not steps else []
    )
    width = final.about.width if final.about and not steps else first.n_features_in_
    names = _in_the_dataset(settings.pop("columns", None) or own, width, list(rows.columns))
    given = _Given(own, names, rows)
    terms = [Term(source) for source in given.sources]
    for step in steps:
        terms = through(step, terms)
    if final.encoder:
        # Histogram boosting codes its categories, and puts them first.
        coded, plain = ([terms[k] for k in np.flatnonzero(model.is_categorical_ == own)] for own in (1, 0))
        terms = through(final.encoder.named_transformers_["encoder"], coded) + plain
    codes = _boosters_levels(final, terms, rows)
    used = {term.source for term in terms}
    if absent := [one.name for one in given.sources if one.name not in rows and one in used]:
        raise ClientError(f"The dataset has no column {quoted(absent)}, which the estimator needs.")
    for term in terms:
        term.source.takes_gaps &= term.filled or final.takes_gaps

    with warnings.catch_warnings(action="ignore"):
        probed = given.probe()
        for step in [*steps, *filter(None, [final.encoder])]:
            probed = step.transform(probed)
        if library_of(model) == "XGBoost" and steps:
            settings.setdefault(
                "missing", 0 if scipy.sparse.issparse(probed) else final.settings.get("missing", "empty")
            )
        settings = final.settings | settings
        content = _exported(terms, _numbers(probed, codes), final)
        patients, able = given.patients({one.name: one for one in columns}, content, used)
        own_predictions = iter(_predicted(estimator, patients, settings.get("missing")) if able.any() else ())
    check = [next(own_predictions) if one else None for one in able]
    return {
        "family": "estimator",
        "content": content.model_dump(mode="json", exclude_defaults=True),
        "check_values": check,
        **settings,
    }


def _steps(estimator: Any) -> list[Any]:
    """In order, without the wrappers, and without what acts only in training."""
    if isinstance(estimator, pipeline.Pipeline):
        steps = [one for _, one in estimator.steps if one is not None and not isinstance(one, str)]
        return [part for one in steps if not hasattr(one, "fit_resample") for part in _steps(one)]
    if isinstance(estimator, frozen.FrozenEstimator):
        return _steps(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, base.BaseEstimator):
        try:
            check_is_fitted(estimator)
        except exceptions.NotFittedError:
            raise ClientError(f"{type(estimator).__name__} isn't fitted.") from None
    elif not library_of(estimator):
        raise ClientError(f"{type(estimator).__name__} is no estimator of scikit-learn, XGBoost or LightGBM.")
    return [estimator]


def _in_the_dataset(names: Sequence[str], width: int, held: list[str]) -> list[str]:
    if len(names) != width or (names[0] == "Column_0" and names[0] not in held):
        raise ClientError(
            f"The estimator takes {width:,} columns. Name the dataset's for each, in order, in `columns`."
        )
    # LightGBM writes a space in a name as an underscore.
    exact, spaced = set(held), {folded(name).replace(" ", "_"): name for name in held}
    return [
        name if name in exact else (match(name, held) or [spaced.get(folded(name), name)])[0]
        for name in names
    ]


class _Given:
    """What the estimator is given, under its `own` names if it has any, from the dataset's `names`."""

    def __init__(self, own: list[str], names: list[str], rows: pd.DataFrame) -> None:
        self.own, self.rows, self.sources = own, rows, list(map(Source, names))

    def probe(self) -> Any:
        """Row k holds each category's level k. The last two rows hold a new level, and a gap."""
        count = max(len(one.levels or ()) for one in self.sources)
        return self._frame(
            [
                np.array(
                    [*range(count), NEW_LEVEL if one.takes_new_levels else 0, _GAP if one.takes_gaps else 0]
                )
                if one.levels
                else np.array([1.0] * (count + 1) + [np.nan if one.takes_gaps else 1])
                for one in self.sources
            ]
        )

    def patients(
        self, columns: Mapping[str, Column], content: Exported, used: set[Source]
    ) -> tuple[Any, np.ndarray]:
        """The rows that the estimator can answer for, and which those are."""
        entries, able = [], np.ones(len(self.rows), dtype=bool)
        for source in self.sources:
            name = source.name
            if source not in used:
                entries.append(np.zeros(len(able)))
                continue
            levels = tuple(map(label, source.levels)) if source.levels else None
            values = _entries(self.rows[name], Feature(name, levels))
            if levels:
                level = level_of_gaps(columns[name], content.levels.get(name, ()))
                values[np.isnan(values)] = _GAP if level is None else levels.index(level)
                able &= (source.takes_new_levels | (values != NEW_LEVEL)) & (
                    source.takes_gaps | (values != _GAP)
                )
            else:
                able &= source.takes_gaps | ~np.isnan(values)
            entries.append(values)
        return self._frame([values[able] for values in entries]), able

    def _frame(self, entries: list[Floats]) -> Any:
        """From each column's numbers, or positions among its levels."""
        columns = []
        for source, values in zip(self.sources, entries, strict=True):
            if not source.levels:
                columns.append(
                    pd.Series(values).fillna(source.gap if isinstance(source.gap, int | float) else np.nan)
                )
                continue
            numbers = not any(isinstance(one, str) for one in source.levels) and source.gap is not None
            new = max(source.levels) + 1 if numbers else "".join(map(str, source.levels)) + " is not this"
            cells = np.array([*source.levels, source.gap, new], dtype=float if numbers else object)
            own = cells[values.clip(max=len(source.levels) - 1).astype(int)]
            columns.append(
                pd.Series(own, dtype=own.dtype).astype(
                    pd.CategoricalDtype(source.levels) if source.as_category else own.dtype
                )
            )
        frame = pd.concat(columns, axis=1, keys=self.own or range(len(columns)))
        return frame if self.own or any(one.as_category for one in self.sources) else frame.to_numpy()


def _entries(cells: pd.Series, feature: Feature) -> Floats:
    """As the service reads them."""
    if feature.levels is None and cells.dtype == float:
        return cells.to_numpy(copy=True)
    codes, distinct = pd.factorize(cells.astype(object))
    try:
        return np.array([*(entry(one, feature, Conventions()) for one in distinct), np.nan])[codes]
    except Unreadable as problem:
        raise ClientError(
            f"The estimator takes a number for '{feature.name}', but the dataset has a cell that {problem}."
        ) from None


def _boosters_levels(final: Final, terms: list[Term], rows: pd.DataFrame) -> dict[int, list[Any]]:
    """By input, those of a DataFrame's categories that a booster coded itself."""
    if (about := final.about) is None:
        return {}

    def held(c: int) -> list[str] | None:
        name = terms[c].source.name
        return [label(one) for one in rows[name].dropna().unique()] if name in rows else None

    found = about.placed_levels(held)
    unnamed = about.categorical if final.fields["library"] == "XGBoost" and about.names else set()
    for c, term in enumerate(terms):
        if (levels := found.get(c, [])) and not (term.coded or term.scalings):
            term.source.levels, term.source.as_category = levels, True
            term.source.takes_new_levels = False
        elif levels != [] or (c in unnamed and not term.coded):
            raise ClientError(
                f"The booster doesn't show the levels of '{term.source.name}'. Save it, and give them "
                "to import_file in the setting `categories`."
            )
    return {c: levels for c, levels in found.items() if levels}


def _numbers(probed: Any, codes: Mapping[int, list[Any]]) -> Floats:
    frame = pd.DataFrame(probed.toarray() if scipy.sparse.issparse(probed) else probed)
    for c, levels in codes.items():
        found = pd.Index(levels).get_indexer(frame.iloc[:, c].astype(object))
        frame.isetitem(c, np.where(found < 0, np.nan, found))
    return frame.to_numpy(dtype=float)


def _exported(terms: list[Term], probed: Floats, final: Final) -> Exported:
    own: dict[str, Any] = {"levels": {}, "missing_codes": {}, "takes_new_levels": [], "fails_on_gaps": []}
    kept: dict[Source, list[int]] = {}
    for source in dict.fromkeys(term.source for term in terms):
        name, its = source.name, probed[:, [term.source is source for term in terms]]
        own["fails_on_gaps"] += [name] * (not source.takes_gaps)
        if isinstance(source.gap, int | float) and source.gap == source.gap:
            own["missing_codes"][name] = source.gap
        if source.levels:
            # A level such as 'missing' that an imputer made is the gap itself.
            places = [
                k
                for k, level in enumerate(source.levels)
                if label(level).lower() not in MISSING
                or not (source.takes_gaps and np.array_equal(its[k], its[-1], equal_nan=True))
            ]
            own["levels"][name] = [label(source.levels[k]) for k in places]
            own["takes_new_levels"] += [name] * source.takes_new_levels
            kept[source] = places + [-2] * source.takes_new_levels
    inputs = [
        Input(
            column=term.source.name,
            scalings=[] if term.source.levels else list(term.scalings),
            values=[*map(finite, values[kept[term.source]])] if term.source.levels else None,
            gap=finite(values[-1]) if term.source.takes_gaps else None,
        )
        for term, values in zip(terms, probed.T, strict=True)
    ]
    return Exported(inputs=inputs, **own, **final.fields)


def _predicted(estimator: Any, patients: Any, missing: Any) -> list[list[float]]:
    if library_of(estimator) == "XGBoost":
        gap = np.nan if missing in (None, "empty") else missing
        if isinstance(estimator, base.BaseEstimator):
            estimator = copy(estimator)
            estimator.missing = gap
        else:
            import xgboost

            patients = xgboost.DMatrix(patients, missing=gap, enable_categorical=True)
    found = getattr(estimator, "predict_proba", estimator.predict)(patients)
    found = np.asarray(found, dtype=float).reshape(len(found), -1)
    return (found[:, 1:] if found.shape[1] == 2 else found).tolist()
