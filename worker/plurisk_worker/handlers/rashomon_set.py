"""The last step of a search or a cut, which makes the set itself."""

import numpy as np

from plurisk.core.findings.variety import shortfalls
from plurisk.core.metrics.scoring import higher_is_better
from plurisk.core.models import archive
from plurisk.core.models.missing_values import cohort_summary
from plurisk.core.rashomon.membership import search_warnings
from plurisk.core.rashomon.shortfalls import shortfall_warnings
from plurisk.jobs.plans import StepResult
from plurisk.planning.rashomon_set import PublishSet
from plurisk.reports.findings import scores_of
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.store.loader import DRAFT, MEMBER_PREDICTIONS
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.draft import Draft
from plurisk_worker.handlers.members import CURVES
from plurisk_worker.handlers.model import cohort_warnings
from plurisk_worker.handlers.trial_results import TRIALS


def publish(step: Step, set_id: str) -> StepResult:
    draft = step.parsed(DRAFT, Draft).corrected(step)
    prepared = step.loader.prepared(draft.request.dataset_id, draft.request)
    request, record, model_ids = draft.request, draft.record, [member.model_id for member in draft.members]
    data, explanation_id = step.sources([request.dataset_id]), step.result_of(CURVES)
    members = [record.trials[member.trial] for member in draft.members]
    stacked = np.stack([step.loader.validation(model_id).predictions for model_id in model_ids])
    cohort, question = prepared.cohort, prepared.question
    lacking = shortfalls(scores_of([step.loader.body(one, FittedModel) for one in model_ids]))
    models = [step.loader.model(one) for one in model_ids]
    body = RashomonSet(
        **step.heading(set_id, data, request.seed),
        **dict(record),
        **{
            name: getattr(request, name)
            for name in ("dataset_id", "strategy", "keep", "racing", "monotone", "profile")
        },
        outcome=question.outcome,
        titles=question.titles,
        units=question.units,
        cohort=cohort_summary(prepared, models),
        metric=request.ranking,
        higher_is_better=higher_is_better(request.ranking),
        best_score=draft.members[0].score,
        worst_score=draft.members[-1].score,
        kept_by=request.keep.rule,
        base_model_id=model_ids[0],
        explanation_id=explanation_id,
        members=[
            one.model_copy(update={"shortfalls": own})
            for one, own in zip(draft.members, lacking, strict=True)
        ],
        cut_from=draft.cut_from,
        features=[feature.name for feature in prepared.cohort.features],
        rows_used=len(prepared.whole.cohort),
        exclusions=prepared.design.exclusions,
        warnings=[
            *cohort_warnings(prepared, whole_follow_up=all(model.pipeline.curve_span for model in models)),
            *shortfall_warnings(
                dict(zip(model_ids, lacking, strict=True)), cohort.target.kind != "continuous"
            ),
            *search_warnings(
                record.trials, request.ranking, request.keep, members, record.ratio_curve_complete_to
            ),
        ],
    )
    kept = {DRAFT: draft.model_dump_json().encode(), MEMBER_PREDICTIONS: archive.dump(stacked)}
    return StepResult(resources=[NewResource(body, [*model_ids, explanation_id], kept, takes=TRIALS)])


HANDLERS = by_stored_name({PublishSet: publish})
