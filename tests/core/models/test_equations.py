import json

import numpy as np
import pytest

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.errors import InputError
from plurisk.core.families.training import model_of
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.equations.text import as_text
from tests.support.cohorts import OUTCOMES, clinic, clinic_study, study_of
from tests.support.families import quick
from tests.support.monitoring import brought

ONE_CAUSE = OUTCOMES["time_to_event"] | {"competing": [], "censored": [0, 2]}


def test_the_text_can_be_worked_out_by_hand():
    study = study_of(clinic(), ONE_CAUSE, features=["age", "ward", "age<65"])
    recipe = quick("cox", splines={"age": [40, 60, 80]}, strata="age<65")
    model = model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))
    lines = as_text(equation_of(model), "risk of death").splitlines()
    patient = {"age": 70, "age'": (30**3 - 10**3 * 40 / 20) / 40**2, "[ward = medical]": 1}
    score = float(next(line for line in lines if line.startswith("score = "))[8:])
    for line in lines:
        if line.startswith(("  + ", "  - ")):
            weight, term = line.split(" * ")
            score += float(weight.replace(" ", "")) * patient.get(term, 0)
    (survival,) = (float(line.split()[2]) for line in lines if line.endswith("where age<65 = yes"))
    row = read_rows([{"age": 70, "ward": "medical", "age<65": "yes"}], model.features, model.conventions)
    assert 1 - survival ** np.exp(score) == pytest.approx(model.pipeline.predict(row.matrix).item(), abs=1e-8)
    assert "  The knots of age: 40, 60, 80" in lines
    assert lines[lines.index("given the patient's other values:") + 1] == "  age"


def test_a_models_corrections_are_written_out_and_come_back_with_it():
    rules = {
        "features": ["age", "Na [mmol/L]", "smoker"],
        "missing_in": ["age:-9..-1"],
        "convert": {"age": {"low": 300, "high": 1200, "factor": 0.125}},
        "inapplicable": {"Na [mmol/L]": {"column": "smoker", "level": 0, "value": 135}},
    }
    study, recipe = clinic_study(**rules), quick("logistic")
    model = model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))
    assert (
        "  age: -9 to -1 means missing\n  age: from 300 to 1200, x becomes x * 0.125\n"
        "  Na [mmol/L]: a missing value is 135 where smoker = 0\n"
    ) in as_text(equation_of(model), "risk")
    again = brought(
        clinic(seed=1), {"family": "equation", **json.loads(equation_of(model).model_dump_json())}
    )
    row = {"age": 560, "Na [mmol/L]": None, "smoker": 0}
    for one in (model, again):
        risk = one.predict(read_rows([row], one.features, one.conventions).matrix)
        assert risk == pytest.approx(model.predict(np.array([[70.0, 135, 0]])), abs=1e-12)


def test_trees_have_no_equation():
    study, recipe = clinic_study(), quick("random_forest")
    with pytest.raises(InputError, match="has no equation"):
        equation_of(model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu")))
