"""What a study that revises another takes over from it, and how the two compare."""

from pydantic import BaseModel

from plurisk.core.evaluate.costs import Reference
from plurisk.core.evaluate.groups.subgroups import Grouping
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.expectations import Expectation
from plurisk.core.explain.explained import Explained
from plurisk.core.rashomon.review import average_curves
from plurisk.core.studies.results import Revision
from plurisk.core.studies.revision import against_outcomes, contradictions
from plurisk.findings.assembly import set_threshold
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import StudyRequest
from plurisk.schemas.studies import Study
from plurisk.store.loader import Loader

_MOST_GROUPINGS = 20


class Revises(BaseModel):
    """With the same features, the parent's benchmark serves again."""

    parent_id: str
    expectations: list[Expectation]
    exclude: list[str]
    margin: float
    benchmark_id: str | None


def weigh_revision(loader: Loader, revises: Revises, request: StudyRequest, consensus_id: str) -> Revision:
    parent = loader.body(revises.parent_id, Study)
    found, prepared = (
        loader.body(parent.rashomon_set_id, RashomonSet),
        loader.cohort_of_set(parent.rashomon_set_id),
    )
    classes, revised = prepared.cohort.target.classes, loader.validation(consensus_id).predictions
    output = classes.index(found.explained_class) if found.explained_class else 0
    reference = Reference(prepared, loader.validation(parent.consensus_model_id).predictions, output)
    cost, margin = reference.cost(revised).estimate, reference.margin(revises.margin)
    worse, against = (cost.low or 0) > 0, []
    curves = loader.body(found.explanation_id, Explained)
    opposed = against_outcomes(revises.expectations, curves.shapes or [])
    opposed = [one for one in opposed if one.feature not in revises.exclude]
    if worse or opposed:
        unused = [Expectation(feature=name, shape="unused") for name in revises.exclude]
        changes = [*(one for one in revises.expectations if one.feature not in revises.exclude), *unused]
        against = contradictions(
            prepared,
            [loader.family(member.model_id) for member in found.members],
            [one for one in request.expectations if one not in revises.expectations],
            changes,
            average_curves(curves),
            opposed,
            cost.value if worse else None,
        )
    threshold = set_threshold(found, loader.member_predictions(found.id), parent.threshold)
    groupings = [
        *(Grouping(column=name) for name in revises.exclude[:_MOST_GROUPINGS]),
        *EvaluationSpec(subgroups=request.subgroups).groupings,
    ]
    return Revision(
        **revises.model_dump(include={"parent_id", "expectations", "exclude"}),
        cost=cost,
        margin=margin,
        answer="free" if margin.holds(cost) else "costly" if worse else "unclear",
        threshold=threshold,
        decisions_differ=reference.decisions_differ(revised, threshold),
        contradictions=against,
        subgroups=reference.calibration_changes(revised, loader.table(parent.dataset_id), groupings),
    )


def necessity_that_holds(loader: Loader, revision: Revision) -> str | None:
    """The parent's, unless the revision lacks features that cost something, or that an answer rests on."""
    necessity_id = loader.body(revision.parent_id, Study).necessity_id
    if necessity_id is None or (revision.exclude and (revision.cost.low or 0) > 0):
        return None
    across = loader.body(necessity_id, Explained).across_models
    assert across
    involved = {name for one in across.necessity for name in (one.feature, *one.related)}
    return necessity_id if involved.isdisjoint(revision.exclude) else None
