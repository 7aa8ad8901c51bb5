"""The names of a study's children, and what every step needs of the first."""

from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.work.step import Step

SEARCH, BENCHMARK, CONSENSUS = "search", "benchmark", "consensus"
EVALUATION, VALIDATION, IMPORTANCE, NECESSITY = "evaluation", "validation", "importance", "necessity"


def found_set(step: Step) -> RashomonSet:
    return step.loader.body(step.result_of(SEARCH), RashomonSet)


def explained_output(step: Step, found: RashomonSet) -> int:
    classes = step.cohort(found.dataset_id).cohort.target.classes
    return classes.index(found.explained_class) if found.explained_class else 0
