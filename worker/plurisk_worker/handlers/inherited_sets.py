"""Steps that only release 0.1.0 plans. A set that it left unfinished joins today's course at `assemble`."""

from plurisk.jobs.plans import Action, StepResult
from plurisk.schemas.models import FittedModel
from plurisk.store.loader import DRAFT
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.draft import Draft
from plurisk_worker.handlers.members import closing_phases


class DrawMember(Action):
    stored_as = "set.explain_member"
    rank: int


class DrawReseeded(DrawMember):
    stored_as = "set.explain_twin"


class Assemble(Action):
    stored_as = "set.assemble"


def leave_to_child(step: Step, rank: int) -> StepResult:
    """The child that `assemble` starts draws all the curves."""
    return StepResult()


def assemble(step: Step) -> StepResult:
    """The members that 0.1.0 fitted are still the job's blobs, and become models here."""
    draft = step.parsed(DRAFT, Draft)
    fitted = [
        NewResource(FittedModel.model_validate_json(body), [draft.request.dataset_id])
        for body in step.blobs("body/").values()
    ]
    return StepResult(adds=fitted, then=closing_phases(draft))


HANDLERS = by_stored_name({DrawMember: leave_to_child, DrawReseeded: leave_to_child, Assemble: assemble})
