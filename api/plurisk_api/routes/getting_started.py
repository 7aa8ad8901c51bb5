"""What a client asks first: what its key may do, and for a cohort to try."""

from fastapi import Response

from plurisk.core.sample_cohorts import demo_csv
from plurisk.schemas.access import KeyInUse
from plurisk_api.access import Granted, does, guarded_router

router = guarded_router("/v1", "Getting started")


@router.get("/key")
@does(None)
def get_key(access: Granted) -> KeyInUse:
    """The workspace and the role of the key that asks."""
    return KeyInUse(
        id=access.caller.key_id,
        workspace=access.workspace,
        role=access.caller.role,
        rows=access.caller.rows,
        person=access.caller.person,
        max_upload_bytes=access.settings.max_upload_bytes,
    )


@router.get(
    "/demo-cohort",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
@does(None)
def get_demo_cohort() -> Response:
    """A file to upload: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian."""
    saved_as = {"Content-Disposition": 'attachment; filename="breast-cancer.csv"'}
    return Response(demo_csv(), media_type="text/csv", headers=saved_as)
