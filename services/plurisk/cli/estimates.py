"""The tables of a model's card that a terminal shows too."""

from plurisk.reports.findings import estimates_of
from plurisk.reports.layout import Table
from plurisk.reports.sections.ratios import coefficients_table
from plurisk.reports.sections.regression import regression_tables
from plurisk.reports.sections.table_one import patients_section
from plurisk.schemas.models import FittedModel


def model_tables(model: FittedModel) -> list[Table]:
    return list(filter(None, [coefficients_table(model), *regression_tables(model)]))


def table_one_of(model: FittedModel) -> list[Table]:
    phrases = estimates_of(model).phrases
    section = patients_section(model.cohort, model.exclusions, phrases, len(model.features))
    return [block for block in section.blocks if isinstance(block, Table)] if section else []
