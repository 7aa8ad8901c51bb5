"""The models that a study's consensus is set against, such as the one that a hospital uses now."""

from plurisk.core.cohort.outcomes import Outcome, same_outcome
from plurisk.core.errors import InputError
from plurisk.core.evaluate.evaluation import EvaluationSpec, ScoredModel, evaluate_model, summarise
from plurisk.core.studies.rivals import rival_finding
from plurisk.core.values import Finding
from plurisk.planning.planner import Planner
from plurisk.reports.findings import scores_of
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.studies import StudyRequest
from plurisk.store.lineage import seen_by_ancestors
from plurisk.store.loader import Loader
from plurisk.store.selections import model_bodies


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


def rival_findings(loader: Loader, request: StudyRequest, consensus_id: str) -> list[Finding]:
    """On each cohort, a model that learned from it is judged out of fold, and any other as it stands."""
    ids = [consensus_id, *dict.fromkeys(request.compare_with)]
    if len(ids) == 1:
        return []
    bodies, spec, findings = model_bodies(loader, ids), EvaluationSpec(seed=request.seed), []
    for second, dataset_id in enumerate(filter(None, [request.dataset_id, request.validation_dataset_id])):
        table, parts = loader.table(dataset_id), list[ScoredModel]()
        for body in bodies:
            validation = loader.validation(body.id) if body.dataset_id == dataset_id else None
            parts.append(evaluate_model(spec, body.id, loader.model(body.id), table, validation, None))
        entries = [part.findings.entry for part in parts]
        consensus = scores_of(bodies, entries, bodies[0].dataset_id == dataset_id)[0]
        for k, body in enumerate(bodies[1:], 1):
            own_rows = body.dataset_id == dataset_id
            rival = scores_of(bodies, entries, own_rows)[k]
            saw = bool(seen_by_ancestors(loader, body.id, dataset_id, itself=True))
            across = summarise(spec, [parts[0], parts[k]]).across_models
            findings.append(rival_finding(consensus, rival, across, len(ids) - 1, bool(second), saw))
    return findings
