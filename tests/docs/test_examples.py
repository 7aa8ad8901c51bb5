"""The manual's examples, run as they are printed, give the output that it prints.

A page's `bash` and `python` blocks make one script. Its `text` blocks quote that script's output in order,
wrapped at will and with "…" for what they leave out. Blocks in any other language are not run.
"""

import os
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.processes import Process, free_port
from tests.support.servers import program

DOCS = Path(__file__).parents[2] / "docs"
STARTS_ITS_OWN = DOCS / "guides/run-the-service.md"
EXAMPLES = [*sorted({*DOCS.glob("guides/*.md")} - {STARTS_ITS_OWN}), DOCS / "clients.md"]
NUMBER = r"([-−]?\d+(?:,\d{3})*(?:\.\d+)?)"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def script_of(page):
    forms = {"bash": "{}", "python": "python - <<'END'\n{}END\n"}
    return "".join(forms[language].format(code) for language, code in blocks(page) if language in forms)


def output_of(script, folder, **variables):
    programs = [str(Path(path).parent) for path in (sys.executable, program("curl"), program("jq"))]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PLURISK_")}
    environment |= {"PATH": os.pathsep.join([*programs, os.environ["PATH"]]), "no_proxy": "127.0.0.1"}
    command = [program("bash"), "-euo", "pipefail", "-c", f"exec > output.txt\n{script}"]
    run = Process(command, folder / "errors.txt", cwd=folder, env=environment | variables)
    try:
        assert run.popen.wait(900) == 0, run.output()
    finally:
        run.kill()
    return (folder / "output.txt").read_text()


def numbers(texts):
    return [float(text.replace("−", "-").replace(",", "")) for text in texts]


def check_quotes(page, output):
    """Words must be equal. Numbers may be off by a little, as another processor can tip a tie in a search."""
    quotes = [part for language, text in blocks(page) if language == "text" for part in text.split("…")]
    assert quotes
    rest = " ".join(output.split())
    for quote in quotes:
        parts = re.split(NUMBER, " ".join(quote.split()))
        alike = re.finditer(f"(?=({NUMBER.join(map(re.escape, parts[::2]))}))", rest)
        close = pytest.approx(numbers(parts[1::2]), rel=0.03, abs=0.01)
        found = next((one for one in alike if numbers(one.groups()[1:]) == close), None)
        assert found, f"{page.name} quotes:\n{quote}\nThe output is:\n{output}"
        rest = rest[found.end(1) :]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.stem)
def test_an_example_gives_the_output_that_it_quotes(page, embedded, tmp_path):
    with closing(embedded.api_for(page.stem)) as api:
        key = api.headers["Authorization"].removeprefix("Bearer ")
    output = output_of(
        script_of(page),
        tmp_path,
        PLURISK_URL=embedded.url,
        PLURISK_API_KEY=key,
        PLURISK_DATA_DIR=str(embedded.settings["data_dir"]),
    )
    check_quotes(page, output)
    if page.stem == "study-a-cohort":
        check_quotes(DOCS.parent / "README.md", output)
    named = re.findall(r"`((?:pima|pbc|admissions)[-\w]*\.\w+)`", page.read_text())
    assert [name for name in named if not (tmp_path / name).is_file()] == []


def test_the_service_runs_as_its_guide_says(tmp_path):
    script = script_of(STARTS_ITS_OWN).replace("8000", str(free_port()))
    check_quotes(STARTS_ITS_OWN, output_of(script, tmp_path, PLURISK_CONCURRENCY="1"))
