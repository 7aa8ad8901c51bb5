"""The service's messages, as the terminal words them."""

import pytest

from plurisk.cli.messages import as_flags, worded
from plurisk.schemas.problems import Fault, problem


def refusal(*pointers):
    faults = [Fault(pointer=pointer, detail="Not so.") for pointer in pointers]
    return problem("invalid-input", "A summary.").model_copy(update={"errors": faults})


@pytest.mark.parametrize(
    ("pointer", "flag"),
    [
        ("/date_order", "--date-order"),
        ("/features/2", "--features"),
        ("/outcome", "--outcome"),
        ("/outcome/column", "--outcome"),
        ("/outcome/horizon", "--horizon"),
        ("/keep/count", "--top"),
        ("/model", "--classical or --network"),
        ("/model/width", "--network width"),
        ("/search_space/xgboost/eta", "--search-space xgboost.eta"),
    ],
)
def test_a_fault_follows_the_flag_that_caused_it(pointer, flag):
    assert worded(refusal(pointer)) == f"{flag}: Not so."


def test_every_fault_gets_its_flag():
    assert worded(refusal("/folds", "/seed", "")) == "--folds: Not so. --seed: Not so. Not so."


@pytest.mark.parametrize("pointer", ["", "/outcome/column"])
def test_a_sentence_that_stands_alone_is_kept(pointer):
    assert worded(problem("invalid-input", "There is no 'dead'.", pointer)) == "There is no 'dead'."


def test_names_from_the_file_are_not_taken_for_flags():
    message = "Column 'patient_id' isn't in 'header_row'. Give patient_id, or list it in numeric."
    assert as_flags(message) == message.replace(" patient_id", " --patient-id").replace("num", "--num")
