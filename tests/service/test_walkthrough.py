"""The manual's commands, run as they are printed, give the output that it prints."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from plurisk.core.simulation import simulate
from tests.support.servers import program
from tests.support.service import KEY

DOCS = Path(__file__).parents[2] / "docs"


def blocks(language, page="walkthrough.md"):
    text = (DOCS / page).read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_walkthrough_runs(embedded, tmp_path):
    folders = [Path(path).parent for path in (sys.executable, program("curl"), program("jq"))]
    environment = os.environ | {
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "PLURISK_URL": embedded.url,
        "PLURISK_API_KEY": KEY,
        "no_proxy": "127.0.0.1",
    }
    command = [program("bash"), "-euo", "pipefail", "-c", blocks("bash")]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)

    assert run.returncode == 0, run.stderr
    assert run.stdout == blocks("text")
    assert "At a threshold of 20%" in (tmp_path / "report.html").read_text()
    assert {"sum", "mean", "centered_mean"} <= json.loads((tmp_path / "distance.json").read_text()).keys()
    assert pd.read_csv(tmp_path / "predictions.csv")["row"].tolist() == list(range(500))
    model = json.loads((tmp_path / "model.json").read_text())
    assert embedded.api.get(f"/v1/models/{model['id']}").status_code == 404


def test_the_clients_example_runs(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLURISK_URL", embedded.url)
    monkeypatch.setenv("PLURISK_API_KEY", KEY)
    pd.DataFrame(simulate(200, 1)).to_csv("cohort.csv", index=False)
    exec(blocks("python", "client.md"), {})
    assert "crosses_threshold" in capsys.readouterr().out
    assert (tmp_path / "report.html").exists()


def test_the_reference_names_every_route(api):
    page = (DOCS / "api.md").read_text()
    paths = {path.removesuffix("/{id}") for path in api.fetch("/openapi.json")["paths"]}
    assert [path for path in paths if not re.search(rf"{re.escape(path)}[`?]", page)] == []
