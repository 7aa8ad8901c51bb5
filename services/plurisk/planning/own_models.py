from plurisk.core.cohort.outcomes import same_outcome
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.rows import optional_column
from plurisk.core.errors import InputError
from plurisk.core.evaluate.rows import observe
from plurisk.core.families.imported.base import Import, import_model, prepare_for
from plurisk.core.families.recalibration import check_recalibration
from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.model import plan_model
from plurisk.planning.planner import Planner, check_device
from plurisk.schemas.kinds import DATASET, MODEL
from plurisk.schemas.models import ModelRequest, ModelSummary
from plurisk.schemas.own_models import AnyModelRequest, ImportRequest, RecalibrationRequest
from plurisk.store.lineage import cohort_of
from plurisk.store.loader import Loader

_BY_COLUMN = ("titles", "units")


class ImportModel(Action):
    stored_as = "model.import"


class Recalibrate(Action):
    stored_as = "model.recalibrate"
    parent_id: str


def plan_any_model(planner: Planner, request: AnyModelRequest) -> JobPlan:
    fields = {name: getattr(request, name) for name in request.model_fields_set}
    if not isinstance(request.model, Import):
        return plan_model(planner, ModelRequest(**fields))
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    check_device(planner, request.device, accelerated=False)
    import_model(request.model, table, request)
    return JobPlan(MODEL, ImportRequest(**fields), [[ImportModel().step("validate")]], [request.dataset_id])


def plan_recalibration(planner: Planner, parent_id: str, request: RecalibrationRequest) -> JobPlan:
    check_recalibration(planner.loader.model(planner.require(MODEL, parent_id)), request.method)
    planner.require(DATASET, request.dataset_id, "/dataset_id")
    recalibration_cohort(planner.loader, parent_id, request)
    phases = [[Recalibrate(parent_id=parent_id).step("recalibrate")]]
    return JobPlan(MODEL, request, phases, [parent_id, request.dataset_id])


def learned_from(loader: Loader, parent_id: str, dataset_id: str) -> bool:
    parent = loader.body(parent_id, ModelSummary)
    return parent.origin != "imported" and parent.dataset_id == dataset_id


def recalibration_cohort(loader: Loader, parent_id: str, request: RecalibrationRequest) -> PreparedCohort:
    parent, table = loader.model(parent_id), loader.table(request.dataset_id)
    question = parent.question
    outcome = request.outcome.read(table).outcome if request.outcome else observe(parent, table).outcome
    if (outcome.type == "continuous") != (
        question.outcome.type == "continuous"
    ) or outcome.type == "multiclass":
        raise InputError(f"A model of a {question.outcome.type} outcome can't predict this one.", "/outcome")
    if learned_from(loader, parent_id, request.dataset_id):
        if not same_outcome(outcome, question.outcome) or request.patient_id not in (
            None,
            question.patient_id,
        ):
            raise InputError(
                "The parent learned from this dataset, so its outcome and its patients stay as they are.",
                "/outcome",
            )
        return cohort_of(loader, parent_id)
    own: dict[str, object] = {"outcome": outcome, "folds": request.folds, "seed": request.seed}
    own |= {"fold_by": None, "sample": None, "device": "cpu"}
    own["patient_id"] = request.patient_id or optional_column(table, question.patient_id)
    own["missing"] = "drop_rows" if question.missing == "drop_rows" else "impute"
    if not same_outcome(outcome, question.outcome):
        names = {feature.name for feature in parent.features}
        own |= {
            field: {k: v for k, v in getattr(question, field).items() if k in names} for field in _BY_COLUMN
        }
    return prepare_for(table, question.model_copy(update=own), parent.features, parent.conventions)
