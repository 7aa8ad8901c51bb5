from typing import Annotated

from fastapi import Query
from pydantic import Field

from plurisk.core.cohort.distributions import ColumnDistribution, distribution_of
from plurisk.core.cohort.table_one import MAX_SUMMARY_CELLS
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.resources import Page
from plurisk_api.access import Granted, Id, guarded_router
from plurisk_api.pages import PageQuery

router = guarded_router(DATASET.path, "Datasets")


class DistributionQuery(PageQuery):
    columns: list[str] = Field(default_factory=list, description="Repeat it for each. By default, all.")


@router.get("/{id}/distributions")
def list_distributions(
    access: Granted, dataset_id: Id, query: Annotated[DistributionQuery, Query()]
) -> Page[ColumnDistribution]:
    """Each column's histogram or counts. A page ends early at 50 million cells."""
    table = access.loader.table(access.require(DATASET, dataset_id))
    columns = [table.find(name, "/columns") for name in query.columns] or table.columns
    limit = min(query.limit, max(1, MAX_SUMMARY_CELLS // table.row_count))
    positions, cursor = query.model_copy(update={"limit": limit}).positions(len(columns))
    return Page(items=[distribution_of(table, columns[k]) for k in positions], next_cursor=cursor)
