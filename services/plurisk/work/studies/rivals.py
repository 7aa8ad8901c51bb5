"""The models that a study is set against, and the columns that hold their predictions."""

import numpy as np

from plurisk.core.cohort.outcome.kinds import Outcome, same_outcome
from plurisk.core.cohort.selection import optional_column
from plurisk.core.errors import InputError, quoted
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.models.imported_parts import given_scores
from plurisk.core.tables.table import Table
from plurisk.core.values import Notice
from plurisk.core.wording import by_count
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.requests import StudyRequest
from plurisk.work.planner import Planner

# Only the same score on another scale, or rounded, correlates so closely.
_COPY, _FEWEST_ROWS = 0.999, 20


def require_rivals(planner: Planner, request: StudyRequest, outcome: Outcome) -> list[str]:
    """`outcome` is the study's, settled."""
    for position, model_id in enumerate(request.compare_with):
        pointer = f"/compare_with/{position}"
        model = planner.loader.model(planner.require(MODEL, model_id, pointer))
        if not same_outcome(model.question.outcome, outcome):
            raise InputError(f"Model '{model_id}' predicts another outcome than this study.", pointer)
        for dataset_id in filter(None, [request.dataset_id, request.validation_dataset_id]):
            try:
                EvaluationSpec().check({model_id: model}, planner.loader.table(dataset_id), external=True)
            except InputError as error:
                raise InputError(f"For model '{model_id}': {error.detail}", pointer) from None
    return list(dict.fromkeys(request.compare_with))


def without_rivals(
    planner: Planner, request: StudyRequest, table: Table
) -> tuple[StudyRequest, list[Notice]]:
    """A consensus that read a rival's score would tie with it, whatever the other features are worth."""
    scores = [
        column
        for position, model_id in enumerate(request.compare_with)
        for name in given_scores(
            planner.loader.model(planner.require(MODEL, model_id, f"/compare_with/{position}")).pipeline
        )
        if (column := optional_column(table, name))
    ]
    if not scores:
        return request, []
    asked = [optional_column(table, name) for name in request.features or [c.name for c in table.columns]]
    unwanted = {optional_column(table, name) for name in [*request.exclude, *request.outcome.columns]}
    names = [
        name
        for name in filter(None, asked)
        if name not in unwanted and any(name == one or _copies(table, name, one) for one in scores)
    ]
    message = (
        f"{quoted(names)} {by_count(len(names), 'holds', 'hold')} the score of a model in compare_with, so "
        f"{by_count(len(names), 'is', 'are')} left out of the features. Whether the consensus adds to that "
        "score is a finding of its own."
    )
    notices = [Notice(code="rival_column", message=message, columns=names)] if names else []
    return request.model_copy(update={"exclude": [*request.exclude, *names]}), notices


def _copies(table: Table, name: str, score: str) -> bool:
    if any(table.find(one).type != "numeric" for one in (name, score)):
        return False
    pair = np.array([table.numbers(name), table.numbers(score)])
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    return bool(
        pair.shape[1] >= _FEWEST_ROWS and np.ptp(pair, axis=1).all() and abs(np.corrcoef(pair)[0, 1]) >= _COPY
    )
