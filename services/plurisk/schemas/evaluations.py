from pydantic import Field

from plurisk.core.evaluate.evaluation import Evaluated, EvaluationSpec
from plurisk.schemas.explanations import AboutModels, Subjects
from plurisk.schemas.resources import NamesModels, Resource


class EvaluationRequest(EvaluationSpec, Subjects):
    pass


class EvaluationSummary(AboutModels):
    out_of_fold: bool = Field(description="False on a given dataset, and if all the models are imported.")


class Evaluation(Evaluated, EvaluationSummary, NamesModels, Resource):
    pass
