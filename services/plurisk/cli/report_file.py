"""Where a command saves its report."""

import os
from pathlib import Path

from plurisk.core.errors import InputError


def report_path(file: Path, report: Path | None, command: str) -> Path:
    """Checked before the work starts, which may take an hour."""
    if not file.exists() or file.is_dir():
        raise InputError(f"There is no file '{file}'.")
    name = f"{file.name.removesuffix('.gz').rsplit('.', 1)[0] or 'cohort'}-{command}.html"
    path = Path(name) if report is None else report / name if report.is_dir() else report
    if path.exists() and path.samefile(file):
        raise InputError("The report would overwrite the cohort. Give another --report.")
    if not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"The report can't be saved as '{path}'. Give another --report.")
    return path
