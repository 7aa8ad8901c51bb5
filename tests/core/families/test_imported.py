import cProfile
import json
import pstats

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.question import Question
from plurisk.core.errors import InputError
from plurisk.core.families.imported import Equation
from plurisk.core.families.imported.base import import_model
from plurisk.core.families.training import model_of
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.withholding import Gate
from tests.support.cohorts import OUTCOMES, clinic, clinic_study, table_of
from tests.support.families import SHAPED, quick
from tests.support.monitoring import brought, predicted

HERE, ELSEWHERE = clinic(300, seed=1), clinic(200, seed=2)
WARDS = {"cardiac": 0.3, "medical": 1.0, "surgical": -0.2}


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        *SHAPED,
        ("gam", "binary", {}),
        ("points", "binary", {"max_features": 4}),
        ("gam", "multiclass", {}),
        ("lasso", "time_to_event", {}),
        ("cox", "time_to_event", {}),
    ],
)
def test_an_exported_equation_comes_back_with_the_same_predictions(name, kind, settings):
    prepared, family = clinic_study(kind), quick(name, **settings)
    model = model_of(prepared, family, family.refit(prepared.cohort, 0, "cpu"))
    written = json.loads(equation_of(model).model_dump_json())
    # What a gap could be is learned from the cohort that checks it.
    for cohort, rows in (
        (HERE, ELSEWHERE.dropna()),
        (clinic(), ELSEWHERE if name != "lasso" else HERE.dropna()),
    ):
        again = brought(cohort, {"family": "equation", **written}, kind)
        np.testing.assert_allclose(predicted(again, rows), predicted(model, rows), rtol=0, atol=1e-9)
    assert again.pipeline.curve_span == model.pipeline.curve_span


def test_a_papers_equation_gives_its_own_arithmetic():
    coefficients = {"AGE": [0.5, 0.2], "ward": WARDS, "smoker": 0.4, "smoker * ward=<65": 0.7, "age<65": -0.1}
    spec = {"family": "equation", "intercept": -3, "coefficients": coefficients | {"Na [mmol/L]": -0.001}}
    spec |= {"transforms": {"age": "log"}, "splines": {"age": [40, 60, 80]}}
    spec |= {"imputed": {"Na [mmol/L]": 140, "ward": "cardiac"}, "reference": {"ward": "<65"}}
    model, d = brought(HERE, spec), ELSEWHERE.fillna(spec["imputed"])
    x, (a, b, c) = np.log(d.age), np.log([40, 60, 80])
    cubes = [np.maximum(x - knot, 0) ** 3 for knot in (a, b, c)]
    bend = (cubes[0] - cubes[1] * (c - a) / (c - b) + cubes[2] * (b - a) / (c - b)) / (c - a) ** 2
    score = (
        -3 + 0.5 * x + 0.2 * bend + d.ward.map(WARDS).fillna(0) + d.smoker * (0.4 + 0.7 * (d.ward == "<65"))
    )
    score += -0.1 * (d["age<65"] == "yes") - 0.001 * d["Na [mmol/L]"]
    np.testing.assert_allclose(predicted(model, ELSEWHERE)[:, 0], expit(score), rtol=1e-12)


def test_a_cox_equation_keeps_the_levels_and_columns_that_do_not_vary_here():
    spec = {"family": "equation", "baseline_survival": 0.9, "intercept": -1}
    spec["coefficients"] = {"age": 0.02, "smoker": 0.5, "ward": WARDS}
    model = brought(HERE[(HERE.ward != "medical") & (HERE.smoker == 0)], spec, "time_to_event")
    patient = pd.DataFrame({"age": [70], "smoker": [1], "ward": ["medical"]})
    assert predicted(model, patient).item() == pytest.approx(1 - 0.9 ** np.exp(-1 + 1.4 + 0.5 + 1))


@pytest.mark.parametrize(
    ("spec", "kind", "cause"),
    [
        ({"coefficients": {"weight": 1}}, "binary", "no column 'weight'"),
        ({"coefficients": {"ward": {"medicl": 1, "cardiac": 0, "surgical": 0}}}, "binary", "'medical'"),
        ({"coefficients": {"ward": 1}}, "binary", "a coefficient for each level"),
        ({"coefficients": {"age": [1, 2]}}, "binary", "2 coefficients and 0 knots"),
        ({"coefficients": {"age * age": 1}}, "binary", "two different columns"),
        ({"coefficients": {"noise": 1}, "transforms": {"noise": "log"}}, "binary", "takes its log"),
        ({"coefficients": {"age": 1}, "transforms": {"noise": "log"}}, "binary", "without a coefficient"),
        ({"coefficients": {"age": 1}, "intercept": None}, "binary", "intercept"),
        ({"coefficients": {"died": 1}}, "binary", "can't be a feature"),
        ({"coefficients": {"age": 1}}, "time_to_event", "baseline_survival"),
        ({"coefficients": {"age": 1}}, "multiclass", "'softmax'"),
        ({"coefficients": {"age": 1}, "baseline_survival": 0.9, "horizon": 10}, "time_to_event", "is at 10"),
    ],
)
def test_a_wrong_equation_is_refused_with_its_cause(spec, kind, cause):
    with pytest.raises(InputError, match=cause):
        brought(HERE, {"family": "equation", "intercept": 0} | spec, kind)


@pytest.mark.parametrize(
    ("scale", "risk"), [("probability", 0.4), ("percent", 0.004), ("log_odds", expit(0.4))]
)
def test_a_score_is_read_on_its_scale_and_nothing_stands_in_for_it(scale, risk):
    model = brought(HERE.assign(s=expit(HERE.noise)), {"family": "score", "column": "s", "scale": scale})
    assert predicted(model, pd.DataFrame({"s": [0.4]})).item() == pytest.approx(risk)
    patients = read_rows([{"s": 0.4}, {"s": None}], model.features, model.conventions)
    assert Gate(model).screen(patients).withheld.tolist() == [False, True]


def test_percentages_are_not_taken_for_probabilities():
    with pytest.raises(InputError, match="from 0 to 1"):
        brought(HERE, {"family": "score", "column": "age"})


def test_an_equations_work_grows_as_its_coefficients_do():
    """Counted in calls, with names in another case and every kind of column."""

    def calls(width):
        rng, kinds = np.random.default_rng(0), [[0.5, 1.5, 4.0], ["yes", "no"], [*"abc"]]
        table = table_of(
            pd.DataFrame({f"v{j}": rng.choice(kinds[j % 3], 30) for j in range(width)}).assign(
                died=[0, 1] * 15
            )
        )
        weights = {f"V{j}": {"b": 0.1, "c": 0.2} if j % 3 == 2 else 0.1 for j in range(width)}
        with cProfile.Profile() as profile:
            import_model(
                Equation(intercept=0, coefficients=weights), table, Question(outcome=OUTCOMES["binary"])
            )
        return pstats.Stats(profile).total_calls

    assert calls(600) < 4.2 * calls(150)
