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
