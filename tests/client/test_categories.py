import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.support.cohorts import clinic


def test_a_categoricals_order_gives_the_reference_level_and_comes_back(client):
    cohort = clinic(300).dropna()
    cohort = cohort.assign(
        ward=pd.Categorical(cohort.ward, ["surgical", "unused", "medical", "cardiac", "<65"]),
        dose=pd.Categorical(np.where(cohort.smoker, 10, 5)),
        band=pd.cut(cohort.age, [5, 50, 100]),
        sorted=cohort["age<65"].astype("category"),
        pain=pd.Categorical(np.where(cohort.noise > 0, "mild", None), ["mild", "severe"], ordered=True),
    )
    dataset = client.datasets.upload(cohort).wait()
    assert {one.name: one.levels for one in dataset.columns if one.levels} == {
        "ward": ["surgical", "medical", "cardiac", "<65"],
        "dose": ["5", "10"],
        "band": ["(5, 50]", "(50, 100]"],
        "pain": ["mild"],
    }
    assert client.datasets.rows(dataset).dose.cat.categories.tolist() == ["5", "10"]
    model = client.models.create(
        dataset, "died", "logistic", features=["ward", "dose", "band"], folds=2
    ).wait()
    cohort["ward"] = cohort.ward.cat.remove_unused_categories()
    expected = smf.logit("died ~ ward + dose + band", cohort).fit(disp=0).params[1:]
    assert [one.estimate.value for one in model.coefficients] == pytest.approx(expected.tolist(), abs=1e-4)
