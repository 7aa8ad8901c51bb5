"""The flags that the commands share."""

import subprocess
import sys
from dataclasses import fields

import pytest

from plurisk.cli.main import app, command_named
from plurisk.cli.options import QuestionOptions, ReadingOptions
from plurisk.cli.question import outcome_of
from plurisk.core.errors import InputError
from plurisk.core.tables.options import ReadOptions


def test_importing_the_package_loads_no_library():
    code = "import sys, plurisk.cli.main; print({'numpy', 'pandas', 'httpx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_reading_flags_are_the_apis_fields():
    assert {field.name for field in fields(ReadingOptions)} == set(ReadOptions.model_fields)


@pytest.mark.parametrize("group", [QuestionOptions, ReadingOptions])
@pytest.mark.parametrize("command", ["study", "search", "fit", "compare"])
def test_every_analysis_takes_each_shared_flag_once(command, group):
    taken = command_named(command).params
    assert {field.name for field in fields(group)} <= {param.name for param in taken}
    spellings = [spelling for param in taken for spelling in param.opts]
    assert len(set(spellings)) == len(spellings)


def test_flags_arrive_as_values(monkeypatch):
    calls = []
    monkeypatch.setattr("plurisk.cli.commands.compare.run_comparison", lambda *given: calls.append(given))
    typed = "--event=status --type=time_to_event --competing=2 --competing=3 --skip-rows=4 --no-value-labels"
    app(["compare", "cohort.csv", *typed.split()], standalone_mode=False)
    ((_, question, reading, *_),) = calls
    assert question == QuestionOptions("status", type="time_to_event", competing=["2", "3"])
    assert reading.given() == {"skip_rows": [4], "value_labels": False}


def test_a_scale_is_for_a_number():
    asked = QuestionOptions("cost", type="continuous", outcome_scale="linear")
    assert outcome_of(asked, []) == {"type": "continuous", "column": "cost", "scale": "linear"}
    with pytest.raises(InputError, match="no --outcome-scale"):
        outcome_of(QuestionOptions("died", type="binary", outcome_scale="log"), [])
