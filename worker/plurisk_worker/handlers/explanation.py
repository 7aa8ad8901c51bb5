from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from plurisk.core.cohort.study import Study
from plurisk.core.explain import Explained, Method, Part, Scene
from plurisk.core.families import FamilySpec
from plurisk.core.families.base import Family
from plurisk.core.model import Model
from plurisk.core.training import fit_all_rows, model_of
from plurisk.core.values import Notice, derive_seed
from plurisk.jobs.plans import StepResult
from plurisk.schemas.explanations import Explanation, ExplanationRequest
from plurisk.schemas.kinds import EXPLANATION
from plurisk.schemas.models import FittedModel
from plurisk.store.loader import FAMILY
from plurisk.store.resources import NewResource
from plurisk.store.subjects import cast_of
from plurisk_worker.context import Step, id_for

# The base model refitted with another seed. Its distance from the base is the noise floor.
TWIN = "twin"


def explain(step: Step, model_id: str) -> StepResult:
    request = step.request(ExplanationRequest)
    return StepResult(blobs=part_blob(model_id, request.method.explain(_scene(step, request), model_id)))


def explain_twin(step: Step) -> StepResult:
    request = step.request(ExplanationRequest)
    scene = _scene(step, request)
    base = step.loader.body(next(iter(scene.models)), FittedModel)
    family: Family = TypeAdapter(FamilySpec).validate_json(step.loader.blob(base.id, FAMILY))
    study = step.loader.study(base.dataset_id, scene.base.question)

    def explain_it(twin: Model) -> Part:
        return request.method.explain(replace(scene, models={**scene.models, TWIN: twin}), TWIN)

    return StepResult(blobs=part_blob(TWIN, twin_part(step, study, family, base.seed, explain_it)))


def summarise(step: Step) -> StepResult:
    request = step.request(ExplanationRequest)
    cast = cast_of(step.loader, request)
    explained = summarised(step, request.method, cast.model_ids)
    if not cast.own_rows and (
        seen := [one for one, own in cast.trained_on.items() if own == cast.dataset_id]
    ):
        message = (
            f"{len(seen)} of the models were fitted to these very rows, which flatters their importances."
        )
        explained.warnings.append(Notice(code="same_cohort", message=message))
    body = Explanation(
        **step.heading(id_for(EXPLANATION), step.sources(cast.datasets), request.seed),
        **dict(explained),
        model_ids=cast.model_ids,
        rashomon_set_id=cast.rashomon_set_id,
        dataset_id=cast.dataset_id,
        method_type=request.method.type,
    )
    return StepResult(resources=[NewResource(body, cast.needs)])


def twin_part(
    step: Step, study: Study, family: Family, seed: int, explain_it: Callable[[Model], Part]
) -> Part:
    pipeline = fit_all_rows(study, family, derive_seed(seed, 1, 1), step.device).export()
    return explain_it(model_of(study, family, pipeline))


def part_blob(model_id: str, part: Part) -> dict[str, bytes]:
    return {f"part/{model_id}": part.model_dump_json().encode()}


def summarised(step: Step, method: Method, model_ids: Sequence[str]) -> Explained:
    parts = {name: Part.model_validate_json(data) for name, data in step.blobs("part/").items()}
    explained = method.summarise([parts[model_id] for model_id in model_ids], parts.get(TWIN))
    for twin in (*step.ended("explanation.explain_twin"), *step.ended("set.explain_twin")):
        if twin.error:
            message = f"There is no noise floor, since refitting the base model failed: {twin.error}"
            explained.warnings.append(Notice(code="no_noise_floor", message=message))
    return explained


def _scene(step: Step, request: ExplanationRequest) -> Scene:
    def build() -> tuple[Scene, int]:
        scene = cast_of(step.loader, request).scene(step.loader, request.seed)
        return scene, 10 * scene.table.row_count * len(scene.features)

    return step.loader.cached(step.job_id, "scene", build)
