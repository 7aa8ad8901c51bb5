"""Raw records for tests: a small hospital, an extraction in one process, and the same in plain pandas."""

import io
import operator
import os
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.limits import Limits
from plurisk.core.records.assembly import assemble
from plurisk.core.records.events import Series
from plurisk.core.records.for_models import recipe_of
from plurisk.core.records.moments import Extraction, find_moments
from plurisk.core.records.outline import outline
from plurisk.core.records.parts import features_of_part
from plurisk.core.records.recipe import Recipe
from plurisk.core.records.replay import replayed
from plurisk.core.records.settling import settle_recipe
from plurisk.core.records.sources import Records
from plurisk.core.records.survey import Counts, Surveyed, Values, survey_file
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.options import ReadOptions
from plurisk.core.tables.reading import read_table
from plurisk.core.tables.table import Table

RECORDS = Path(os.environ.get("PLURISK_OPEN_DATA", "none"), "..", "records")
needs_records = pytest.mark.skipif(not RECORDS.is_dir(), reason="PLURISK_OPEN_DATA has no records beside it")

HOUR = pd.Timedelta("1h")
RECIPE = {
    "patient_id": "subject_id",
    "index": {"table": "stays", "time": "admitted", "offset": "24h", "end": "discharged"}
    | {"where": [{"column": "age", "op": ">=", "value": 18}], "keep": ["age", "sex"]},
    "features": [
        {"table": "labs", "time": "taken", "variable": "test", "value": "result", "unit": "unit"}
        | {"window": ["-24h", "0h"], "statistics": ["last", "min", "max"]},
        {"table": "dx", "time": "coded", "variable": "icd", "groups": {"heart_failure": ["I50*"]}}
        | {"window": ["-365d", "0d"], "statistics": ["any"], "name": "year"},
    ],
    "outcome": {"table": "stays", "time": "died_at", "within": "30d", "name": "died"},
}
ICU_RECIPE = {
    "patient_id": "record_id",
    "index": {"table": "stays", "offset": "48h", "keep": ["age", "sex", "height_cm", "icu_type"]},
    "features": [{"table": "events", "time": "time", "variable": "parameter", "value": "value"}],
    "outcome": {"column": "in_hospital_death"},
}


def hospital(patients=600, seed=0):
    """The tables of `RECIPE`. Some patients come twice, and few have a troponin."""
    rng, stays, labs, dx = np.random.default_rng(seed), [], [], []
    for n in range(1, patients + 1):
        age, sex, failing, ill = (
            rng.integers(14, 90),
            rng.choice(["F", "M"]),
            rng.random() < 0.3,
            rng.normal(),
        )
        start = pd.Timestamp("2023-01-01") + pd.Timedelta(minutes=rng.integers(500_000) if n > 1 else 800_000)
        coded = start - rng.integers(1, 12_000) * HOUR
        dx += [(n, coded, code) for code in ["I50.9"] * int(failing) + [rng.choice(["E11.9", "J44.1"])]]
        for stay in range(count := 1 + (rng.random() < 0.2)):
            end = start + rng.integers(12, 240) * HOUR
            dies = stay == count - 1 and rng.random() < expit(-1.6 + 1.6 * ill + failing + (age - 60) / 40)
            stays.append((n, start, end, end if dies else None, age, sex))
            for taken in start + rng.integers(-3, (end - start) // HOUR, 12) * HOUR:
                labs.append(
                    (n, taken, "Creatinine", round(np.exp(0.3 * ill + rng.normal(0, 0.1)), 2), "mg/dL")
                )
                labs.append((n, taken, "sodium", round(rng.normal(139, 3)), "mmol/L"))
            labs += [(n, start + HOUR, "troponin", round(rng.uniform(0.01, 0.4), 2), "ng/mL")] * (n % 5 == 0)
            start = end + rng.integers(100, 2_000) * HOUR
    return {
        "stays": pd.DataFrame(
            stays, columns=["subject_id", "admitted", "discharged", "died_at", "age", "sex"]
        ),
        "labs": pd.DataFrame(labs, columns=["subject_id", "taken", "test", "result", "unit"]),
        "dx": pd.DataFrame(dx, columns=["subject_id", "coded", "icd"]),
    }


def as_records(frames):
    """As JSON holds them."""
    return {
        name: [
            {
                key: None if pd.isna(cell) else str(cell) if hasattr(cell, "isoformat") else cell
                for key, cell in row.items()
            }
            for row in frame.to_dict("records")
        ]
        for name, frame in frames.items()
    }


def uploaded(file):
    """A DataFrame, the text of a CSV file or a path, as the service would read it."""
    if isinstance(file, Table):
        return file
    text = file.to_csv(index=False) if isinstance(file, pd.DataFrame) else file
    data = text.encode() if isinstance(text, str) else text.read_bytes()
    return screen_table(read_table(io.BytesIO(data), "", ReadOptions(), Limits()).table)


def extract(tables, recipe=None, like=None, as_of=None, readings=None, limits=None):
    """A job's steps, one after another. A table may be a list of files."""
    files = {name: [*map(uploaded, own if isinstance(own, list) else [own])] for name, own in tables.items()}
    records = Records({name: [lambda one=one: one for one in own] for name, own in files.items()})
    limits, notices = limits or Limits(), []
    if like:
        added = Recipe(preset="meds", readings=readings or {}).readings
        extraction = replayed(settled_recipe(like), "like", as_of, added)
    else:
        outlined, notices = outline(Recipe(**recipe), records)
        extraction = Extraction(recipe=outlined, purpose="new", as_of=as_of)
    moments, surveys = find_moments(extraction, records, limits), {}
    if not len(moments.time):
        raise moments.flow.refusal(extraction)
    for series in Series.all_of(extraction.recipe):
        each = [
            survey_file(series, records, moments, k, not like)
            for k in range(len(records.files(series.source.table)))
        ]
        counts, values = Counts.total([one.counts for one in each]), Values.total(one.values for one in each)
        surveys[series.key] = Surveyed(series, counts, values)
    settled = settle_recipe(extraction, records, moments, [*surveys.values()], limits)
    extraction = extraction.model_copy(update={"recipe": settled.recipe})
    features = features_of_part(
        extraction, records, moments, [surveys[one.key].counts for one in Series.all_of(settled.recipe)]
    )
    notices += [one for one, _ in features.notices]
    return assemble(extraction, settled, moments, features.columns, notices)


def settled_recipe(made):
    return recipe_of(made.reading.table.conventions)


def frame_of(made):
    return made.reading.table.arrow().to_pandas()


def assert_same(ours, theirs):
    assert sorted(ours.columns) == sorted(theirs.columns)
    assert len(ours) == len(theirs)
    for name in theirs:
        if pd.api.types.is_numeric_dtype(ours[name]):
            np.testing.assert_allclose(ours[name], theirs[name].astype(float), 1e-11, 1e-11, err_msg=name)
        else:
            assert [None if pd.isna(one) else one for one in ours[name]] == [
                None if pd.isna(one) else one for one in theirs[name]
            ], name


def _length(text):
    return pd.Timedelta(text.replace("d", "D"))


def _meets(frame, where):
    ops = {"=": operator.eq, "!=": operator.ne, ">=": operator.ge, "<": operator.lt}
    for one in where:
        frame = frame[frame[one["column"]].notna() & ops[one["op"]](frame[one["column"]], one["value"])]
    return frame


def plain_statistic(name, hours, values):
    """Of one variable's events in order, at so many `hours` from the moment."""
    if name in ("count", "any"):
        return len(hours) if name == "count" else int(len(hours) > 0)
    if not len(hours):
        return np.nan
    match name:
        case "hours_since":
            return -hours[-1]
        case "first" | "last":
            return values[0 if name == "first" else -1]
        case "change":
            return values[-1] - values[0]
        case "std":
            return np.std(values, ddof=1) if len(values) > 1 else np.nan
        case "slope":
            return np.polyfit(hours - hours.mean(), values, 1)[0] if hours[0] < hours[-1] else np.nan
    return getattr(np, name)(values)


def plain_extraction(frames, recipe):
    """One moment and one variable at a time. It fills in no default."""
    key, index, outcome, rows = recipe["patient_id"], recipe["index"], recipe.get("outcome"), []
    stays = frames[index["table"]]
    timed = [(index["table"], index["time"]), (index["table"], index.get("end"))]
    timed += [(one["table"], one["time"]) for one in [*recipe["features"], *[outcome] * bool(outcome)]]
    last = pd.concat([frames[table][name].dropna() for table, name in timed if name]).max()
    for stay in _meets(stays, index.get("where", [])).to_dict("records"):
        moment, end = (
            stay[index["time"]] + _length(index.get("offset", "0h")),
            stay.get(index.get("end"), pd.NaT),
        )
        events = pd.Series([], dtype="M8[us]")
        if outcome:
            own = _meets(frames[outcome["table"]], outcome.get("where", []))
            events = own.loc[own[key] == stay[key], outcome["time"]].dropna()
        tables = {
            one["table"]: (own := frames[one["table"]])[own[key] == stay[key]] for one in recipe["features"]
        }
        while not end <= moment and not ((events <= moment).any() and not outcome.get("recurs")):
            row = {key: stay[key], "moment": moment} | {name: stay[name] for name in index.get("keep", [])}
            for entry in recipe["features"]:
                row |= _plain_features(tables[entry["table"]], entry, moment)
            if outcome:
                until = stay.get(outcome.get("until"), pd.NaT)
                row |= _plain_outcome(
                    outcome,
                    events[events > moment].min() - moment,
                    (last if pd.isna(until) else until) - moment,
                )
            rows.append(row)
            moment += _length(index.get("every", "0h"))
            if "every" not in index or (pd.isna(end) and moment > last):
                break
    return pd.DataFrame(rows)


def _plain_features(own, entry, moment):
    own = _meets(own, entry.get("where", []))
    known = own[[entry["time"], entry.get("available", entry["time"])]].max(axis=1, skipna=False)
    start, end = entry["window"]
    inside = (known <= moment + _length(end)) & (True if start is None else known >= moment + _length(start))
    own = own.assign(hours=(known - moment) / HOUR)[inside].sort_values("hours", kind="stable")
    codes = own[entry["variable"]].astype(str).tolist() if "variable" in entry else None
    for name, patterns in (entry.get("groups") or {one: [str(one)] for one in entry["variables"]}).items():
        value = entry.get("value") if codes is not None else name
        rows = (
            np.array([any(fnmatch(code, one) for one in patterns) for code in codes], bool)
            if codes is not None
            else True
        )
        rows = rows & (own[value].notna().to_numpy() if value else True)
        hours, values = own["hours"].to_numpy()[rows], own[value].to_numpy()[rows] if value else None
        stem, suffix = (
            entry.get("names", {}).get(str(name), str(name).lower()),
            "_" * ("name" in entry) + entry.get("name", ""),
        )
        for statistic in entry["statistics"]:
            yield f"{stem}_{statistic}{suffix}", plain_statistic(statistic, hours, values)


def _plain_outcome(outcome, event, followed):
    name, within = outcome["name"], _length(outcome["within"])
    followed = max(min(followed, within), 0 * HOUR)
    happened, unit = event <= followed, HOUR * (24 if within > 72 * HOUR else 1)
    flag = 1 if happened else 0 if followed == within else np.nan
    return {
        name: flag,
        f"{name}_time": (event if happened else followed) / unit,
        f"{name}_event": int(happened),
    }
