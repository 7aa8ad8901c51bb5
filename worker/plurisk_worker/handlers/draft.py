"""A set between the search that chose its members and its publication."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from plurisk.core.families.base import Family
from plurisk.core.rashomon.membership import select_members
from plurisk.core.rashomon.optimism import Selection
from plurisk.core.rashomon.search import trial_seed
from plurisk.core.rashomon.trials import Trial
from plurisk.core.values import Estimate
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.rashomon_sets import Member, RashomonSet, RashomonSetRequest, SearchRecord
from plurisk_worker.context import Step, id_for

SELECTION = "selection"
# What 0.1.0 left in its place: the corrected score alone.
CORRECTED = "corrected"


class Draft(BaseModel):
    """A set whose members are chosen. It stays with the set, since a cut starts from it."""

    request: RashomonSetRequest
    record: SearchRecord
    members: list[Member]
    new_models: list[str]
    cut_from: str | None

    @classmethod
    def of(
        cls,
        request: RashomonSetRequest,
        record: SearchRecord,
        source: RashomonSet | None = None,
        *,
        chosen: Sequence[Trial] = (),
    ) -> Self:
        """A cut shares the models of any trials that its `source` kept too."""
        fitted = {member.trial: member.model_id for member in source.members} if source else {}
        members = [
            Member(
                model_id=fitted.get(one.trial) or id_for(MODEL),
                trial=one.trial,
                family=one.family,
                score=one.score or 0,
            )
            for one in chosen or select_members(record.trials, request.ranking, request.keep)
        ]
        new_models = [member.model_id for member in members if member.trial not in fitted]
        return cls(
            request=request,
            record=record,
            members=members,
            new_models=new_models,
            cut_from=source and source.id,
        )

    def family(self, member: Member | Trial) -> Family:
        return self.record.trials[member.trial].candidate

    def seed(self, member: Member | Trial) -> int:
        return trial_seed(self.request.seed, self.record.trials[member.trial].first_of_path)

    def corrected(self, step: Step) -> Self:
        """With what the job's step that corrects the best score has left."""
        update: dict[str, Selection | Estimate] = {}
        if stored := step.blobs(SELECTION).get(""):
            selection = Selection.model_validate_json(stored)
            update = {"selection": selection, "corrected_score": selection.corrected_score}
        elif stored := step.blobs(CORRECTED).get(""):
            update = {"corrected_score": Estimate.model_validate_json(stored)}
        return self.model_copy(update={"record": self.record.model_copy(update=update)})
