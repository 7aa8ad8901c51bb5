"""Predictions for rows that come with the request. Nothing of them is kept."""

from collections.abc import Sequence

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.errors import InputError
from plurisk.core.limits import Limit, Limits
from plurisk.core.models.survival import survival_curves
from plurisk.core.values import Row
from plurisk.schemas.kinds import kind_of
from plurisk.schemas.predictions import Prediction
from plurisk.serving.targets import Served


def predict_rows(
    target: Served,
    rows: Sequence[Row],
    limits: Limits,
    threshold: float | None = None,
    curves: bool = False,
    times: list[float] | None = None,
) -> list[Prediction]:
    what = "rows in an immediate prediction (batch-predictions takes a whole dataset)"
    limits.enforce(Limit.PREDICTION_ROWS, len(rows), what, "/rows")
    if target.set_id and (curves or times):
        raise InputError(
            f"This alias now serves a {kind_of(target.id).noun}, which gives no survival curves.", "/curves"
        )
    model = target.model
    patients = read_rows(rows, model.features, model.conventions)
    predictions = target.forecaster.predict(patients, threshold)
    if not (curves or times):
        return predictions
    drawn = survival_curves(model.pipeline, patients.matrix, times)
    return [one.model_copy(update={"curve": curve}) for one, curve in zip(predictions, drawn, strict=True)]
