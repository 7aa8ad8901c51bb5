"""Loading the resources that a study is made of."""

import numpy as np

from plurisk.core.explain import Explained
from plurisk.reports.study_findings import StudyParts
from plurisk.schemas.evaluations import Evaluation
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.store.loader import MEMBER_PREDICTIONS, Loader


def load_parts(
    loader: Loader, set_id: str, importance_id: str, evaluation_id: str, validation_id: str | None
) -> StudyParts:
    found, evaluation = loader.body(set_id, RashomonSet), loader.body(evaluation_id, Evaluation)
    consensus, benchmark, *members = (loader.body(one, FittedModel) for one in evaluation.model_ids)
    return StudyParts(
        found=found,
        consensus=consensus,
        benchmark=benchmark,
        members=members,
        curves=loader.body(found.explanation_id, Explained),
        importance=loader.body(importance_id, Explained),
        evaluation=evaluation,
        validation=loader.body(validation_id, Evaluation) if validation_id else None,
        predictions=loader.archived(set_id, MEMBER_PREDICTIONS, np.ndarray),
    )
