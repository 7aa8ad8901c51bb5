import pytest

from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.findings.subjects import Quantity
from tests.support.cohorts import clinic_study


def phrases(kind, **question):
    return Phrases.of(clinic_study(kind, 100, **question).question)


def test_without_labels_the_columns_are_quoted():
    assert phrases("time_to_event").title == "risk of “status = 1” by “years = 3”"
    assert phrases("time_to_event").competing == ["“status = 2”"]
    assert phrases("multiclass").title == "class of “stage”"
    assert (phrases("binary").feature("age"), phrases("binary").amount("age", 70.0)) == ("“age”", "70")


def test_labels_and_units_are_found_despite_case_and_spaces():
    titles = {"STATUS": "dementia", "status=2": "death", " na [mmol/l]": "sodium"}
    found = phrases("time_to_event", titles=titles, units={"Years": "years", "Na [mmol/L]": "mmol/L"})
    assert (found.title, found.competing) == ("risk of dementia within 3 years", ["death"])
    assert found.heading("Na [mmol/L]") == "sodium (mmol/L)"
    assert (found.amount("Na [mmol/L]", 140.5), found.duration(1)) == ("140.5 mmol/L", "1 year")


def test_a_predicted_number_has_the_outcomes_unit():
    given, bare = (Quantity.labelled(phrases("continuous", units=units)) for units in ({"stay": "days"}, {}))
    assert (given.show(12.5), given.gap_unit) == ("12.5 days", "days")
    assert (bare.show(12.5), bare.gap_unit) == ("12.5", "units of stay")


@pytest.mark.parametrize("key", ["staus", "status = 7"])
def test_a_label_for_nothing_is_refused(key):
    with pytest.raises(InputError) as caught:
        phrases("time_to_event", titles={key: "death"})
    assert caught.value.pointer == f"/titles/{key}"
