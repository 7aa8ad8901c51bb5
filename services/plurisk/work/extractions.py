"""An extraction's steps: the moments, a survey of each file, settling, the parts, and the whole."""

import hashlib
import io
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from plurisk.core.errors import InputError, pointer_to
from plurisk.core.limits import Limit
from plurisk.core.parallel import map_blocks, shares_of
from plurisk.core.records.assembly import assemble
from plurisk.core.records.events import Series
from plurisk.core.records.moments import Extraction, Moments, find_moments
from plurisk.core.records.outline import outline
from plurisk.core.records.parts import features_of_part, part_bounds
from plurisk.core.records.preview import preview
from plurisk.core.records.replay import check_tables, replayed
from plurisk.core.records.settling import SettledRecipe, settle_recipe
from plurisk.core.records.sources import Records
from plurisk.core.records.survey import Counts, Surveyed, Values, survey_file
from plurisk.core.values import Notice, Result
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.jobs.workers import live_slots
from plurisk.schemas.datasets import Dataset, DatasetSummary
from plurisk.schemas.extractions import ExtractionCheck, ExtractionPreview, ExtractionRequest, Tables
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.problems import problem_of
from plurisk.schemas.resources import Named
from plurisk.store.loader import Loader
from plurisk.work.datasets import dataset_result
from plurisk.work.planner import Planner
from plurisk.work.step import Action, Step

_OUTLINED, _SETTLED, _MOMENTS = "outlined", "settled_recipe", "moments/"
_MOST_PREVIEWED_ROWS, _SHOWN_ROWS = 5_000_000, 8


class _Outlined(Result):
    extraction: Extraction
    tables: dict[str, list[str]]
    warnings: list[Notice]

    def records(self, loader: Loader) -> Records:
        return _records(loader, self.tables)

    @property
    def inputs(self) -> list[str]:
        return [one for files in self.tables.values() for one in files]


class _Settled(SettledRecipe):
    """`counts` are of the settled recipe's series."""

    counts: list[Counts]


def plan_extraction(planner: Planner, request: ExtractionRequest) -> JobPlan:
    return plan_from_tables(planner, request, request.tables, _asked_for(planner, request))


def check_extraction(planner: Planner, request: ExtractionRequest) -> ExtractionCheck:
    try:
        job = _outlined(planner, request.tables, _asked_for(planner, request))
        if _row_count(planner, job.tables) > _MOST_PREVIEWED_ROWS:
            return ExtractionCheck(refusal=None, preview=None)
        found = preview(job.extraction, job.records(planner.loader), planner.settings)
    except InputError as error:
        return ExtractionCheck(refusal=problem_of(error), preview=None)
    reading = found.made.reading
    shown = ExtractionPreview(
        **dict(found.made.about) | {"flow": found.flow},
        whole=found.whole,
        columns=[column.name for column in reading.table.columns],
        rows=reading.table.rows(0, _SHOWN_ROWS),
        warnings=[*job.warnings, *reading.warnings],
    )
    return ExtractionCheck(refusal=None, preview=shown)


def _asked_for(planner: Planner, request: ExtractionRequest) -> Extraction:
    if request.recipe:
        extraction = Extraction(recipe=request.recipe, purpose="new")
    else:
        like = planner.loader.body(planner.require(DATASET, request.like or "", "/like"), Dataset)
        if like.recipe is None:
            raise InputError(
                f"The dataset '{like.name}' was not made by an extraction, so has no recipe.", "/like"
            )
        extraction = replayed(like.recipe, "like", request.as_of, request.readings)
    return extraction


def _row_count(planner: Planner, tables: dict[str, list[str]]) -> int:
    every = {one for files in tables.values() for one in files}
    return sum(planner.loader.body(one, DatasetSummary).row_count for one in every)


def _outlined(planner: Planner, sent: Tables, extraction: Extraction) -> _Outlined:
    tables = {name: [files] if isinstance(files, str) else files for name, files in sent.items()}
    for name, files in tables.items():
        for one in files:
            planner.require(DATASET, one, pointer_to("/tables", name))
        if len(set(files)) < len(files):
            raise InputError(
                f"Table '{name}' lists a dataset twice, so would count its rows twice.",
                pointer_to("/tables", name),
            )
    rows = _row_count(planner, tables)
    planner.settings.enforce(Limit.EVENTS, rows, "rows in an extraction's tables", "/tables")
    records, warnings = _records(planner.loader, tables), list[Notice]()
    if extraction.purpose == "new":
        recipe, warnings = outline(extraction.recipe, records)
        extraction = extraction.model_copy(update={"recipe": recipe})
    check_tables(extraction, records)
    tables = dict(sorted(tables.items(), key=lambda one: one[0] != extraction.recipe.stays.table))
    return _Outlined(extraction=extraction, tables=tables, warnings=warnings)


def plan_from_tables(planner: Planner, request: Named, sent: Tables, extraction: Extraction) -> JobPlan:
    outlined = _outlined(planner, sent, extraction)
    counts = [len(outlined.tables[one.source.table]) for one in Series.all_of(outlined.extraction.recipe)]
    surveys = [
        SurveyFile(series=k, position=j).step("survey")
        for k, count in enumerate(counts)
        for j in range(count)
    ]
    phases = [
        [FindMoments().step("moments")],
        surveys,
        [SettleRecipe().step("survey")],
        [PublishExtraction().step("publish")],
    ]
    blobs = {_OUTLINED: outlined.model_dump_json().encode()}
    return JobPlan(DATASET, request, [one for one in phases if one], outlined.inputs, 1, blobs)


def _records(loader: Loader, tables: dict[str, list[str]]) -> Records:
    return Records({name: [partial(loader.table, one) for one in files] for name, files in tables.items()})


def _moments(step: Step) -> Moments:
    return Moments.load(step.blobs(_MOMENTS))


def _packed(table: pa.Table) -> bytes:
    file = io.BytesIO()
    # A small dictionary is given up soon, where values don't repeat.
    pq.write_table(table, file, write_statistics=False, dictionary_pagesize_limit=2**14)
    return file.getvalue()


def _unpacked(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


class FindMoments(Action):
    stored_as = "extraction.moments"

    def run(self, step: Step) -> StepResult:
        job = step.parsed(_OUTLINED, _Outlined)
        moments = find_moments(job.extraction, job.records(step.loader), step.settings)
        if not len(moments.time):
            raise moments.flow.refusal(job.extraction)
        return StepResult(blobs={_MOMENTS + name: blob for name, blob in moments.dump().items()})


class SurveyFile(Action):
    stored_as = "extraction.survey"
    series: int
    position: int

    def run(self, step: Step) -> StepResult:
        job = step.parsed(_OUTLINED, _Outlined)
        series = Series.all_of(job.extraction.recipe)[self.series]
        found = survey_file(
            series,
            job.records(step.loader),
            _moments(step),
            self.position,
            job.extraction.purpose == "new",
        )
        blobs = {
            f"{name}/{self.series}/{self.position}": _packed(table)
            for name, table in vars(found.values).items()
        }
        return StepResult(found.counts.model_dump(mode="json"), blobs)


class SettleRecipe(Action):
    stored_as = "extraction.settle"

    def run(self, step: Step) -> StepResult:
        job, moments = step.parsed(_OUTLINED, _Outlined), _moments(step)
        files, surveys = step.ended(SurveyFile), []
        for k, series in enumerate(Series.all_of(job.extraction.recipe)):
            counts = Counts.total(
                [Counts.model_validate(one.output) for one in files if one.arguments.series == k]
            )
            cells, patients = (step.blobs(f"{name}/{k}/") for name in ("cells", "patients"))
            values = Values.total(Values(_unpacked(cells[j]), _unpacked(patients[j])) for j in sorted(cells))
            surveys.append(Surveyed(series, counts, values))
        found = settle_recipe(job.extraction, job.records(step.loader), moments, surveys, step.settings)
        surveyed = {one.series.key: one.counts for one in surveys}
        every = Series.all_of(found.recipe)
        settled = _Settled(
            **dict(found) | {"warnings": [*job.warnings, *found.warnings]},
            counts=[surveyed[one.key] for one in every],
        )
        with step.loader.database.read() as session:
            slots = live_slots(session).get("cpu", 1)
        columns = sum(len(own) for series in every for own in series.columns_of)
        parts = [
            ExtractPart(low=low, high=high).step("extract")
            for low, high in part_bounds(moments, settled.counts, columns, slots)
        ]
        return StepResult(blobs={_SETTLED: settled.model_dump_json().encode()}, then=[parts])


def _settled(step: Step) -> tuple[_Outlined, _Settled, Extraction]:
    job, settled = step.parsed(_OUTLINED, _Outlined), step.parsed(_SETTLED, _Settled)
    return job, settled, job.extraction.model_copy(update={"recipe": settled.recipe})


class ExtractPart(Action):
    """The patients from `low` up to `high`, among the sorted ids."""

    stored_as = "extraction.part"
    low: int
    high: int

    def rows(self, moments: Moments) -> np.ndarray:
        return np.flatnonzero((self.low <= moments.owner) & (moments.owner < self.high))

    def run(self, step: Step) -> StepResult:
        (job, settled, extraction), moments = _settled(step), _moments(step)
        features = features_of_part(
            extraction, job.records(step.loader), moments.take(self.rows(moments)), settled.counts
        )
        table = pa.table(
            {name: pa.array(cells, from_pandas=True) for name, cells in features.columns.items()}
        )
        notices = {(one.code, *one.columns): one.model_dump() for one, _ in reversed(features.notices)}
        return StepResult([*notices.values()], {f"part/{self.low}": _packed(table)})


class PublishExtraction(Action):
    stored_as = "extraction.publish"

    def run(self, step: Step) -> StepResult:
        (job, settled, extraction), moments, parts = _settled(step), _moments(step), step.ended(ExtractPart)
        notices = [Notice(**one) for part in parts for one in part.output]
        with shares_of(step.settings.concurrency or 1):
            names = [f"part/{one.arguments.low}" for one in parts]
            tables = [*map_blocks(lambda one: _unpacked(step.file(names[one.start]).read()), len(names), 1)]
            features = _in_order(tables, np.concatenate([one.arguments.rows(moments) for one in parts]))
            made = assemble(extraction, settled, moments, features, notices)
        sources = step.sources([*dict.fromkeys(job.inputs)])
        digest = hashlib.sha256(
            "".join([*(one.sha256 for one in sources), extraction.model_dump_json()]).encode()
        )
        name = (
            step.request(_Asked).name or f"{step.loader.body(job.inputs[0], DatasetSummary).name}, extracted"
        )
        about = {"recipe": settled.recipe, "extraction": made.about}
        return dataset_result(step, made.reading, name, digest.hexdigest(), sources, **about)


class _Asked(Result):
    name: str | None = None


def _in_order(tables: list[pa.Table], rows: np.ndarray) -> dict[str, pa.ChunkedArray]:
    """It empties `tables`, so that the cells are held once."""
    whole = pa.concat_tables(tables)
    columns = dict(zip(whole.column_names, whole.columns, strict=True))
    del tables[:], whole
    if (np.diff(rows) < 0).any():
        order = pa.array(np.argsort(rows))
        for name in columns:
            columns[name] = columns[name].take(order)
    return columns
