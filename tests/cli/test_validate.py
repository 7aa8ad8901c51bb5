"""`plurisk validate`, and the client's calls for a hospital's own models."""

import json

import pytest

from plurisk import Client
from tests.support.monitoring import admissions

COHORT = admissions(800, fall=1.5, base=-0.8)


@pytest.fixture
def cohort(tmp_path):
    COHORT.to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path / "cohort.csv"


def test_a_score_is_checked_over_time(plurisk, cohort):
    asked = ["validate", cohort, "--outcome=died", "--score=vendor", "--over-time=admitted", "--period=year"]
    assert "--scale" in plurisk(*asked)
    output = " ".join(plurisk(*asked, "--scale=percent").split())
    assert "external validation" in output
    assert "From 2022, observed / expected is" in output
    assert "These figures pool all periods." in output
    assert "out of fold" not in output.lower()
    assert "Over time" in cohort.with_name("cohort-validate.html").read_text()
    assert "one of --score" in plurisk("validate", cohort, "--outcome=died")


def test_an_equation_is_mended_archived_and_served(plurisk, cohort):
    equation = {"intercept": -2, "coefficients": {"age": 0.05}}
    cohort.with_name("paper.json").write_text(json.dumps(equation), encoding="utf-8-sig")
    asked = ["validate", cohort, "--outcome=died", "--equation=paper.json", "--recalibrate=intercept"]
    assert "rows from 2022 on" in " ".join(plurisk(*asked, "--over-time=admitted", "--period=year").split())
    output = plurisk(*asked, "--pool")
    assert "lowered by" in " ".join(output.split())
    with Client(progress=False) as client:
        mended = next(client.models.list())
        file = client.models.archive(mended, cohort.with_name("model.zip"))
        carried = client.models.import_file(mended.dataset_id, "died", file, "archive").wait()
        assert client.aliases.put("cli", carried).target_id == client.aliases.get("cli").history[0].target_id
        served = client.aliases.predict("cli", COHORT[["age"]])
        assert set(served["target_id"]) == {carried.id}
        assert served["value"].mean() == pytest.approx(COHORT.died.mean())
        client.aliases.delete("cli")
        assert "cli" not in [alias.name for alias in client.aliases.list()]
