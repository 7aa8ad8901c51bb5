from pydantic import Field

from plurisk.core.cohort.table_one import TableOne
from plurisk.core.values import Spec


class SummaryQuery(Spec):
    by: str | None = Field(None, description="A column whose values make the groups, such as the outcome.")
    columns: list[str] = Field(default_factory=list, description="Repeat it for each. By default, all.")


class DatasetTableOne(TableOne):
    dataset_id: str
