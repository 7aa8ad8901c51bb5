from pydantic import Field

from plurisk.core.rashomon.review import Expectation, Reviewed
from plurisk.schemas.resources import Listed, Named, NamesModels, Resource


class ReviewRequest(Named):
    expectations: list[Expectation] = Field(min_length=1, max_length=1000)


class ReviewSummary(Listed):
    rashomon_set_id: str


class Review(Reviewed, ReviewSummary, NamesModels, Resource):
    pass
