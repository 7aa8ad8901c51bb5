from pydantic import Field

from plurisk.core.tables.aggregation import Aggregation
from plurisk.core.tables.reading import ReadAs, ReadOptions
from plurisk.core.tables.table import Column
from plurisk.core.values import Notice, Spec
from plurisk.schemas.resources import Listed, Named, Resource


class UploadQuery(ReadOptions):
    name: str | None = Field(None, max_length=255, description="By default, the multipart file's name.")


class Upload(Spec):
    """An upload as its job sees it."""

    name: str
    sha256: str
    options: ReadOptions


class AggregationRequest(Named, Aggregation):
    join_dataset_id: str | None = Field(None, description="A dataset with one row for each patient.")


class DatasetSummary(Listed):
    name: str
    sha256: str = Field(
        description="Of the uploaded bytes, or for an aggregation, of its sources and request."
    )
    row_count: int


class Dataset(DatasetSummary, Resource):
    read_as: ReadAs
    columns: list[Column]
    warnings: list[Notice]
