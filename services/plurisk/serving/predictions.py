"""Predictions for rows that come with the request. Nothing of them is kept."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.new_patients.row_warnings import notices_by_row
from plurisk.core.limits import Limit, Limits
from plurisk.core.models.survival import survival_curves
from plurisk.core.values import Row, SurvivalCurve
from plurisk.schemas.predictions import Prediction, SetPrediction
from plurisk.serving.forecaster import prediction_fields, withheld_for
from plurisk.serving.targets import Served


def predict_rows(
    target: Served,
    rows: Sequence[Row],
    limits: Limits,
    threshold: float | None = None,
    curves: bool = False,
    times: list[float] | None = None,
    force: bool = False,
) -> list[Prediction]:
    """Each is a `SetPrediction` if the target has members."""
    what = "rows in an immediate prediction (batch-predictions takes a whole dataset)"
    limits.enforce(Limit.PREDICTION_ROWS, len(rows), what, "/rows")
    model, forecaster = target.model, target.forecaster
    patients = read_rows(rows, model.features, model.conventions)
    target.check(force)
    # What would have a batch refused withholds the rows that it bears on.
    rescaled = [
        ([notice], np.where(np.isnan(patients.matrix[:, j]), -1, 0))
        for j, notice in forecaster.gate.rescaled_columns(patients.matrix)
    ]
    forecast = forecaster.forecast(patients, force, rescaled)
    fields = prediction_fields(forecast.answers, model.classes, target.names, threshold, forecaster.horizons)
    drawn: dict[int, SurvivalCurve] = {}
    if curves or times:
        answered = [i for i, one in enumerate(fields) if one["value"] is not None]
        matrix, horizons = forecast.patients.matrix[answered], forecaster.horizons
        each = survival_curves(model.pipeline, matrix, times, model.gaps, model.timing, horizons)
        drawn = dict(zip(answered, each, strict=True))
    reasons, warnings = (notices_by_row(one, len(rows)) for one in (forecast.withheld, forecast.warnings))
    cls = SetPrediction if forecaster.members else Prediction
    return [
        cls(**one, curve=drawn.get(i), withheld=withheld_for(reasons[i]), warnings=warnings[i])
        for i, one in enumerate(fields)
    ]
