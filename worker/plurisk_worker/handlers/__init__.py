"""One file for each kind of job. A step's `action` names its handler, which takes the step's arguments."""

from collections.abc import Callable

from plurisk.jobs.plans import StepResult
from plurisk_worker.handlers import (
    batch,
    dataset,
    evaluation,
    explanation,
    model,
    rashomon_set,
    review,
    search,
)

# Unfinished jobs hold these names, so they outlast an upgrade only if the names do.
HANDLERS: dict[str, Callable[..., StepResult]] = {
    "dataset.read": dataset.read,
    "dataset.aggregate": dataset.aggregate,
    "model.fit_fold": model.fit_one_fold,
    "model.finish": model.finish,
    "search.plan": search.plan,
    "search.trial": search.run_trial,
    "search.judge": search.judge,
    "search.correct": search.correct,
    "search.cut": search.cut,
    "set.fit_member": rashomon_set.fit_member,
    "set.explain_member": rashomon_set.explain_member,
    "set.explain_twin": rashomon_set.explain_twin,
    "set.assemble": rashomon_set.assemble,
    "explanation.explain": explanation.explain,
    "explanation.explain_twin": explanation.explain_twin,
    "explanation.summarise": explanation.summarise,
    "evaluation.evaluate": evaluation.evaluate,
    "evaluation.summarise": evaluation.summarise,
    "batch.predict": batch.predict_dataset,
    "review.rank": review.rank,
}
