from plurisk.core.evaluate.sample_size import SampleSize, SampleSizePlan, plan_sample_size
from plurisk_api.access import does, guarded_router

router = guarded_router("/v1/sample-sizes", "Models")


@router.post("")
@does(None)
def calculate_sample_size(request: SampleSizePlan) -> SampleSize:
    """The patients that a model will need, by Riley's criteria. Answers at once, and stores nothing."""
    return plan_sample_size(request)
