"""An alias's log, its outcomes, its monitor, its shadow, and its log as a dataset."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sqlalchemy import func, select

from plurisk.serving.monitoring import tallying
from plurisk.store import keys
from plurisk.store.tables import LogRow, TallyRow
from tests.support.api import expect
from tests.support.stepper import open_stepper

FEATURES = ["age", "urea", "ward"]
BINARY = {"type": "binary", "column": "died"}
TIMED = {"type": "time_to_event", "time": "days", "event": "status", "horizon": 30}
START = datetime(2024, 1, 1, tzinfo=UTC)


def ward(seed, count, fall=0.0, first_day=0):
    """250 patients a month. A third are censored before 30 days."""
    rng = np.random.default_rng(seed)
    age, urea, icu = (
        rng.normal(65, 12, count).round(),
        rng.lognormal(1.8, 0.4, count).round(2),
        rng.random(count) < 0.3,
    )
    odds = -2.1 + 0.06 * (age - 65) + 0.15 * (urea - 6.5) + 0.7 * icu - fall
    event, lost = 30 * rng.exponential(size=count) / np.logaddexp(0, odds), rng.uniform(0, 80, count)
    days = first_day + np.arange(count) * 30 / 250
    return pd.DataFrame(
        {"age": age, "urea": urea, "ward": np.where(icu, "icu", "medical"), "died": 1 * (event <= 30)}
        | {
            "days": np.minimum(event, lost).round(2),
            "status": 1 * (event < lost),
            "stay": 5 + odds + rng.normal(size=count),
        }
        | {
            "reference": [f"{seed}-{k}" for k in range(count)],
            "at": [str(START + timedelta(one)) for one in days],
        }
    )


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("monitor")) as api:
        api.cohort = api.upload(ward(0, 3000).drop(columns=["reference", "at"]))["id"]
        api.model = fit(api)
        yield api


def fit(api, outcome=BINARY, family="logistic", features=FEATURES):
    asked = {"dataset_id": api.cohort, "outcome": outcome, "features": features, "model": {"family": family}}
    return api.result(api.start("/v1/models", asked | {"folds": 2}))["id"]


class Alias:
    def __init__(self, api, name, target=None, **more):
        self.api, self.path = api, f"/v1/aliases/{name}"
        self.put(target_id=target or api.model, **{"log": True} | more)

    def put(self, status=200, **body):
        return expect(self.api.put(self.path, json=body), status)

    def post(self, route, status=200, **body):
        return expect(self.api.post(f"{self.path}/{route}", json=body), status)

    def ask(self, frame):
        values = []
        for start in range(0, len(frame), 1000):
            part = frame[start : start + 1000]
            rows = part.astype(object).where(part.notna(), None).to_dict("records")
            answer = self.post("predictions", rows=rows, references=[*part["reference"]], at=[*part["at"]])
            values += [one["value"] for one in answer["predictions"]]
        return np.array(values, float)

    def tell(self, frame, outcome="died", time=None):
        names = {"reference": "reference", outcome: "outcome"} | ({time: "time"} if time else {})
        return self.post("outcomes", items=frame[[*names]].rename(columns=names).to_dict("records"))

    def follow(self, frame, *columns):
        values = self.ask(frame)
        self.tell(frame, *columns)
        return values

    def monitor(self, **query):
        return self.api.fetch(f"{self.path}/monitor", **query)

    def logged(self, **query):
        return self.api.fetch(f"{self.path}/log", **query)["items"]


def count(api, table, name):
    with api.backend.database.read() as session:
        return session.scalar(select(func.count()).where(table.alias == name))


def drifting(api):
    (line,) = (
        one for one in api.get("/metrics").text.splitlines() if one.startswith("plurisk_drifting_aliases")
    )
    return float(line.split()[1])


def test_nothing_is_kept_without_log_and_with_it_only_the_features(api):
    alias, frame = Alias(api, "kept", log=None), ward(1, 3).assign(name="Jane Doe")
    alias.ask(frame)
    assert count(api, LogRow, "kept") == 0
    alias.post("outcomes", 409, items=[])
    before = api.fetch(alias.path)
    assert alias.put(log=True)["etag"] != before["etag"]
    assert (alias.put(target_id=api.model)["log"], api.fetch(alias.path)["previous_target_id"]) == (
        True,
        None,
    )
    values, (first, *_) = alias.ask(frame), alias.logged()
    assert (first["reference"], first["at"], first["target_id"]) == ("1-0", "2024-01-01T00:00:00Z", api.model)
    assert (first["row"], first["prediction"]["value"]) == (frame[FEATURES].iloc[0].to_dict(), values[0])
    rows = frame[FEATURES].to_dict("records")
    (made_up, *_) = alias.post("predictions", rows=rows)["references"]
    assert len(alias.logged(reference=made_up)) == 1
    page = api.fetch(f"{alias.path}/log", limit=4)
    assert page["items"] + alias.logged(cursor=page["next_cursor"]) == alias.logged()
    for fault in ({"references": ["a"]}, {"at": "2999-01-01"}, {"references": ["a", "b", ""]}):
        alias.post("predictions", 422, rows=rows, **fault)
    expect(api.delete(alias.path), 409)
    assert count(api, LogRow, "kept") == 6
    expect(api.delete(alias.path, params={"cascade": True}), 204)
    assert count(api, LogRow, "kept") == count(api, TallyRow, "kept") == 0


def test_a_periods_figures_are_those_of_its_rows(api):
    alias, frame = Alias(api, "figures"), ward(2, 2000)
    frame.loc[:19, "ward"] = "moon"
    assert alias.monitor()["status"] == "too_early"
    risk, y = alias.follow(frame)[20:], frame["died"][20:]
    (year,) = alias.monitor(period="year", threshold=0.25)["periods"]
    assert (year["volume"], year["judged"], year["events"]) == (2000, 1980, y.sum())
    figures = [year["withheld"], year["alert_rate"], year["predicted"], year["observed"]["value"]]
    assert figures == pytest.approx([0.01, (risk >= 0.25).mean(), risk.mean(), y.mean()])
    slope = sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=0)
    level = sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=logit(risk)).fit()
    for name, fitted in (("calibration_slope", slope), ("calibration_intercept", level)):
        expected = [fitted.params.iloc[-1], *fitted.conf_int().iloc[-1]]
        assert [*year["metrics"][name].values()] == pytest.approx(expected, abs=0.003)
    assert year["metrics"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(y, risk), abs=0.001)
    assert {one["feature"]: one["missing_in_cohort"] for one in year["shifts"]}["ward"] == pytest.approx(0.01)
    found = alias.monitor()
    assert [one["period"] for one in found["periods"]][:2] == ["2024-01", "2024-02"]
    (alarm,) = found["alarms"]
    assert (found["status"], alarm["feature"], bool(alarm["until"])) == ("steady", "ward", True)


def test_repeats_corrections_erasure_and_expiry_leave_the_figures_of_what_remains(api):
    messy, clean, frame = Alias(api, "messy"), Alias(api, "clean"), ward(3, 600)
    messy.ask(frame)
    assert messy.tell(frame.assign(died=1 - frame["died"]))["recorded"] == 600
    messy.ask(frame[:50].assign(age=90))
    messy.monitor()
    assert messy.tell(frame)["corrected"] == 600
    taken = messy.tell(pd.concat([frame[:5], ward(4, 2)]))
    assert (taken["unchanged"], taken["unknown_references"]) == (5, ["4-0", "4-1"])
    assert messy.monitor()["periods"][0]["repeats"] == 50
    gone = {"reference": [*frame["reference"][:100]]}
    assert expect(api.delete(f"{messy.path}/log", params=gone), 200) == {"erased": 150}
    expect(api.delete(f"{messy.path}/log"), 422)
    clean.follow(frame[100:])
    ours, theirs = (
        pd.json_normalize(one.monitor()["periods"]).drop(columns="shifts") for one in (messy, clean)
    )
    pd.testing.assert_frame_equal(ours, theirs)
    refusal = messy.post("outcomes", 422, items=[{"reference": "3-100", "outcome": 2}])
    assert refusal["errors"][0]["pointer"] == "/items/0/outcome"
    tallying.forget_old_rows(api.backend.loader, 1)
    assert count(api, LogRow, "clean") == 500
    tallying.forget_old_rows(api.backend.loader, 1e-12)
    assert count(api, LogRow, "clean") == count(api, TallyRow, "clean") == 0


def test_deaths_that_are_reported_first_raise_no_alarm(api):
    alias, frame = Alias(api, "late"), ward(5, 1000)
    alias.ask(frame)
    alias.tell(frame[frame["died"] == 1])
    found = alias.monitor()
    assert [one["code"] for one in found["findings"]] == ["too_early", "outcomes_awaited"]
    made = api.result(api.start(f"{alias.path}/datasets", {}))
    assert (made["columns"][-1]["missing"], made["warnings"][0]["code"]) == (1000, "outcomes_awaited")
    outcomes = api.upload(frame[["reference", "died"]])
    assert alias.post("outcomes", dataset_id=outcomes["id"])["recorded"] == (frame["died"] == 0).sum()
    assert alias.monitor()["status"] == "steady"


@pytest.mark.parametrize(("broken", "measure"), [({"urea": None}, "missing"), ({"urea": 36.0}, "high")])
def test_a_broken_feed_shows_within_a_days_patients_and_passes_when_mended(api, broken, measure):
    alias, before = Alias(api, f"feed-{measure}"), drifting(api)
    alias.ask(ward(6, 1000).assign(at=str(datetime.now(UTC))))
    for row in ward(7, 8).assign(**broken)[FEATURES].to_dict("records"):
        alias.post("predictions", rows=[row])
    (alarm,) = (found := alias.monitor())["alarms"]
    assert (found["status"], alarm["feature"], alarm["measure"]) == ("drifting", "urea", measure)
    assert drifting(api) == before + 1
    alias.post("predictions", rows=ward(8, 60)[FEATURES].to_dict("records"))
    assert (alias.monitor()["status"], drifting(api)) == ("too_early", before)


def test_a_drift_is_found_and_a_recalibration_from_the_log_proves_itself_as_a_shadow(api):
    alias = Alias(api, "drift")
    alias.follow(pd.concat([ward(9, 1500), ward(10, 1500, fall=0.8, first_day=180)]))
    (alarm,) = (found := alias.monitor())["alarms"]
    assert (found["status"], alarm["measure"]) == ("drifting", "too_high")
    assert "2024-05-15" < alarm["since"] < "2024-08-01"
    assert "predictions were too high" in api.get(f"{alias.path}/monitor/report").text

    alias.ask(ward(11, 100, first_day=360))
    dataset = api.result(api.start(f"{alias.path}/datasets", {"since": alarm["since"]}))
    assert [one["name"] for one in dataset["columns"]] == ["reference", "predicted_at", *FEATURES, "died"]
    mended = api.result(api.start(f"/v1/models/{api.model}/recalibrations", {"dataset_id": dataset["id"]}))[
        "id"
    ]
    study = expect(api.post("/v1/study-checks", json={"dataset_id": dataset["id"], "outcome": BINARY}), 200)
    assert study["cohort"]["question"]["features"] == FEATURES

    alias.put(shadow_id=mended)
    expect(api.delete(f"/v1/models/{mended}"), 409)
    served = alias.follow(later := ward(12, 2000, fall=0.8, first_day=372))
    shadowed = Alias(api, "mended", mended, log=False).ask(later)
    trial = alias.monitor()["shadow"]
    gap = np.mean((later["died"] - shadowed) ** 2 - (later["died"] - served) ** 2)
    assert (trial["verdict"], trial["patients"], trial["difference"]["value"]) == (
        "better",
        2000,
        pytest.approx(gap),
    )
    moved = alias.put(target_id=mended)
    assert (moved["log"], moved["shadow_id"], moved["previous_target_id"]) == (True, None, api.model)
    found = alias.monitor()
    assert (found["status"], {one["target_id"] for one in found["periods"]}) == ("too_early", {api.model})


def test_a_shadow_that_fails_or_lacks_a_feature_costs_no_answer(api, monkeypatch):
    shadow, frame = fit(api, features=[*FEATURES, "stay"]), ward(13, 30)
    alias = Alias(api, "shadowed", shadow_id=shadow)
    values = [alias.ask(frame[:10]), alias.ask(frame[10:20].drop(columns="stay"))]
    assert alias.monitor()["shadow"]["unanswered"] == 10
    monkeypatch.setattr(tallying, "_shadow", lambda *_: 1 / 0)
    values.append(alias.ask(frame[20:]))
    assert (alias.monitor()["shadow"]["unanswered"], alias.monitor()["answered"]) == (20, 30)
    assert np.concatenate(values) == pytest.approx(Alias(api, "plain", log=False).ask(frame))
    alias.put(422, shadow_id=api.model)
    alias.put(422, shadow_id=shadow, log=False)
    assert alias.put(shadow_id=None)["shadow_id"] is None


def test_censoring_is_allowed_for(api):
    model = fit(api, TIMED, "cox")
    alias, frame = Alias(api, "timed", model), ward(14, 3000)
    Alias(api, "mismatched").put(422, shadow_id=model)
    alias.follow(frame, "status", "days")
    alias.post("outcomes", 422, items=[{"reference": "14-0", "outcome": 1}])
    found = alias.monitor(period="year")
    survival = sm.SurvfuncRight(frame["days"], frame["status"])
    risk = 1 - survival.surv_prob[survival.surv_times <= 30][-1]
    assert (found["status"], found["periods"][0]["observed"]["value"]) == (
        "steady",
        pytest.approx(risk, abs=0.002),
    )
    alias.follow(ward(15, 1500, fall=-0.7, first_day=360), "status", "days")
    assert alias.monitor()["alarms"][0]["measure"] == "too_low"
    dataset = api.result(api.start(f"{alias.path}/datasets", {}))
    assert api.result(api.start(f"/v1/models/{model}/recalibrations", {"dataset_id": dataset["id"]}))


def test_a_number_and_a_class_are_watched_too(api):
    alias, frame = (
        Alias(api, "number", fit(api, {"type": "continuous", "column": "stay"}, "linear")),
        ward(16, 750),
    )
    errors = frame["stay"] - alias.follow(frame, "stay")
    found = alias.monitor(period="year")
    assert found["status"] == "steady"
    assert found["periods"][0]["metrics"]["rmse"]["value"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    alias.follow(ward(17, 250, fall=0.6, first_day=90), "stay")
    assert alias.monitor()["alarms"][0]["measure"] == "too_high"
    api.fetch(f"{alias.path}/monitor/report", format="json")

    def graded(frame):
        return frame.assign(grade=np.array(["a", "b", "c"])[(frame["stay"] > 3) * 1 + (frame["stay"] > 4.2)])

    asked = {
        "outcome": {"type": "multiclass", "column": "grade"},
        "model": {"family": "logistic"},
        "folds": 2,
    }
    cohort = api.upload(graded(ward(0, 2000))[[*FEATURES, "grade"]])
    alias = Alias(
        api, "class", api.result(api.start("/v1/models", asked | {"dataset_id": cohort["id"]}))["id"]
    )
    frame = graded(frame)
    alias.post("predictions", rows=frame[FEATURES].to_dict("records"), references=[*frame["reference"]])
    alias.tell(frame, "grade")
    found = alias.monitor()
    assert (found["status"], found["class"], found["periods"][0]["events"]) == (
        "steady",
        "c",
        (frame["grade"] == "c").sum(),
    )


def test_keys_see_and_report_only_what_they_may(api):
    alias, frame = Alias(api, "guarded"), ward(18, 10).assign(died=[1] + [0] * 9)
    alias.follow(frame)

    def key(*role, **grants):
        with api.backend.database.write() as session:
            return {"Authorization": f"Bearer {keys.create(session, 'default', *role, **grants)[1]}"}

    (seen,) = expect(api.get(f"{alias.path}/monitor", headers=key("read")), 200)["periods"]
    assert (alias.monitor()["periods"][0]["events"], seen["events"], seen["observed"]["value"]) == (
        1,
        None,
        None,
    )
    feed, path = key("predict", aliases=["guarded"], outcomes=True), f"{alias.path}/outcomes"
    expect(api.post(path, json={"items": [{"reference": "18-0", "outcome": None}]}, headers=feed), 200)
    assert alias.monitor()["outcomes"] == 9
    expect(api.post(path, json={"dataset_id": api.cohort}, headers=feed), 403)
    expect(api.post("/v1/aliases/other/outcomes", json={"items": []}, headers=feed), 403)
