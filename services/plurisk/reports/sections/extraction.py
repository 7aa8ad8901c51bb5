"""How raw records became the dataset."""

from plurisk.core.wording import whole
from plurisk.reports.layout import Column, Section, Table
from plurisk.schemas.datasets import DatasetSummary, ExtractedDataset


def extraction_section(dataset: DatasetSummary) -> Section | None:
    if not isinstance(dataset, ExtractedDataset) or (made := dataset.extraction) is None:
        return None
    columns = [Column("Step"), Column("Patients", whole), Column("Rows", whole)]
    flow = Table("The flow of patients", columns, [(one.step, one.patients, one.rows) for one in made.flow])
    recipe = Table(
        "The recipe", [Column("In words")], [[line] for line in made.in_words], most=len(made.in_words)
    )
    return Section(
        "From the records to the dataset", [flow, recipe], "No feature uses anything from after its moment."
    )
