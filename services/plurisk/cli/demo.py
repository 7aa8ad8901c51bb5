"""`make demo`: `plurisk study` on the demo cohort, or on the file and column in DATA and OUTCOME."""

import os
import sys
import tempfile
from pathlib import Path

from plurisk.cli.errors import run
from plurisk.cli.main import app
from plurisk.cli.terminal import say
from plurisk.core.demo import demo_csv


def demo() -> None:
    data, outcome = os.environ.get("DATA"), os.environ.get("OUTCOME")
    if data and outcome:
        return app(["study", f"--outcome={outcome}", "--", os.fspath(Path(data).expanduser())], "plurisk")
    if data or outcome:
        sys.exit("Error: Give both the file and its column, as in: make demo DATA=cohort.csv OUTCOME=died")

    say("Which measurements of a breast biopsy show that it is malignant? 569 patients, from Wisconsin.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "breast-cancer.csv")
        file.write_text(demo_csv())
        question = ["--outcome=diagnosis", "--positive=malignant", "--threshold=0.2"]
        return app(["study", str(file), *question], "plurisk")


if __name__ == "__main__":
    run(demo)
