"""A model written out. Its SQL predicts, so it is refused where the model's predictions are."""

from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.equations.form import DialectName
from plurisk.core.models.equations.sql import as_sql, class_position
from plurisk.core.models.equations.text import as_text
from plurisk.core.values import Notice
from plurisk.schemas.models import ModelEquation
from plurisk.serving.targets import Served


def sql_of(target: Served, class_: str | None, dialect: DialectName, force: bool) -> str:
    sql = as_sql(target.model, class_, dialect)
    target.check(force)
    # Only the codes, since a message may quote the user.
    codes = ", ".join(one.code for one in target.forecaster.caveats)
    return f"/* The service warns of this model: {codes}. */\n{sql}" if codes else sql


def text_of(target: Served) -> str:
    text = as_text(equation_of(target.model), Phrases.of(target.model.question).title)
    return text + "".join(f"\n{' '.join(one.message.split())}\n" for one in target.forecaster.caveats)


def written_out(target: Served, class_: str | None, dialect: DialectName, force: bool) -> ModelEquation:
    """The rest can still be published, or recalibrated elsewhere, if there is no SQL."""
    equation, warnings = equation_of(target.model), list(target.forecaster.caveats)
    class_position(target.model, class_)
    try:
        sql = sql_of(target, class_, dialect, force)
    except InputError as error:
        sql = "/* This model has no SQL. Ask with format=sql for the reason. */ NULL"
        warnings.append(Notice(code="no_sql", message=f"The SQL gives only NULL. {error.detail}"))
    about = {"model_id": target.id, "outcome": target.model.question.outcome}
    return ModelEquation(**dict(equation) | about, text=text_of(target), sql=sql, warnings=warnings)
