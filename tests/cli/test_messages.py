"""The service's messages, as the terminal words them."""

import shlex

import pytest

from plurisk.cli.commands import compare, fit
from plurisk.cli.messages import advice, worded
from plurisk.core.values import Remedy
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
        ("/titles/mg~1dl", "--title mg/dl"),
        ("/model/width", "--network width"),
        ("/search_space/xgboost/eta", "--search-space xgboost.eta"),
    ],
)
def test_a_fault_follows_the_flag_that_caused_it(pointer, flag):
    assert worded(refusal(pointer), compare.PLACES) == f"{flag}: Not so."


def test_every_fault_gets_its_flag():
    assert worded(refusal("/folds", "/seed", "")) == "--folds: Not so. --seed: Not so. Not so."


@pytest.mark.parametrize("pointer", ["", "/outcome/column"])
def test_a_sentence_that_stands_alone_is_kept(pointer):
    assert worded(problem("invalid-input", "There is no 'dead'.", pointer)) == "There is no 'dead'."


SENT = {
    "upload": {"missing": ["-1"], "numeric": ["age", "sbp"], "value_labels": True},
    "question": {
        "outcome": {"type": "binary", "column": "died", "positive": "2"},
        "missing": "drop_rows",
        "folds": 5,
        "exclude": None,
        "model": {"family": "cox"},
    },
}


@pytest.mark.parametrize(
    ("remedy", "flags"),
    [
        (Remedy.upload("Do", missing=["-1", "-9"]), "use --missing=-9"),
        (Remedy.upload("Do", numeric=["sbp"], text=["age"]), "use --text=age, and drop --numeric=age"),
        (Remedy.upload("Do", value_labels=False), "use --no-value-labels"),
        (Remedy.question("Do", folds=3), "use --folds=3"),
        (Remedy.question("Do", missing="impute"), "drop --drop-rows"),
        (Remedy.question("Do", categorical=["race", "site"]), "use --categorical=race --categorical=site"),
        (
            Remedy.question("Do", outcome={"type": "multiclass", "positive": None}),
            "use --type=multiclass, and drop --positive=2",
        ),
        (
            Remedy.question("Do", outcome={"horizon": 365.0, "unit": "days"}),
            "use --horizon=365 --time-unit=days",
        ),
        (Remedy.question("Do", model={"strata": "sex"}), "use --strata=sex"),
        (Remedy.question("Do", model={"splines": {"age": [40, 50.5, 60]}}), "use --spline=age:40,50.5,60"),
        (Remedy.question("Do", model={"ties": "breslow"}), """use --settings='{"ties": "breslow"}'"""),
    ],
)
def test_a_remedy_is_told_as_a_change_to_the_flags(remedy, flags):
    assert advice([remedy], SENT, fit.PLACES) == [f"Do: {flags}"]


def test_a_name_in_a_remedy_stays_one_word_of_a_shell():
    name = "it's $(date); `id` *"
    (line,) = advice([Remedy.question("Do", exclude=[name])], SENT)
    assert shlex.split(line.removeprefix("Do: use ")) == [f"--exclude={name}"]
