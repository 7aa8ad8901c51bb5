from pydantic import Field

from plurisk.core.cohort.results import TableOne
from plurisk.core.records.recipe import Recipe
from plurisk.core.records.results import Extracted
from plurisk.core.tables.options import ReadAs, ReadOptions
from plurisk.core.tables.table import Column
from plurisk.core.values import Notice, Spec, is_none
from plurisk.schemas.resources import Listed, Resource


class UploadQuery(ReadOptions):
    name: str | None = Field(None, max_length=255, description="By default, the multipart file's name.")


class Upload(Spec):
    """An upload as its job sees it."""

    name: str
    sha256: str
    options: ReadOptions


class DatasetSummary(Listed):
    name: str
    sha256: str = Field(
        description="Of the uploaded bytes, or for an aggregation or extraction, of its sources and request."
    )
    row_count: int


class ExtractedDataset(DatasetSummary):
    extraction: Extracted | None = Field(None, exclude_if=is_none)


class Dataset(ExtractedDataset, Resource):
    read_as: ReadAs
    columns: list[Column]
    warnings: list[Notice]
    recipe: Recipe | None = Field(
        None, exclude_if=is_none, description="Of an extraction, as it was settled."
    )


class SummaryQuery(Spec):
    by: str | None = Field(None, description="A column whose values make the groups, such as the outcome.")
    columns: list[str] = Field(default_factory=list, description="Repeat it for each. By default, all.")
    weights: str | None = Field(
        None, description="A column of sampling weights. A row without one is left out."
    )


class DatasetTableOne(TableOne):
    dataset_id: str
