"""`python -m benchmarks.load backlog uploads` runs only those cases."""

import argparse

from benchmarks.load.cases import CASES
from benchmarks.load.rig import opened_rig, peak_memory


def main() -> None:
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(cases), help=", ".join(cases))
    names = parser.parse_args().names
    if unknown := set(names) - set(cases):
        parser.error(f"There is no case {', '.join(unknown)}.")
    print("| Case | Load | Result | The API's peak |\n|---|---|---|---|")
    with opened_rig() as rig:
        for name in (one for one in cases if one in names):
            rig.restart_api()
            with peak_memory(lambda: rig.gateway) as peak:
                outcome = cases[name](rig)
            print(f"| `{name}` | {cases[name].__doc__} | {outcome} | {peak[0]:.2f} GB |", flush=True)
            rig.cancel_all()


if __name__ == "__main__":
    main()
