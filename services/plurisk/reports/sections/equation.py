"""A model's whole equation, so that a reader can work out a patient's prediction."""

from plurisk.core.models.equations.form import Variable, WrittenEquation
from plurisk.core.models.equations.text import SPLINE_LINES, corrections, digits, link_lines, taken
from plurisk.reports.layout import Column, Entry, Section, Table

_MOST_TERMS = 60
_AVERAGED = "Where a missing value is averaged over, only the service gives a prediction."


def equation_section(equation: WrittenEquation | None) -> Section | None:
    if equation is None:
        return None
    terms: list[tuple[Entry, ...]] = []
    points: list[tuple[Entry, ...]] = []
    averaged = {one.name for one in equation.variables if one.averaged}
    for k, score in enumerate(equation.predicting, 1):
        name = f"{k}" + (f": {score.of}" if score.of else "")
        terms += [
            (name, "Intercept", score.intercept),
            *((name, one.name, one.coefficient) for one in score.terms),
            *[(name, "Total of the points", score.per_point)] * bool(score.points),
        ]
        for curve in score.curves:
            points += [(name, curve.feature, x, y) for x, y in zip(curve.knots, curve.values, strict=True)]
            points += [(name, curve.feature, "missing", curve.missing)] * (curve.feature not in averaged)
    shown = slice(len(equation.predicting) == 1, None)

    def table(title: str, columns: list[Column], rows: list[tuple[Entry, ...]], caption: str) -> Table | None:
        every = [Column("Score"), *columns]
        return (
            Table(title, every[shown], [row[shown] for row in rows], caption, _MOST_TERMS) if rows else None
        )

    splines = " ".join(line.strip() for line in SPLINE_LINES) * any(one.knots for one in equation.variables)
    # A range that means missing may be one patient's wild value, and a report gets passed around.
    uncoded = (one.model_copy(update={"missing_codes": []}) for one in equation.variables)
    rules = " ".join(f"In {one.name}, {rule}." for one in uncoded for rule in corrections(one))
    blocks = [
        table(
            "Terms",
            [Column("Term"), Column("Coefficient", digits)],
            terms,
            "A score is the intercept plus each term times its coefficient. A level’s term is 1 or 0.",
        ),
        table(
            "Curves",
            [Column("Feature"), Column("Value", digits), Column("Adds", digits)],
            points,
            "Each adds to the score. It runs straight between these points, and is level beyond them.",
        ),
        Table(
            "How the columns are read",
            list(map(Column, ("Feature", "Reference", "Knots", "Takes", "A missing value is taken to be"))),
            list(map(_reading, equation.variables)),
            f"{splines} {_AVERAGED * bool(averaged)} {rules}".strip(),
            _MOST_TERMS,
        )
        if equation.variables
        else None,
    ]
    text = " ".join(line.removesuffix(".") + "." for line in link_lines(equation))
    return Section(
        "The equation", blocks, f"{text} The model’s equation route gives all of it as JSON, text and SQL."
    )


def _reading(variable: Variable) -> tuple[Entry, ...]:
    imputed = digits(variable.imputed) if isinstance(variable.imputed, float) else variable.imputed
    reference = variable.levels[0] if variable.levels else None
    knots, values = ", ".join(map(digits, variable.knots)), taken(variable)
    return (
        variable.name,
        reference,
        knots or None,
        values or None,
        "averaged" if variable.averaged else imputed,
    )
