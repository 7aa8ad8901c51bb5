from pydantic import Field

from plurisk.core.rashomon.review import Expectation, Reviewed
from plurisk.core.values import Spec
from plurisk.schemas.resources import Listed, Resource


class ReviewRequest(Spec):
    expectations: list[Expectation] = Field(min_length=1, max_length=1000)


class ReviewSummary(Listed):
    rashomon_set_id: str


class Review(Reviewed, ReviewSummary, Resource):
    pass
