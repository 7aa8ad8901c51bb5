"""A search's trials in a bare process pool, with no service around them."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import pandas as pd

from benchmarks.harness import study_of
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.families.training import fit_fold
from plurisk.core.rashomon.search import Candidate
from plurisk.core.rashomon.trials import FoldResult, score_fold

_study: PreparedCohort


def run_trial(study: PreparedCohort, candidate: Candidate) -> list[FoldResult]:
    return [
        score_fold(study, fit_fold(study, candidate.family, fold, candidate.seed, "cpu"), fold, "roc_auc")
        for fold in range(study.question.folds)
    ]


def _prepare(frame: pd.DataFrame, question: dict[str, Any]) -> None:
    global _study
    os.environ["OMP_NUM_THREADS"] = "1"
    _study = study_of(frame, **question)


def run_in_pool(candidate: Candidate) -> list[FoldResult]:
    return run_trial(_study, candidate)


def trial_pool(frame: pd.DataFrame, processes: int, **question: Any) -> ProcessPoolExecutor:
    """Map `run_in_pool` over it."""
    return ProcessPoolExecutor(processes, get_context("spawn"), _prepare, (frame, question))
