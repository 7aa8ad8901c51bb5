from pathlib import Path

import pandas as pd
import pytest

from plurisk import Client
from plurisk.client import ProblemError
from tests.support.cohorts import clinic


def test_an_alias_is_made_moved_and_taken_back(plurisk):
    with Client(progress=False) as client:
        cohort = client.datasets.upload(clinic(400)).wait()
        first, other = (
            client.models.create(cohort, "died", "logistic", features=features, folds=2).wait().id
            for features in (["age"], ["age", "ward"])
        )
        assert first in plurisk("aliases", "create", "rounds", first)
        stale = client.aliases.get("rounds").etag
        assert "exists already" in plurisk("aliases", "create", "rounds", other, "--force")
        assert "has no alias" in plurisk("aliases", "move", "ruonds", other)
        assert "also needs 'ward'" in plurisk("aliases", "move", "rounds", other)
        assert client.aliases.get("rounds").target_id == first
        assert "Tell those" in plurisk("aliases", "move", "rounds", other, "--force", "--reason=By ward")
        assert "By ward  forced past new_features" in plurisk("aliases", "show", "rounds")
        assert f"rounds\t{other}" in plurisk("aliases", "list")
        assert "has changed" in plurisk("aliases", "undo", "rounds", "--force", f"--if-match={stale}")
        assert first in plurisk("aliases", "undo", "rounds", "--force")

        assert [one.name for one in client.aliases.features("rounds").features] == ["age"]
        risk = client.aliases.predict("rounds", {"age": 70})["value"].item()
        assert client.aliases.explain("rounds", {"age": 70}).contributions.value == pytest.approx(risk)
        assert client.aliases.batch_predict("rounds", cohort, name="Night").wait().model_id == first
        plurisk("aliases", "delete", "rounds")
        assert client.aliases.undo("rounds").target_id == first
        with pytest.raises(ProblemError, match="has changed"):
            client.aliases.delete("rounds", if_match=stale)
        client.aliases.delete("rounds")


def test_an_alias_is_watched_from_its_first_patient_to_a_dataset(plurisk, embedded, monkeypatch):
    with Client(progress=False) as client:
        cohort = client.datasets.upload(clinic(400)).wait()
        first, other = (
            client.models.create(cohort, "died", "logistic", features=features, folds=2).wait().id
            for features in (["age"], ["age", "ward"])
        )
        plurisk("aliases", "create", "watched", first)
        assert f"the shadow {other}" in plurisk("aliases", "watch", "watched", "--shadow", other)
        later = clinic(60, seed=3).assign(reference=[f"{k:03}" for k in range(60)], day="2024-03-01")
        later.to_csv("later.csv", index=False)
        with (
            monkeypatch.context() as ward,
            embedded.api_for("default", "predict", aliases=["watched"]) as api,
        ):
            ward.setenv("PLURISK_API_KEY", api.headers["Authorization"].split()[1])
            assert "60 of 60" in plurisk(
                "aliases", "ask", "watched", "later.csv", "--reference=reference", "--at=day"
            )
        assert pd.read_csv("later-predictions.csv", dtype=str)["reference"].tolist() == [*later["reference"]]
        assert "60 recorded" in plurisk("aliases", "outcomes", "watched", "later.csv")
        told = later[["reference"]].assign(outcome=[None, *later["died"][1:]])
        assert client.aliases.report_outcomes("watched", told).corrected == 1
        said = plurisk("aliases", "monitor", "watched", "--report=.")
        assert ["too early" in said, "2024-03" in said, Path("watched-monitor.html").exists()] == [True] * 3
        assert "Erased 2 rows" in plurisk("aliases", "erase", "watched", "000", "001")
        assert next(client.aliases.logged("watched")).reference == "002"
        assert "58 rows" in plurisk("aliases", "dataset", "watched")
        assert "shadow" not in plurisk("aliases", "watch", "watched", "--shadow=none")
        assert "has a log" in plurisk("aliases", "delete", "watched")
        plurisk("aliases", "delete", "watched", "--cascade")
