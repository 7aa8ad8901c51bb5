"""What the guide doesn't show of `plurisk extract`, and the client's way to the same."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from plurisk.client import Client
from tests.support.records import RECIPE, hospital


def test_a_remedy_is_told_and_a_second_cohort_is_like_the_first(plurisk):
    frames = hospital(300)
    other = (frames["labs"]["unit"] == "mg/dL") & (frames["labs"]["subject_id"] < 5)
    frames["labs"].loc[other, "result"] *= 88.4
    frames["labs"].loc[other, "unit"] = "umol/L"
    for name, frame in frames.items():
        frame.to_csv(f"{name}.csv", index=False)
    tables = [f"{name}={name}.csv" for name in frames]
    Path("recipe.json").write_text(json.dumps(RECIPE))
    added = re.search(
        r"Convert to the commonest unit: add to the recipe (.*)",
        plurisk("extract", "--recipe", "recipe.json", *tables),
    )
    Path("recipe.json").write_text(json.dumps(RECIPE | json.loads(added[1])))
    (dataset,) = re.findall(
        r"ds_\w+", plurisk("extract", "--recipe", "recipe.json", *tables, "--out", "first.csv")
    )
    assert "give the table as dx=" in plurisk("extract", "--like", dataset, *tables[:2])
    plurisk("extract", "--like", dataset, *tables[:2], "dx=", "--out", "second.csv")
    first, second = pd.read_csv("first.csv"), pd.read_csv("second.csv")
    pd.testing.assert_frame_equal(second, first.assign(heart_failure_any_year=0.0))

    with Client(progress=False) as client:
        model = client.models.create(dataset, "died", "ridge").wait()
        few = {name: frame[frame["subject_id"] < 10] for name, frame in frames.items()}
        answers = client.models.predict_records(model, few).dropna(subset="value")
        expected = client.models.predict(model, first[first["subject_id"] < 10])
        assert answers["value"].tolist() == pytest.approx(expected["value"].tolist(), abs=1e-9)
        sent = {name: client.datasets.upload(frame).wait() for name, frame in few.items()}
        batch = client.batch_predictions.rows(client.models.batch_predict(model, sent).wait())
        assert batch["value"].tolist() == pytest.approx(expected["value"].tolist(), abs=1e-9)
