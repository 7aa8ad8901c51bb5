"""Bringing stored results and unfinished jobs into today's form. Each conversion leaves alone what has it."""

import io
import json
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import delete, select, text
from sqlalchemy.orm import Session

from plurisk.core.cohort.preparation import Settled
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.evaluate.rows import evaluated_rows, read_features
from plurisk.core.models import archive
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.parallel import blocks
from plurisk.core.rashomon.results import Selection
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.table import Table
from plurisk.core.values import Estimate, Notice
from plurisk.findings.assembly import with_appraisal
from plurisk.findings.subjects import ModelScores
from plurisk.findings.summary import counts_finding, summary_of
from plurisk.findings.verdict import not_validated
from plurisk.schemas.studies import Study
from plurisk.serving.batches import PART_ROWS, part_blob
from plurisk.serving.forecaster import Answers
from plurisk.store import blobs
from plurisk.store.ids import new_id
from plurisk.store.loader import APPRAISAL, DRAFT, MODEL, SETTLED, TABLE, VALIDATION
from plurisk.store.resources import BODY
from plurisk.store.tables import ChunkRow, DependencyRow, JobInputRow, ResourceRow

Body = dict[str, Any]
# By a job's kind: the class of its request, by a field that tells it from the next.
_REQUESTS = {
    "model": [("model", "AnyModelRequest"), ("bootstraps", "ConsensusRequest"), ("", "RecalibrationRequest")],
    "rashomon_set": [("dataset_id", "RashomonSetRequest"), ("", "CutRequest")],
    "review": [("", "ReviewRequest")],
    "study": [("", "StudyRequest")],
    "alternative": [("", "AlternativesRequest")],
    "evaluation": [("", "EvaluationRequest")],
    "explanation": [("", "ExplanationRequest")],
    "batch_prediction": [("", "SetBatchRequest")],
}
_WITHOUT_A_PARENT = (
    "AnyModelRequest",
    "RashomonSetRequest",
    "StudyRequest",
    "EvaluationRequest",
    "ExplanationRequest",
)
# A set's warnings that are of its search, and so don't hold for a cut of it.
_OF_A_SEARCH = (
    "few_events",
    "cohort_sampled",
    "member_miscalibrated",
    "member_no_signal",
    "trials_failed",
    "few_trials_learned",
    "few_members",
    "raced",
)


def restart_unfinished_jobs(session: Session) -> None:
    """Each is planned again from its request, since steps and their working data differ between releases."""
    unfinished = text("SELECT id, kind, request FROM jobs WHERE finished_at IS NULL AND kind <> 'dataset'")
    for job_id, kind, request in session.execute(unfinished).all():
        for table in ("steps", "job_children", "chunks", "resources"):
            session.execute(text(f"DELETE FROM {table} WHERE job_id = :id"), {"id": job_id})
        cls = next(name for field, name in _REQUESTS[kind] if not field or field in json.loads(request))
        inputs = session.scalars(select(JobInputRow.resource_id).where(JobInputRow.job_id == job_id))
        parent = (
            None if cls in _WITHOUT_A_PARENT else next(one for one in inputs if not one.startswith("ds_"))
        )
        session.execute(
            text(
                "INSERT INTO steps (id, job_id, key, action, arguments, stage, phase, position, optional, "
                "device, status, queue, attempt, lost) VALUES (:step, :id, :step, 'job.plan', :arguments, "
                "'screening', 0, 0, false, 'cpu', 'queued', 'cpu', 0, 0)"
            ),
            {
                "id": job_id,
                "step": new_id("step"),
                "arguments": json.dumps({"request_class": cls, "parent_id": parent}),
            },
        )
        session.execute(text("UPDATE jobs SET done = 0, total = 1, later = 0 WHERE id = :id"), {"id": job_id})


def convert_results(session: Session) -> None:
    converters = {"dataset": _dataset, "model": _model, "rashomon_set": _set, "batch_prediction": _batch}
    converters["study"] = _study
    for kind, convert in converters.items():
        for resource_id in session.scalars(select(ResourceRow.id).where(ResourceRow.kind == kind)).all():
            stored = _body(session, resource_id)
            body = _body(session, resource_id)
            convert(session, body)
            if body != stored:
                replace_blob(session, resource_id, BODY, json.dumps(body).encode())


def _body(session: Session, resource_id: str) -> Body:
    return json.loads(blobs.get(session, resource_id, BODY))


def replace_blob(session: Session, resource_id: str, name: str, data: bytes) -> None:
    session.execute(delete(ChunkRow).where(ChunkRow.resource_id == resource_id, ChunkRow.name == name))
    blobs.put(session, resource_id, name, data)


def _table(session: Session, dataset_id: str) -> Table:
    return Table.open(io.BytesIO(blobs.get(session, dataset_id, TABLE)))


def _dataset(session: Session, body: Body) -> None:
    """Its columns get their roles and doubts."""
    columns = screen_table(_table(session, body["id"])).columns
    body["columns"] = [column.model_dump(mode="json") for column in columns]


def _model(session: Session, body: Body) -> None:
    """Format 1 lacked the appraisal, the features' gaps, the ratios' names and the search that chose it."""
    model_id = body["id"]
    if blobs.get_all(session, model_id, APPRAISAL):
        return
    model = archive.load(blobs.get(session, model_id, MODEL), Model)
    validation = archive.load(blobs.get(session, model_id, VALIDATION), CrossValidation)
    table = _table(session, body["dataset_id"])
    rows = evaluated_rows(model, table, validation.rows)
    appraisal = appraise(rows.target, validation.predictions, rows.patients, None, model.question.seed)
    blobs.put(session, model_id, APPRAISAL, appraisal.model_dump_json().encode())

    gaps = np.isnan(read_features(model, table, validation.rows).matrix).sum(axis=0).tolist()
    features = tuple(replace(one, missing=count) for one, count in zip(model.features, gaps, strict=True))
    replace_blob(session, model_id, MODEL, archive.dump(replace(model, features=features)))

    if body.get("coefficients") and body["outcome"]["type"] != "continuous":
        hazard = "cause-specific hazard ratio" if body["outcome"].get("competing") else "hazard ratio"
        body["ratio_name"] = hazard if body["family"] == "cox" else "odds ratio"
    for term in body.get("coefficients") or []:
        if term.get("level") is not None:
            term["reference"] = body["levels"][term["feature"]][0]
    if "keep" in body["provenance"]["request"]:
        body["selection"] = _selection(session, body).model_dump(mode="json")


def _selection(session: Session, member: Body) -> Selection:
    """From the first set that holds it or, if that was deleted, from its request."""
    sets = (
        select(ResourceRow.id)
        .join(DependencyRow, DependencyRow.resource_id == ResourceRow.id)
        .where(DependencyRow.needs_id == member["id"], ResourceRow.kind == "rashomon_set")
    )
    set_id, unknown = session.scalars(sets.order_by(ResourceRow.id)).first(), Estimate(value=None)
    found = _body(session, set_id) if set_id else {}
    return Selection(
        candidates=len(found.get("trials", ())) or member["provenance"]["request"].get("trials", 160),
        metric=found.get("metric", "roc_auc"),
        corrected_score=found.get("corrected_score", unknown),
        baseline=0,
        gain=unknown,
    )


def _set(session: Session, body: Body) -> None:
    """It keeps its settled question, for its cuts, its consensus and its study's alternatives."""
    body.pop("kept_by", None)
    draft = json.loads(blobs.get(session, body["id"], DRAFT))
    draft["request"].setdefault("strategy", "random")
    replace_blob(session, body["id"], DRAFT, json.dumps(draft).encode())
    question = archive.load(blobs.get(session, body["base_model_id"], MODEL), Model).question
    warnings = [one for one in body["warnings"] if one["code"] not in _OF_A_SEARCH]
    replace_blob(
        session, body["id"], SETTLED, Settled(question=question, warnings=warnings).model_dump_json().encode()
    )


def _study(session: Session, body: Body) -> None:
    """It gets its summary and, if it failed on its second cohort, that verdict."""

    def appraisal(evaluation_id: str) -> Appraisal:
        return Appraisal.model_validate(_body(session, evaluation_id)["models"][0])

    def consensus(evaluation_id: str) -> ModelScores:
        scores = ModelScores(body["consensus_model_id"], "the consensus", {}, False)
        return with_appraisal(scores, appraisal(evaluation_id))

    ids, signal = (body["evaluation_id"], body["validation_id"]), body["verdict"] != "no_signal"
    if signal and all(ids) and (failed := not_validated(*map(consensus, ids))):
        body["verdict"], body["findings"][0] = failed.code, failed.model_dump(mode="json")
    if not (study := Study.model_validate(body)).summary:
        phrases = Phrases.of(study)
        findings = [
            *study.findings,
            *filter(None, [counts_finding(appraisal(ids[0]), study.threshold, phrases)]),
        ]
        body["summary"] = summary_of(findings, phrases, study.patients, study.exclusions)


def _batch(session: Session, body: Body) -> None:
    """From compressed pages of JSON to Parquet."""
    pages = blobs.get_all(session, body["id"], "page/")
    items = [item for page in sorted(pages, key=int) for item in json.loads(zlib.decompress(pages[page]))]
    for part, rows in enumerate(blocks(len(items), PART_ROWS)):
        own = items[rows]
        classes = list(own[0].get("probabilities") or ())
        outputs = [list(one["probabilities"].values()) if classes else [one["value"]] for one in own]
        extremes = np.array([[one["low"], one["high"]] for one in own]) if "low" in own[0] else None
        warnings = []
        for k in range(max(len(one["warnings"]) for one in own)):
            having = np.array([len(one["warnings"]) > k for one in own])
            notices = [Notice(**one["warnings"][k]) for one in own if len(one["warnings"]) > k]
            warnings.append((notices, np.where(having, having.cumsum() - 1, -1)))
        answers, ids = Answers(np.array(outputs), None, extremes), [one["patient_id"] for one in own]
        blobs.put(session, body["id"], *part_blob(part, ids, answers, classes, body["threshold"], warnings))
    session.execute(
        delete(ChunkRow).where(ChunkRow.resource_id == body["id"], ChunkRow.name.startswith("page/"))
    )
