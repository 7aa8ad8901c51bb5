from plurisk.core.families import FAMILIES
from plurisk.core.parallel import blocks
from plurisk.jobs.plans import Action, JobPlan, device_for
from plurisk.planning.planner import Planner, require_set
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import ConsensusRequest

_REFITS_IN_A_STEP = 10


class ChooseWithoutFold(Action):
    stored_as = "consensus.fold"
    set_id: str
    fold: int


class Resample(Action):
    stored_as = "consensus.resample"
    set_id: str
    first: int
    end: int


class FinishConsensus(Action):
    stored_as = "consensus.finish"
    set_id: str


def plan_consensus(planner: Planner, set_id: str, request: ConsensusRequest) -> JobPlan:
    found = require_set(planner, set_id)
    members = [planner.loader.body(member.model_id, FittedModel) for member in found.members]
    on_gpu = any(member.device == "gpu" and FAMILIES[member.family].accelerated for member in members)
    device = device_for(on_gpu, "auto")
    folds = [
        ChooseWithoutFold(set_id=set_id, fold=k).step("consensus", device) for k in range(members[0].folds)
    ]
    resamples = [
        Resample(set_id=set_id, first=part.start, end=part.stop).step("intervals", device)
        for part in blocks(request.bootstraps, _REFITS_IN_A_STEP)
    ]
    last = FinishConsensus(set_id=set_id).step("intervals" if resamples else "consensus")
    return JobPlan(MODEL, request, [[*folds, *resamples], [last]], [set_id, found.dataset_id])


def consensus_steps(folds: int, bootstraps: int) -> int:
    return folds + len(blocks(bootstraps, _REFITS_IN_A_STEP)) + 1
