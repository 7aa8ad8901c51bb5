"""Random recipes on random events, against plain pandas and against any change to the future."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from plurisk.core.limits import Limits
from plurisk.core.records import events, parts, sources
from plurisk.core.records.for_models import for_features
from plurisk.core.records.recipe import Statistic
from plurisk.core.records.replay import Replay
from tests.support.records import (
    HOUR,
    as_records,
    assert_same,
    extract,
    frame_of,
    plain_extraction,
    settled_recipe,
)

START = pd.Timestamp("2024-03-01 00:30")
CODES = ["I50.1", "I509", "I10", "E11", "E119"]
# Random numbers now and then look like codes, or like two units.
AS_SENT = {"plausible": [None, None], "one_unit": True, "not_missing": list(range(-9, 100))}


def random_tables(rng):
    """On a coarse clock, so that many events tie, and many lie just on a window's end."""

    def times(count, gaps=0.0):
        return pd.Series(START + rng.integers(0, 40, count) * 3 * HOUR).mask(rng.random(count) < gaps)

    def ids(count):
        return [f"P{n}" for n in rng.integers(0, 7, count)]

    stays = pd.DataFrame(
        {
            "id": [f"P{n}" for n in (0, 1, 2, 3, 4, 5, 1, 2)],
            "admitted": times(8),
            "age": rng.integers(10, 90, 8),
        }
    )
    stays["left"] = (stays["admitted"] + rng.integers(1, 20, 8) * 3 * HOUR).mask(rng.random(8) < 0.2)
    stays.loc[0, ["age", "left"]] = 50, START + 200 * HOUR
    stays["seen"] = (stays["admitted"] + rng.integers(0, 60, 8) * 3 * HOUR).mask(np.arange(8) == 3)
    labs = pd.DataFrame(
        {
            "id": ids(150),
            "taken": times(150),
            "test": rng.choice(["Na", "k", "crp"], 150),
            "site": rng.choice(["a", "b"], 150),
        }
    )
    labs["value"] = pd.Series(rng.normal(5, 5, 150).round(1)).mask(rng.random(150) < 0.1)
    labs["known"] = (labs["taken"] + rng.integers(-1, 4, 150) * 3 * HOUR).mask(rng.random(150) < 0.1)
    vitals = pd.DataFrame(rng.normal(80, 9, (60, 2)).round(), columns=["hr", "sbp"]).mask(
        rng.random((60, 2)) < 0.3
    )
    dx = pd.DataFrame({"id": ids(40), "coded": times(40), "icd": rng.choice(CODES, 40)})
    ends = pd.DataFrame({"id": ["P1", "P2", "P2", "P4", "P6"], "at": times(5) + 30 * HOUR})
    return {
        "stays": stays,
        "labs": labs,
        "vitals": vitals.assign(id=ids(60), at=times(60)),
        "dx": dx,
        "ends": ends,
    }


def random_recipe(rng):
    def maybe(**fields):
        return fields if rng.random() < 0.5 else {}

    def summary(statistics, name):
        end = 3 * rng.integers(0, 3) * (rng.random() < 0.4)
        start = None if rng.random() < 0.2 else f"-{end + 3 * rng.integers(0, 16)}h"
        chosen = rng.permutation(statistics)[: rng.integers(1, len(statistics) + 1)].tolist()
        return {"window": [start, f"-{end}h"], "statistics": chosen, "name": name}

    labs = {"table": "labs", "time": "taken", "variable": "test", "value": "value", "variables": ["Na", "k"]}
    labs |= maybe(available="known") | maybe(where=[{"column": "site", "op": "=", "value": "a"}])
    pooled = {
        "table": "labs",
        "time": "taken",
        "variable": "test",
        "value": "value",
        "groups": {"salt": ["Na", "k"], "all": ["*"]},
    }
    groups = {"heart": ["I5*", "I10"], "failure": ["I50*"], "diabetes": ["E11"]}
    index = {"table": "stays", "time": "admitted", "offset": f"{3 * rng.integers(0, 6)}h", "keep": ["age"]}
    index |= (
        maybe(end="left")
        | maybe(every=f"{3 * rng.integers(2, 9)}h")
        | maybe(where=[{"column": "age", "op": ">=", "value": 30}])
    )
    outcome = {"table": "ends", "time": "at", "within": f"{3 * rng.integers(1, 40)}h", "name": "y"}
    features = [
        *(labs | summary(get_args(Statistic), name) for name in "ab"),
        pooled | summary(get_args(Statistic), "c"),
        {"table": "vitals", "time": "at", "variables": ["hr", "sbp"]} | summary(get_args(Statistic), "d"),
        {"table": "dx", "time": "coded", "variable": "icd", "groups": groups}
        | summary(["any", "count", "hours_since"], "e"),
    ]
    readings = {"labs.value": dict.fromkeys(["Na", "k", "salt", "all"], AS_SENT)}
    readings |= {f"vitals.{name}": {name: AS_SENT} for name in ("hr", "sbp")}
    recipe = {"patient_id": "id", "index": index, "features": features, "readings": readings}
    return recipe | maybe(outcome=outcome | maybe(until="seen") | maybe(recurs=True))


@pytest.mark.parametrize("seed", range(25))
def test_every_cell_is_that_of_pandas_and_of_the_bedside(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    tables, recipe = random_tables(rng), random_recipe(rng)
    for module in (events, parts, sources) * (seed % 2):
        monkeypatch.setattr(module, "CHUNK_ROWS", 32)
    made = extract(tables | {"labs": [tables["labs"][:70], tables["labs"][70:]]}, recipe)
    ours = frame_of(made)
    assert_same(ours, plain_extraction(tables, recipe))

    names = [name for name in ours.columns[2:] if not name.startswith("y")]
    answers = Replay(for_features(settled_recipe(made), names)).rows(as_records(tables), None, {}, Limits())
    assert_same(pd.DataFrame([one.row for one in answers if one.row]), ours[["id", *names]])


@pytest.mark.parametrize("seed", range(100, 115))
def test_nothing_from_the_future_enters_a_feature(seed):
    """Neither by its value, nor by a default: which variables there are, their units, codes or kinds."""
    rng = np.random.default_rng(seed)
    tables, recipe = random_tables(rng), random_recipe(rng) | {"readings": {}, "outcome": None}
    tables["stays"], tables["labs"]["unit"] = tables["stays"][:6], "mg/dL"
    recipe["index"].pop("every", None)
    recipe["features"] += [
        {"table": "labs", "time": "taken", "available": "known", "variable": "test", "value": "value"}
    ]
    recipe["features"] += [{"table": "dx", "time": "coded", "variable": "icd"}]
    before = extract(tables, recipe)
    moments = frame_of(before).set_index("id")["moment"]

    for name, time in (("labs", "taken"), ("vitals", "at"), ("dx", "coded")):
        own = tables[name]
        past = own[own[time] <= own["id"].map(moments).astype("M8[us]")]
        future = own.sample(300, replace=True, random_state=seed).query("id in @moments.index")
        later = future["id"].map(moments) + pd.to_timedelta(rng.choice([1, 10**6, 10**11], len(future)), "us")
        odd = {"value": -9, "unit": "mmol/L", "test": "new", "icd": "Z51", "hr": 999, "sbp": 0}
        for column in set(odd) & set(own):
            future[column] = future[column].mask(rng.random(len(future)) < 0.4, odd[column])
        tables[name] = pd.concat([past, future.assign(**{time: later})])
    pd.testing.assert_frame_equal(frame_of(extract(tables, recipe)), frame_of(before), check_exact=True)


def test_a_result_counts_from_when_it_was_known():
    stays = "id,admitted\n1,2024-01-01 08:00\n"
    labs = (
        "id,taken,known,k\n1,2024-01-01 09:00,2024-01-01 10:00,4.1\n1,2024-01-01 19:00,2024-01-01 20:01,6.5\n"
        "1,2024-01-01 19:30,,7\n1,2024-01-01 21:00,2024-01-01 19:00,8\n"
    )
    entry = {
        "table": "labs",
        "time": "taken",
        "available": "known",
        "statistics": ["last", "count", "hours_since"],
    }
    index = {"table": "stays", "time": "admitted", "offset": "12h"}
    made = extract({"stays": stays, "labs": labs}, {"patient_id": "id", "index": index, "features": [entry]})
    assert made.reading.table.rows(0, 1) == [
        {"id": 1, "moment": "2024-01-01T20:00:00", "k_last": 4.1, "k_count": 1, "k_hours_since": 10}
    ]
    assert [one.code for one in made.reading.warnings] == ["not_yet_available"]
