"""Mending a model, and carrying it to another service."""

from fastapi import Response

from plurisk.planning.own_models import plan_recalibration
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.own_models import RecalibrationRequest
from plurisk.store.lineage import shared_archive
from plurisk_api.access import Granted, Id, guarded_router
from plurisk_api.starting import ACCEPTED, Start

router = guarded_router(MODEL.path, "Models")

_ZIP = "application/zip"


@router.post("/{id}/recalibrations", **ACCEPTED)
def recalibrate_model(starter: Start, model_id: Id, request: RecalibrationRequest) -> Response:
    """A new model that moves, or also stretches, this one's predictions to fit a cohort."""
    return starter.start(request, lambda: plan_recalibration(starter.access, model_id, request))


@router.get(
    "/{id}/archive",
    response_class=Response,
    responses={200: {"content": {_ZIP: {"schema": {"type": "string", "format": "binary"}}}}},
)
def get_model_archive(access: Granted, model_id: Id) -> Response:
    """The model without its patients, which another service imports as the family `archive`."""
    data = shared_archive(access.loader, access.require(MODEL, model_id))
    saved_as = {"Content-Disposition": f'attachment; filename="{model_id}.zip"'}
    return Response(data, media_type=_ZIP, headers=saved_as)
