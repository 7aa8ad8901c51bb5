from pydantic import Field

from plurisk.core.evaluate.evaluation import Evaluated, EvaluationSpec
from plurisk.schemas.explanations import AboutModels, Subjects
from plurisk.schemas.resources import Resource


class EvaluationRequest(EvaluationSpec, Subjects):
    pass


class EvaluationSummary(AboutModels):
    out_of_fold: bool = Field(description="False if the models were judged on the rows of a given dataset.")


class Evaluation(Evaluated, EvaluationSummary, Resource):
    pass
