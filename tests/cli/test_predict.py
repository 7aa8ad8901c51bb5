"""`plurisk predict`, lists with commas, and the client's rough edges."""

import pandas as pd
import pytest

from plurisk import Client
from plurisk.client import ClientError
from plurisk.core.tables.options import separate_names, separate_settings
from tests.support.cohorts import clinic

COMMA = "weight, kg"
COHORT = (
    clinic(200)[["age", "smoker", "noise", "died"]]
    .rename(columns={"noise": COMMA})
    .assign(id=range(200), a=1, b=2)
)
NAMES = ["age", "sex", "a", "b", "a,b", COMMA, "pain"]


@pytest.fixture
def cohort(tmp_path):
    COHORT.to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path / "cohort.csv"


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ("age,sex", ["age", "sex"]),
        ("AGE, sex,", ["AGE", "sex"]),
        ("a,b", ["a,b"]),
        ("b,a", ["b", "a"]),
        (f"age,{COMMA},typo", ["age", COMMA, "typo"]),
    ],
)
def test_commas_part_names_unless_a_name_holds_them(entry, names):
    assert separate_names([entry], NAMES) == names


@pytest.mark.parametrize(
    ("entry", "alone", "settings"),
    [
        ("age:years,sex:code", False, ["age:years", "sex:code"]),
        (f"pain:none,mild, {COMMA}:kg", False, ["pain:none,mild", f"{COMMA}:kg"]),
        ("a,b:mg", False, ["a,b:mg"]),
        ("sex=1:men,sex=2:women", False, ["sex=1:men", "sex=2:women"]),
        ("pain:age,sex", False, ["pain:age,sex"]),
        ("age:40,55,70,pain,sex", True, ["age:40,55,70", "pain", "sex"]),
    ],
)
def test_a_comma_ends_a_setting_only_before_another(entry, alone, settings):
    assert separate_settings([entry], NAMES, alone=alone) == settings


def test_a_fitted_model_predicts_for_a_patient_and_for_a_file(plurisk, cohort):
    lists = ["--exclude=id,a,b", f"--numeric=age,{COMMA}", "--unit=age:years,a:mg", "--skip-rows=2,3"]
    plurisk("fit", cohort, "--outcome=died", "--folds=2", *lists)
    with Client(progress=False) as client:
        model = client.models.get(next(client.models.list()))
        assert (model.features, model.rows_used, model.units) == (
            ["age", "smoker", COMMA],
            198,
            {"age": "years"},
        )
        expected, stored = client.models.predict(model, COHORT), len(list(client.datasets.list()))

        values = [f"{name}={COHORT[name][0]}" for name in model.features]
        assert f"is {expected['value'][0]:.1%} (95% interval" in plurisk("predict", model.id, *values)
        assert "no value for 'age'" in plurisk("predict", model.id, "age=", *values[1:])
        assert "leave it empty" in plurisk("predict", model.id, *values[1:])
        assert "is no alias" in plurisk("predict", "nothing", *values)

        assert "cohort-predictions.csv" in plurisk("predict", model.id, cohort, "--patient-id=id")
        saved = pd.read_csv(cohort.with_name("cohort-predictions.csv"))
        assert saved["value"].tolist() == pytest.approx(expected["value"].tolist())
        assert saved["patient_id"].tolist() == COHORT["id"].tolist()
        assert len(list(client.datasets.list())) == stored

        pending = client.evaluations.create(model)
        for slip in (
            lambda: pending.metrics(),
            lambda: client.evaluations.get(pending),
            lambda: client.evaluations.create(pending),
        ):
            with pytest.raises(ClientError, match=r"Add \.wait\(\)"):
                slip()
        assert set(pending.wait().metrics()["model"]) == {"Logistic regression"}
