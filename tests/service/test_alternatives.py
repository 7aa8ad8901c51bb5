"""From a study to its ladder, and to a card that adds up to the served risk."""

import sqlite3

import numpy as np
import pytest
from sklearn.metrics import log_loss

from plurisk.core.wording import percent
from tests.support.api import expect
from tests.support.cards import PrintedCard, rows_of, total_of
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper

COHORT = clinic(400)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("alternatives")) as stepper:
        yield stepper


@pytest.fixture(scope="module")
def study(api):
    request = {"dataset_id": api.upload(COHORT)["id"], "outcome": OUTCOMES["binary"], "features": FEATURES}
    request |= {"folds": 2, "members": 2, "bootstraps": 0, "threshold": 0.3}
    return api.result(api.start("/v1/studies", request))


def ladder_of(api, study, **request):
    return api.result(api.start(f"/v1/studies/{study['id']}/alternatives", request))


@pytest.fixture(scope="module")
def ladder(api, study):
    return ladder_of(api, study, form="points", max_features=4)


@pytest.fixture(scope="module")
def score(api, ladder):
    return api.fetch(f"/v1/models/{ladder['steps'][-1]['model_id']}")


def served(api, model, rows):
    return expect(api.post(f"/v1/models/{model['id']}/predictions", json={"rows": rows}), 200)["predictions"]


def test_each_step_is_paired_with_the_consensus_on_the_studys_folds(api, study, ladder):
    assert [len(step["features"]) for step in ladder["steps"]] == [1, 2, 3, 4]
    assert set(ladder["steps"][-1]["features"]) == set(FEATURES[:4])
    theirs, died = api.backend.loader.validation(study["consensus_model_id"]), COHORT["died"]
    base = log_loss(died, theirs.predictions)
    assert ladder["margin"]["value"] == pytest.approx(
        0.2 * (log_loss(died, [died.mean()] * len(died)) - base)
    )
    for step in ladder["steps"]:
        own = api.backend.loader.validation(step["model_id"])
        flagged = own.predictions[:, 0] >= 0.3
        assert np.array_equal(own.fold, theirs.fold)
        assert step["loss"]["value"] == pytest.approx(log_loss(died, own.predictions) - base)
        assert step["net_benefit"]["value"] == pytest.approx(np.mean(flagged * (died - (1 - died) * 3 / 7)))
        assert step["decisions_differ"] == np.mean(flagged != (theirs.predictions[:, 0] >= 0.3))
        assert step["as_good"] == (step["loss"]["high"] <= ladder["margin"]["value"])
        assert sum(step["chosen"].values()) == len(step["features"])
    assert ladder["recommended"] == next((step for step in ladder["steps"] if step["as_good"]), None)
    assert ladder["reason"] in api.get(f"/v1/alternatives/{ladder['id']}/report").text


def test_the_printed_card_adds_up_to_the_served_risk_of_every_patient(api, score):
    card = PrintedCard(api.get(f"/v1/models/{score['id']}/report").text)
    rows, by_total = rows_of(COHORT[score["features"]]), {one["total"]: one for one in score["risks"]}
    cuts = [
        (own["feature"], band["low"]) for own in score["points"] for band in own["bands"] if band.get("low")
    ]
    rows += [rows[0] | {name: cut} for name, cut in [*cuts, *dict.fromkeys(score["features"]).items()]]
    assert served(api, score, [dict.fromkeys(score["features"])])[0]["withheld"]["code"] == "nothing_known"
    assert list(card.features) == score["features"]
    for row, answer in zip(rows, served(api, score, rows), strict=True):
        listed = by_total[total_of(score["points"], row)]
        assert card.risk(row) == percent(answer["value"])
        assert answer["value"] == listed["risk"]
        assert answer["interval"] == pytest.approx(listed["interval"])
    totals = [total_of(score["points"], row) for row in rows[: len(COHORT)]]
    assert [one["patients"] for one in score["risks"]] == [totals.count(total) for total in by_total]


def test_the_equations_sql_gives_the_served_risk(api, score):
    database, frame = sqlite3.connect(":memory:"), COHORT[score["features"]].replace({"ward": {"<65": "new"}})
    frame.to_sql("patients", database)
    equation = api.fetch(f"/v1/models/{score['id']}/equation")
    risks = [risk for (risk,) in database.execute(f"SELECT {equation['sql']} FROM patients")]
    database.close()
    assert risks == pytest.approx([one["value"] for one in served(api, score, rows_of(frame))], abs=1e-12)
    assert "Points for age:" in equation["text"]


def test_a_score_is_evaluated_and_explained_like_any_model(api, study, score):
    both = {"model_ids": [study["benchmark_model_id"], score["id"]]}
    evaluation = api.result(api.start("/v1/evaluations", both))
    assert evaluation["models"][1]["metrics"]["log_loss"]["value"] == score["metrics"]["log_loss"]["value"]
    assert evaluation["across_models"]["repeats"] == 0
    explained = api.result(api.start("/v1/explanations", both | {"method": {"type": "permutation"}}))
    assert next(one for one in explained["models"][1]["features"] if one["name"] == "age")["relevant"]
    assert "The risk of each total" in api.get(f"/v1/models/{score['id']}/report?full=true").text


def test_the_family_alone_makes_the_same_card_and_asks_only_for_its_features(api, study, score):
    request = {
        name: study["provenance"]["request"][name] for name in ("dataset_id", "outcome", "features", "folds")
    }
    model = api.result(api.start("/v1/models", request | {"model": {"family": "points", "max_features": 4}}))
    assert (model["points"], model["features"], model["chosen_among"]) == (
        score["points"],
        score["features"],
        6,
    )


def test_the_ladder_climbs_by_cost_within_what_is_required_and_excluded(api, study):
    costs = [{"features": ["na [mmol/l]", "noise"], "cost": 10}, {"features": ["age"], "cost": 1}]
    made = ladder_of(api, study, require=["smoker"], exclude=["ward"], costs=costs, max_features=3)
    for step in made["steps"]:
        own = set(step["features"])
        assert "smoker" in own
        assert "ward" not in {*own, *step["chosen"]}
        assert step["cost"] == 10 * bool(own & {"Na [mmol/L]", "noise"}) + ("age" in own)
    assert [step["cost"] for step in made["steps"]] == [0, 1, 11]
    assert api.delete(f"/v1/alternatives/{made['id']}").status_code == 204


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"require": ["pulse"]}, "/require/0", "'pulse' is not one of the features"),
        ({"exclude": ["age", "pulse"]}, "/exclude/1", "'pulse' is not one of the features"),
        ({"costs": {"pulse": 1}}, "/costs/pulse", "'pulse' is not one of the features"),
        ({"require": ["age"], "exclude": ["Age"]}, "/exclude", "both name 'age'"),
        ({"require": ["age", "ward"], "max_features": 1}, "/require", "names 2 features"),
        ({"exclude": FEATURES}, "/exclude", "leaves no feature"),
        ({"monotone": {"ward": "increasing"}}, "/monotone/ward", "is a category"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(api, study, fields, pointer, words):
    problem = expect(api.post(f"/v1/studies/{study['id']}/alternatives", json=fields), 422)
    assert words in problem["detail"]
    assert problem["errors"][0]["pointer"] == pointer
