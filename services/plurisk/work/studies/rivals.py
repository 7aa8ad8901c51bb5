"""The models that a study is set against, and the columns that hold their predictions."""

import numpy as np

from plurisk.core.cohort.outcome.kinds import same_outcome
from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.cohort.selection import optional_column
from plurisk.core.cohort.settling import for_another_table, second_options
from plurisk.core.errors import InputError, quoted
from plurisk.core.models.imported_parts import given_scores
from plurisk.core.tables.table import Table
from plurisk.core.values import Notice
from plurisk.core.wording import by_count
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.requests import EvaluationRequest, StudyRequest
from plurisk.store.loader import Loader
from plurisk.work.evaluations import second_cohort_of
from plurisk.work.planner import Planner, screens_here

# Only the same score on another scale, or rounded, correlates so closely.
_COPY, _FEWEST_ROWS = 0.999, 20


def require_rivals(planner: Planner, request: StudyRequest, question: Question) -> list[str]:
    """`question` is the study's, settled."""
    for position, model_id in enumerate(request.compare_with):
        pointer = f"/compare_with/{position}"
        model = planner.loader.model(planner.require(MODEL, model_id, pointer))
        if not same_outcome(model.question.outcome, question.outcome):
            raise InputError(f"Model '{model_id}' predicts another outcome than this study.", pointer)
        for second, dataset_id in enumerate(filter(None, [request.dataset_id, request.second_id])):
            try:
                table = planner.loader.table(dataset_id)
                asked = against_rival(planner.loader, request, question, [model_id], bool(second))
                asked.check({model_id: model}, table, external=True)
                if screens_here(planner, table, len(model.features)):
                    second_cohort_of(planner.loader, asked, model_id)
            except InputError as error:
                remedies = error.remedies if error.doubts else []
                raise InputError(f"For model '{model_id}': {error.detail}", pointer, remedies) from None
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


def against_rival(
    loader: Loader, request: StudyRequest, question: Question, model_ids: list[str], second: bool
) -> EvaluationRequest:
    """An evaluation in which a rival reads the rows as the study's settled `question` does."""
    dataset_id = request.second_id if second and request.second_id else request.dataset_id
    table, first = loader.table(dataset_id), RowOptions(where=question.where, prevalence=question.prevalence)
    options = second_options(question, table) if second else first
    read = for_another_table(question, table, options).model_dump(include=set(RowOptions.model_fields))
    return EvaluationRequest(**read, seed=question.seed, model_ids=model_ids, dataset_id=dataset_id)
