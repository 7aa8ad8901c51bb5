import pytest
import statsmodels.formula.api as smf

from plurisk.core.evaluate.nesting import FittedRegression, nested_tests
from plurisk.core.families.training import model_of
from plurisk.findings.comparison import nested_finding
from tests.support.cohorts import clinic, clinic_study
from tests.support.families import quick


def regression(name, features, family="logistic", kind="binary", question=None, **settings):
    study, recipe = clinic_study(kind, features=features, **question or {}), quick(family, **settings)
    fit = recipe.fit(study.cohort, 0, "cpu")
    model, statistics = model_of(study, recipe, fit.export()), fit.infer().fit_statistics
    return FittedRegression(name, model, recipe.model_dump(), statistics, "dataset", study.design.rows)


def test_the_ratio_is_that_of_the_two_likelihoods_whichever_comes_first():
    large = regression("large", ["smoker", "age", "noise"], interactions=[["age", "smoker"]])
    (test,) = nested_tests([large, regression("small", ["noise", "smoker"])])
    fits = [smf.logit(f"died ~ noise + {rest}", clinic()).fit(disp=0) for rest in ("smoker", "age * smoker")]
    assert test.statistic == pytest.approx(2 * (fits[1].llf - fits[0].llf))
    assert test.new_information == pytest.approx(1 - fits[0].llr / fits[1].llr)
    assert (test.smaller_model_id, test.added, test.degrees_of_freedom) == ("small", ["age", "age:smoker"], 2)
    assert nested_finding(test, "the first").code == "added_value"


def test_only_models_that_hold_one_another_are_tested():
    fits = [
        regression("line", ["age"]),
        regression("log", ["age", "noise"], transforms={"age": "log"}),
        regression("three", ["age"], splines={"age": [40, 60, 80]}),
        regression("four", ["age"], splines={"age": [40, 50, 60, 80]}),
        regression("other four", ["age"], splines={"age": [35, 50, 65, 85]}),
    ]
    tests = nested_tests(fits)
    pairs = {(test.smaller_model_id, test.larger_model_id) for test in tests}
    assert pairs == {("line", "three"), ("line", "four"), ("line", "other four"), ("three", "four")}
    assert nested_finding(tests[0], "the line").code == "added_value_not_shown"
    plain = regression("plain", ["age"], "cox", "time_to_event")
    assert (
        nested_tests(
            [plain, regression("b", ["age", "noise", "ward"], "cox", "time_to_event", strata="ward")]
        )
        == []
    )


@pytest.mark.parametrize(("missing", "words"), [("drop_rows", "different rows"), ("multiple", "Wald")])
def test_where_the_ratio_is_invalid_the_reason_is_given(missing, words):
    larger = regression("large", ["age", "Na [mmol/L]"], question={"missing": missing}, imputations=2)
    (test,) = nested_tests([regression("small", ["age"]), larger])
    assert test.p_value is None
    assert words in nested_finding(test, "the first").message
