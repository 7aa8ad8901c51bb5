"""A set between the search that chose its members and its publication."""

from typing import Self

from pydantic import BaseModel

from plurisk.core.families import FAMILIES
from plurisk.core.families.base import Family
from plurisk.core.rashomon.membership import select_members
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.rashomon_sets import Member, RashomonSet, RashomonSetRequest, SearchRecord
from plurisk_worker.context import id_for


class Draft(BaseModel):
    """A set whose members are chosen. It stays with the set, since a cut starts from it."""

    request: RashomonSetRequest
    record: SearchRecord
    members: list[Member]
    new_models: list[str]
    cut_from: str | None

    @classmethod
    def of(cls, request: RashomonSetRequest, record: SearchRecord, source: RashomonSet | None = None) -> Self:
        """A cut shares the models of any trials that its `source` kept too."""
        fitted = {member.trial: member.model_id for member in source.members} if source else {}
        members = [
            Member(
                model_id=fitted.get(one.trial) or id_for(MODEL),
                trial=one.trial,
                family=one.family,
                score=one.score or 0,
            )
            for one in select_members(record.trials, request.ranking, request.keep)
        ]
        new_models = [member.model_id for member in members if member.trial not in fitted]
        return cls(
            request=request,
            record=record,
            members=members,
            new_models=new_models,
            cut_from=source and source.id,
        )

    def family(self, member: Member) -> Family:
        return FAMILIES[member.family].model_validate(self.record.trials[member.trial].settings)
