"""Predictions for raw records that come with the request, by the recipe that the model keeps."""

from plurisk.core.errors import InputError
from plurisk.core.limits import Limits
from plurisk.core.records.for_models import recipe_for
from plurisk.core.records.replay import Replay, Replayed
from plurisk.core.values import Row
from plurisk.schemas.predictions import Prediction, Rows, SetPrediction
from plurisk.serving.forecaster import withheld_for
from plurisk.serving.predictions import predict_rows
from plurisk.serving.targets import Served
from plurisk.store.loader import Loader


def replay_of(loader: Loader, target: Served, pointer: str) -> Replay:
    def build() -> tuple[Replay | None, int]:
        recipe = recipe_for(target.model.conventions, target.names)
        return Replay(recipe) if recipe else None, 20 * len(target.model.conventions.recipe or " ")

    if (replay := loader.cached(target.model_id, "replay", build)) is None:
        raise InputError(
            "This model was not made from an extraction, so it has no recipe for raw records. Send its "
            "features.",
            pointer,
        )
    return replay


def replayed_rows(loader: Loader, target: Served, request: Rows, limits: Limits) -> list[Replayed]:
    replay = replay_of(loader, target, "/records")
    return replay.rows(request.records or {}, request.as_of, request.readings, limits)


def predict_records(
    target: Served,
    found: list[Replayed],
    limits: Limits,
    threshold: float | None,
    curves: bool,
    times: list[float] | None,
    force: bool,
) -> list[Prediction]:
    """Someone without a moment has no features, so no force can answer for them."""
    target.check(force)
    rows = [one.row for one in found if one.row is not None]
    answers = iter(predict_rows(target, rows, limits, threshold, curves, times, force) if rows else ())
    predictions = []
    for one in found:
        own = {"patient_id": one.patient_id, "moment": one.moment}
        if one.row is None:
            none = own | dict.fromkeys(["value", "low", "high", "crosses_threshold"])
            cls = SetPrediction if target.forecaster.members else Prediction
            predictions.append(
                cls.model_validate(none | {"withheld": withheld_for(one.notices), "warnings": []})
            )
        else:
            answer = next(answers)
            predictions.append(answer.model_copy(update=own | {"warnings": [*answer.warnings, *one.notices]}))
    return predictions


def naming(target: Served, found: list[Replayed]) -> list[Row]:
    """Rows that only say whose each answer is."""
    return [{target.model.question.patient_id or "": one.patient_id} for one in found]
