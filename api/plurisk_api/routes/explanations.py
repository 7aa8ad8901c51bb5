from fastapi import Response

from plurisk.core.explain import PartialDependence
from plurisk.core.families import FAMILIES
from plurisk.jobs.plans import StepPlan, device_for
from plurisk.jobs.submission import Work
from plurisk.schemas.explanations import ExplanationRequest
from plurisk.schemas.kinds import EXPLANATION
from plurisk.schemas.models import FittedModel
from plurisk_api.collection import collection_router
from plurisk_api.starting import ACCEPTED, Start
from plurisk_api.subjects import require_cast

router = collection_router(EXPLANATION)


@router.post("", **ACCEPTED)
def create_explanation(starter: Start, request: ExplanationRequest) -> Response:
    """Explain each model by one method, and summarise where they agree."""
    access = starter.access

    def prepare() -> Work:
        cast = require_cast(access, request)
        method = request.method.settle(cast.scene(access.loader, request.seed), access.settings)
        steps = [StepPlan("explanation.explain", "explain", {"model_id": one}) for one in cast.trained_on]
        if isinstance(method, PartialDependence) and len(cast.model_ids) > 1:
            base = access.loader.body(cast.model_ids[0], FittedModel)
            device = device_for(FAMILIES[base.family].accelerated, "auto" if base.device == "gpu" else "cpu")
            steps.insert(0, StepPlan("explanation.explain_twin", "explain", device=device, optional=True))
        phases = [steps, [StepPlan("explanation.summarise", "summarise")]]
        return Work(EXPLANATION, request.model_copy(update={"method": method}), phases, cast.needs)

    return starter.start(request, prepare)
