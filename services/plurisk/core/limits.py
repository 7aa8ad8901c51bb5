"""How much the service accepts. Each field is a setting: `max_rows` is `PLURISK_MAX_ROWS`."""

from enum import StrEnum

from pydantic import BaseModel, PositiveInt

from plurisk.core.errors import LimitError


class Limit(StrEnum):
    """The fields of `Limits`."""

    UPLOAD_BYTES = "max_upload_bytes"
    ROWS = "max_rows"
    EVENTS = "max_events"
    COLUMNS = "max_columns"
    CELLS = "max_cells"
    JSON_BYTES = "max_json_bytes"
    JSON_VALUES = "max_json_values"
    JSON_DEPTH = "max_json_depth"
    PREDICTION_ROWS = "max_prediction_rows"
    TRIALS = "max_trials"
    SVM_ROWS = "max_svm_rows"
    ISOMAP_ROWS = "max_isomap_rows"
    JOB_HOURS = "max_job_hours"
    EXPLANATION_MINUTES = "max_explanation_minutes"
    BOOSTED_LEVELS = "max_boosted_levels"
    FOREST_ROWS = "max_forest_rows"


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = 2**30
    max_rows: PositiveInt = 5_000_000
    max_events: PositiveInt = 200_000_000
    max_columns: PositiveInt = 20_000
    max_cells: PositiveInt = 200_000_000
    max_json_bytes: PositiveInt = 10_000_000
    max_json_values: PositiveInt = 1_000_000
    max_json_depth: PositiveInt = 32
    max_prediction_rows: PositiveInt = 1_000
    max_trials: PositiveInt = 5_000
    max_svm_rows: PositiveInt = 30_000
    max_isomap_rows: PositiveInt = 10_000
    max_job_hours: PositiveInt = 200
    max_explanation_minutes: PositiveInt = 5
    max_boosted_levels: PositiveInt = 300_000
    max_forest_rows: PositiveInt = 2_000_000_000

    def enforce(self, limit: Limit, count: int, what: str, pointer: str = "") -> None:
        """Refuse a `count` above the `limit`. `what` names it, such as "rows in a file"."""
        most = getattr(self, limit)
        if count > most:
            raise LimitError(
                f"The limit is {most:,} {what}, and this has at least {count:,}. "
                f"An operator can raise it with PLURISK_{limit.upper()}.",
                pointer,
            )
