"""`make demo`: `plurisk study` on the demo cohort, or on the file and column in DATA and OUTCOME."""

import os
import sys
import tempfile
from pathlib import Path

from plurisk.cli.main import main
from plurisk.cli.terminal import say
from plurisk.core.sample_cohorts import demo_csv


def demo() -> None:
    data, outcome = os.environ.get("DATA"), os.environ.get("OUTCOME")
    if data and outcome:
        return main(["study", f"--outcome={outcome}", "--", os.fspath(Path(data).expanduser())])
    if data or outcome:
        sys.exit("Error: Give both the file and its column, as in: make demo DATA=cohort.csv OUTCOME=died")

    say("Which measurements of a breast biopsy show that it is malignant? 569 patients, from Wisconsin.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "breast-cancer.csv")
        file.write_text(demo_csv())
        question = ["--outcome=diagnosis", "--positive=malignant", "--threshold=0.2"]
        return main(["study", str(file), *question])


if __name__ == "__main__":
    demo()
