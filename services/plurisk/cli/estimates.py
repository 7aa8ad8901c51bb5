"""The tables of a model's card that a terminal shows too."""

from plurisk.core.families.inference import Coefficient
from plurisk.core.findings.cautions import likely_codes
from plurisk.core.wording import named, p_value, sentence
from plurisk.reports.findings import estimates_of
from plurisk.reports.layout import Column, Table
from plurisk.reports.sections.regression import regression_tables
from plurisk.reports.sections.table_one import patients_section
from plurisk.schemas.models import FittedModel


def model_tables(model: FittedModel) -> list[Table]:
    return [_for_each_unit(model), *filter(None, regression_tables(model))]


def table_one_of(model: FittedModel) -> list[Table]:
    phrases = estimates_of(model).phrases
    section = patients_section(model.cohort, model.exclusions, phrases, len(model.features))
    return [block for block in section.blocks if isinstance(block, Table)] if section else []


def _for_each_unit(model: FittedModel) -> Table:
    """What the card draws as a forest plot, less the contrasts, which have a table of their own."""
    estimates = estimates_of(model)
    terms = [term for term in estimates.terms if isinstance(term, Coefficient)]
    tested, measure = any(term.std_error for term in terms), sentence(estimates.measure)
    columns = [Column("Term"), Column(measure), *[Column("p", p_value)] * tested]
    rows = [(estimates.label(term), estimates.text(term), term.p_value)[: len(columns)] for term in terms]
    caption = "For one more unit, or for a level against the reference, with the other features held fixed."
    caption += " Brackets hold 95% intervals." if tested else " Penalised estimates have no intervals."
    if codes := sorted(likely_codes(model.warnings)):
        caption += f" One more unit of a code means nothing, so ignore {named(*codes)}."
    return Table(f"{measure}s", columns, rows, caption)
