"""The kinds of outcome. This file imports no library, so that the commands can list them in `--help`."""

from typing import Literal

OutcomeKind = Literal["binary", "multiclass", "continuous", "time_to_event"]
