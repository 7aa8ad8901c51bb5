"""`make demo`: `plurisk study` on a real cohort, or on the file and column in DATA and OUTCOME.

The cohort is Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian, as scikit-learn
ships it.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from plurisk.cli.errors import run
from plurisk.cli.main import app
from plurisk.cli.terminal import say

# The default ranges suit thousands of patients. On a few hundred, most of them give a constant model.
_SMALL_COHORT = {
    "rounds": {"low": 50, "high": 250},
    "eta": {"low": 0.03, "high": 0.3, "log": True},
    "subsample": {"low": 0.5, "high": 1},
    "max_depth": {"low": 1, "high": 6},
    "min_child_weight": {"low": 0.5, "high": 4, "log": True},
    "reg_lambda": {"low": 0.01, "high": 10, "log": True},
    "reg_alpha": {"low": 0.001, "high": 1, "log": True},
}


def demo() -> None:
    data, outcome = os.environ.get("DATA"), os.environ.get("OUTCOME")
    if data and outcome:
        return app(["study", f"--outcome={outcome}", "--", os.fspath(Path(data).expanduser())], "plurisk")
    if data or outcome:
        sys.exit("Error: Give both the file and its column, as in: make demo DATA=cohort.csv OUTCOME=died")

    from sklearn.datasets import load_breast_cancer

    say("Which measurements of a breast biopsy show that it is malignant? 569 patients, from Wisconsin.")
    cohort = load_breast_cancer(as_frame=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "breast-cancer.csv")
        cohort.data.assign(diagnosis=cohort.target_names[cohort.target]).to_csv(file, index=False)
        question = ["--outcome=diagnosis", "--positive=malignant", "--threshold=0.2"]
        search = ["--trials=60", f"--search-space={json.dumps({'xgboost': _SMALL_COHORT})}"]
        return app(["study", str(file), *question, *search], "plurisk")


if __name__ == "__main__":
    run(demo)
