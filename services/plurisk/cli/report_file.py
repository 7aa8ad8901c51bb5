"""Where a command saves its report, and its other files."""

import os
from itertools import count
from pathlib import Path

from plurisk.core.errors import InputError
from plurisk.store.ids import is_id

_BESIDE = ("", "-evaluation", "-ladder", "-score")


def is_dataset_id(file: Path) -> bool:
    return str(file).startswith("ds_") and is_id(str(file)) and not file.exists()


def named_after(file: Path, given: Path | None, ending: str) -> Path:
    """`given` may be a folder, and by default is this one. A name of our choosing replaces no file."""
    if not (file.exists() or is_dataset_id(file)) or file.is_dir():
        raise InputError(f"There is no file '{file}'.")
    name = f"{file.name.removesuffix('.gz').rsplit('.', 1)[0] or 'cohort'}-{ending}"
    return given if given and not given.is_dir() else unused((given or Path()) / name)


def report_of_result(result_id: str, report: Path | None, command: str) -> Path:
    """For a command that starts from a result on the service, and has no file to name its report after."""
    path = report if report and not report.is_dir() else unused((report or Path()) / f"{command}.html")
    check_output(Path(result_id), path, "report", "--report")
    return path


def unused(path: Path) -> Path:
    """Files that go beside a report are named after it, so its name must be free for them too."""
    numbered = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(
        one for one in numbered if not any(os.path.lexists(one.with_stem(one.stem + end)) for end in _BESIDE)
    )


def report_path(file: Path, report: Path | None, command: str) -> Path:
    """Checked before the work starts, which may take an hour."""
    path = named_after(file, report, f"{command}.html")
    check_output(file, path, "report", "--report")
    return path


def check_equation_path(file: Path, path: Path, report: Path) -> None:
    if path.suffix.lower() not in (".txt", ".json", ".sql"):
        raise InputError(f"--equation takes a file whose name ends in .txt, .json or .sql, and got '{path}'.")
    if path.resolve() == report.resolve():
        raise InputError("The equation would overwrite the report. Give another --equation.")
    check_output(file, path, "equation", "--equation")


def check_output(file: Path, path: Path, noun: str, flag: str) -> None:
    if path.exists() and file.exists() and path.samefile(file):
        raise InputError(f"The {noun} would overwrite the cohort. Give another {flag}.")
    if (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise InputError(f"The {noun} can't be saved as '{path}'. Give another {flag}.")
