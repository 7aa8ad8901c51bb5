"""`plurisk study` and `plurisk compare`, as a user runs them."""

import html
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from plurisk import Client
from tests.support.cohorts import FEATURES, clinic, data_file
from tests.support.processes import Process, wait_for

AWKWARD = "[bold]\x1b[2Jage[/]"
COLUMNS = [f"--feature={AWKWARD if name == 'age' else name}" for name in FEATURES]
QUICK = [*COLUMNS, "--folds=2"]
SEARCH = [*QUICK, "--family=ridge", "--trials=4", "--top=3"]
ENDLESS = [*QUICK, "--outcome=died", "--family=ridge", "--trials=3000"]
PLURISK = [sys.executable, "-m", "plurisk"]


@pytest.fixture
def cohort(tmp_path):
    clinic(300).rename(columns={"age": AWKWARD}).to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path / "cohort.csv"


@pytest.fixture
def alone(tmp_path):
    """The options of a process that has no service to go to, and a temporary folder of its own."""
    (scratch := tmp_path / "scratch").mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLURISK_")}
    return {"env": inherited | {"TMPDIR": str(scratch), "PLURISK_CONCURRENCY": "1"}, "cwd": tmp_path}


def running(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return found


def test_a_study_prints_the_sentences_of_its_report(plurisk, cohort):
    clinic(120, seed=1).rename(columns={"age": AWKWARD}).to_csv(second := cohort.with_name("later.csv"))
    own = [f"--validation={second}", "--subgroup=smoker", "--members=2", "--bootstraps=4", "--threshold=0.3"]
    output = plurisk("study", cohort, "--outcome=died", *QUICK, *own, "--score=2", "--details")
    with Client(progress=False) as client:
        study = next(client.studies.list())
        assert client.alternatives.get(next(client.alternatives.list())).reason in output
        findings, patients = client.studies.findings(study), pd.read_csv(second).head(3)
        risks = client.studies.predict(study, patients)
        assert len(client.rashomon_sets.get(study.rashomon_set_id).members) <= 2
        assert len(client.studies.risk_assessments(study, patients)["entry"]) == 3
    summary = Client(progress=False).studies.get(study).summary
    assert output.startswith("In short\n  " + summary.replace("\n", "\n  ") + "\n")
    (counts,) = (one for one in findings if one.values.get("finding") == "counts")
    assert [finding for finding in findings if finding.message not in output] == [counts]
    assert counts.message.partition(": Of ")[2] in summary
    assert ((risks["interval_low"] < risks["value"]) & (risks["value"] < risks["interval_high"])).all()
    page = html.unescape(cohort.with_name("cohort-study.html").read_text())
    assert page.index(summary) < page.index("Contents") < page.index(findings[0].message)
    assert "Points" in cohort.with_name("cohort-study-score.html").read_text()


def test_a_search_prints_its_findings_and_saves_its_report(plurisk, cohort):
    output = plurisk("search", cohort, "--outcome=DIED", "--threshold=0.3", *SEARCH)
    for words in ("best 3 of 4 models", "Shapes", "At a threshold of 30%", "cohort-search.html", "set_"):
        assert words in output
    assert "[bold] [2Jage[/]" in output
    assert "\x1b" not in output
    assert "At a threshold of 30%" in cohort.with_name("cohort-search.html").read_text()


@pytest.mark.parametrize(("column", "words"), [("stage", "likeliest class"), ("stay", "RMSE")])
def test_the_column_shows_the_kind_of_outcome(plurisk, cohort, column, words):
    assert words in plurisk("search", cohort, f"--outcome={column}", *SEARCH)


@pytest.mark.parametrize(
    ("outcome", "better"),
    [
        ("--outcome=died", "Logistic regression has the better ROC AUC"),
        ("--outcome=stage", "Logistic regression has the better ROC AUC"),
        ("--outcome=stay", "Linear regression has the better RMSE"),
        ("--event=status --time=years --horizon=3 --competing=2", "Cox regression has the better"),
    ],
)
def test_a_regression_beats_a_network_that_has_not_been_trained(plurisk, cohort, outcome, better):
    untrained = '--network={"epochs": 1, "learning_rate": 1e-6}'
    output = plurisk("compare", cohort, *outcome.split(), *QUICK, untrained, "--report=both.html")
    assert better in output
    page = html.unescape(cohort.with_name("both.html").read_text())
    said = [line.strip() for line in output.partition("These findings")[0].splitlines() if line[:1] == " "]
    assert [line for line in said if line.removeprefix("- ") not in page and ": use --" not in line] == []
    assert "Permutation importance" in page
    assert "Smooth calibration" in page


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--outcome=dead", "'dead'"),
        (f"--outcome={AWKWARD} --type=binary", r"'[bold]\x1b[2Jage[/]'"),
        ("--outcome=status", "--type multiclass"),
        ("--outcome=status --time=years", "--horizon"),
        ("--outcome=died --trials=5 --members=3", "Run `plurisk search`"),
        ("--outcome=died --exclude=years --threshold=20", "write 20% as 0.2"),
        ("--outcome=died --folds=1", "--folds: "),
        ("--outcome=died --date-order=random", "--date-order: "),
        ("--outcome=died --report=cohort.csv", "would overwrite the cohort"),
        ("--outcome=died --report=nowhere/a.html", "can't be saved"),
    ],
)
def test_an_error_is_one_line_that_names_the_flag(plurisk, cohort, arguments, words):
    error = plurisk("study", cohort, *arguments.split())
    assert error.startswith("Error: ")
    assert words in error
    assert "\n" not in error


def test_the_flag_that_an_error_names_mends_it(plurisk, cohort):
    frame = clinic(100)[["noise", "died"]].astype(str)
    frame.loc[5, "noise"] = "<0.01"
    frame.to_csv(cohort, index=False)
    search = ["search", cohort, "--outcome=died", "--family=logistic", "--folds=2"]
    assert "--detection-limits=limit" in plurisk(*search)
    assert "one of 1 model" in plurisk(*search, "--detection-limits=limit")


def test_ctrl_c_cancels_the_job(embedded, cohort, alone):
    workspace = embedded.api_for("interrupted")
    key = workspace.headers["authorization"].removeprefix("Bearer ")
    alone["env"] |= {"PLURISK_URL": embedded.url, "PLURISK_API_KEY": key}
    alone["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    command = Process([*PLURISK, "search", cohort, *ENDLESS], cohort.with_name("log"), **alone)
    wait_for(lambda: command.alive() and "Rashomon set:" in command.output(), "the search")
    assert command.stop(signal.SIGINT) == 130
    assert workspace.fetch("/v1/jobs")["items"][0]["status"] == "cancelled"
    assert "Traceback" not in command.output()


def test_without_a_url_it_runs_a_quiet_service_and_erases_it(cohort, alone, tmp_path):
    (tmp_path / "scratch" / "plurisk-embedded-before-a-power-cut" / "data").mkdir(parents=True)
    alone["env"]["PLURISK_DATABASE_URL"] = f"sqlite:///{tmp_path}/production.db"
    command = [*PLURISK, "search", cohort, "--outcome=died", *SEARCH]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **alone)
    assert done.returncode == 0, done.stderr
    assert "best 3 of 4 models" in done.stdout
    assert '"level"' not in done.stdout + done.stderr
    assert {path.name for path in tmp_path.rglob("*")} == {"cohort.csv", "cohort-search.html", "scratch"}


@pytest.mark.parametrize("victim", ["command", pytest.param("supervisor", marks=pytest.mark.acceptance)])
def test_a_killed_command_leaves_no_process_and_no_data(cohort, alone, tmp_path, victim):
    command = Process([*PLURISK, "search", cohort, *ENDLESS], tmp_path / "log", **alone)
    try:
        wait_for(lambda: command.alive() and "Rashomon set: search" in command.output(), "the search")
        service = command.descendants()
        assert len(service) >= 3
        assert list(tmp_path.glob("scratch/*/data/plurisk.db"))
        if victim == "supervisor":
            service[0].kill()
            assert command.popen.wait(120) == 1
    finally:
        command.kill()
    wait_for(lambda: not running(service), "the service to end")
    assert list(tmp_path.glob("scratch/**/*")) == []


def test_a_command_outlasts_the_deaths_of_its_worker(cohort, alone, tmp_path):
    alone["env"] |= {"PLURISK_HEARTBEAT_SECONDS": "0.3", "PLURISK_LEASE_SECONDS": "3600"}
    search = [*QUICK, "--outcome=died", "--family=ridge", "--trials=100", "--top=3"]
    command = Process([*PLURISK, "search", cohort, *search], tmp_path / "log", **alone)
    try:
        wait_for(lambda: command.alive() and "Rashomon set: search" in command.output(), "the search")
        supervisor = command.descendants()[0]
        # The supervisor must hold nothing that a fork would spoil.
        assert not [one.path for one in supervisor.open_files() if ".db" in one.path]
        seen = {one.pid for one in supervisor.children() if one.net_connections()}
        for _ in range(3):
            (worker,) = wait_for(
                lambda: [one for one in supervisor.children() if one.pid not in seen], "a worker"
            )
            seen.add(worker.pid)
            worker.kill()
        assert command.popen.wait(120) == 0
    finally:
        command.kill()
    assert "best 3 of 100 models" in command.output()


def test_a_service_that_cannot_start_shows_why(cohort, alone):
    alone["env"]["PLURISK_MAX_ROWS"] = "many"
    command = [*PLURISK, "study", cohort, "--outcome=died"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **alone)
    assert done.returncode == 1
    assert "PLURISK_MAX_ROWS" in done.stderr


@pytest.mark.acceptance
def test_the_demo_gives_a_verdict(alone):
    del alone["env"]["PLURISK_CONCURRENCY"]
    done = subprocess.run(
        [sys.executable, "-m", "plurisk.cli.demo"], stdout=subprocess.PIPE, text=True, **alone
    )
    print(done.stdout)
    assert "This model can estimate the risk" in done.stdout


@pytest.mark.acceptance
def test_cox_and_neural_cox_are_compared_on_paquid(plurisk):
    outcome = ["--time=time", "--event=status", "--competing=2", "--horizon=4"]
    output = plurisk("compare", data_file("paquid_2561.csv"), *outcome)
    assert "Both models rely on" in output
    assert "Neural Cox less Cox regression" in output
    assert "regression has splines of" in output
    print(output)
