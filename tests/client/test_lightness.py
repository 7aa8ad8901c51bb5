"""The client loads no numerics, which would cost every script seconds."""

import subprocess
import sys

from tests.support.cohorts import FEATURES, clinic
from tests.support.service import KEY

# A failure prints the chain of imports that is to blame.
WATCH = """
import sys, traceback

HEAVY = {"numba", "scipy.special", "scipy.stats", "scipy.linalg", "scipy.sparse"}
HEAVY |= {"plurisk.core.families.base", "plurisk.core.models.pipeline", "plurisk.core.explain.base"}

def watch(event, arguments):
    if event == "import" and arguments[0] in HEAVY:
        ours = [frame for frame in traceback.extract_stack() if "plurisk" in frame.filename]
        sys.exit(f"{arguments[0]} is loaded by:\\n{''.join(traceback.format_list(ours))}")

sys.addaudithook(watch)
"""
USE = """
import pandas as pd
from plurisk import Client

url, key, file, *features = sys.argv[1:]
cohort, question = pd.read_csv(file), {"features": features, "folds": 2}
with Client(url, key, progress=False) as client:
    dataset = client.datasets.upload(cohort).wait()
    model = client.models.create(dataset, "died", "logistic", **question).wait()
    found = client.rashomon_sets.create(dataset, "died", families=["ridge"], trials=3, **question).wait()
    model.table("coefficients")
    client.models.predict(model, cohort.head())
    client.rashomon_sets.predict(found, cohort.head())
    client.rashomon_sets.multiplicity(found)
    client.explanations.get(found.explanation_id).curves()
    client.explanations.create(model, "shap", rows=cohort.head(1)).wait().contributions()
    client.evaluations.create([model, found.base_model_id]).wait().differences()
    for kind in client.datasets, client.models, client.rashomon_sets, client.explanations, client.evaluations:
        next(kind.list())
"""
CHECK = "\nprint(HEAVY & set(sys.modules))"


def assert_light(program, *arguments):
    command = [sys.executable, "-c", WATCH + program + CHECK, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.stdout == "set()\n", done.stderr


def test_importing_the_client_loads_neither():
    assert_light("from plurisk import Client")


def test_using_the_client_loads_neither(embedded, tmp_path):
    clinic(120).to_csv(tmp_path / "cohort.csv", index=False)
    assert_light(USE, embedded.url, KEY, tmp_path / "cohort.csv", *FEATURES)
