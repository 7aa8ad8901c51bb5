"""`python -m benchmarks.load backlog uploads` runs only those cases."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import HERE
from benchmarks.load.cases import CASES
from benchmarks.load.rig import peak_memory, rig_of

RELEASE = "380dd8b"


def measure(checkout: Path, names: list[str]) -> dict[str, str]:
    """Each case's outcome, and then the API's peak memory."""
    found = {}
    with rig_of(checkout) as rig:
        for case in (one for one in CASES if one.__name__ in names):
            rig.restart_api()
            with peak_memory(rig.gateway) as peak:
                outcome = case(rig)
            found[case.__name__] = f"{outcome} | {peak[0]:.2f} GB"
            print(f"{checkout.name}, {case.__name__}: {found[case.__name__]}", flush=True)
            rig.cancel_all()
    return found


def main() -> None:
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(cases), help=", ".join(cases))
    parser.add_argument("--only", choices=["before", "after"])
    parser.add_argument("--release", type=Path, help="A checkout of 0.1.0. By default, one is made from git.")
    given = parser.parse_args()
    if unknown := set(given.names) - set(cases):
        parser.error(f"There is no case {', '.join(unknown)}.")
    with tempfile.TemporaryDirectory(prefix="release-") as folder:
        if given.release is None:
            archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        sides = {"before": (given.release or Path(folder)).resolve(), "after": HERE.parent}
        found = [
            measure(path, given.names) if given.only in (None, side) else {} for side, path in sides.items()
        ]
    print("\n| Case | Load | 0.1.0 | Its API | Now | The API |\n" + "|---" * 6 + "|")
    for name in given.names:
        print(f"| `{name}` | {cases[name].__doc__} |", " | ".join(one.get(name, " | ") for one in found), "|")


if __name__ == "__main__":
    main()
