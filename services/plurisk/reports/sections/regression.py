"""What a statistician reads of a regression: its contrasts, its tests, and what a marker adds."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import NestedTest
from plurisk.core.families.inference import ChiSquared
from plurisk.core.wording import counted, listed, number, p_value, percent, sentence, whole
from plurisk.findings.assembly import estimates_of
from plurisk.reports.layout import Column, Entry, Table
from plurisk.reports.roster import Roster
from plurisk.schemas.models import FittedModel

_TEST = (Column("χ²", number), Column("Degrees of freedom", whole), Column("p", p_value))


def regression_tables(model: FittedModel) -> list[Table | None]:
    return [_contrasts_table(model), _wald_table(model)]


def _figures(test: ChiSquared) -> tuple[Entry, ...]:
    return test.statistic, test.degrees_of_freedom, test.p_value


def _contrasts_table(model: FittedModel) -> Table | None:
    if not model.contrasts or not model.wald_tests:
        return None
    estimates, pooled = estimates_of(model), model.imputation
    caption = (
        "A number is taken from its lower to its upper quartile, unless other values were asked for or those "
        "are equal, and a level is set against the reference. All other features are held fixed."
    )
    columns = [Column("Feature"), Column("Compared"), Column(sentence(estimates.measure), number)]
    columns += [Column("p", p_value), Column("Missing information", lambda share: percent(share, 0))]
    if pooled:
        caption += (
            f" {counted(pooled.imputations, 'imputation')} of "
            f"{counted(pooled.incomplete_rows, 'incomplete row')} are pooled by Rubin’s rules, "
            "which assumes that values are missing at random."
        )
    rows = [
        (
            estimates.phrases.heading(one.feature) + (f" → {one.class_}" if one.class_ is not None else ""),
            estimates.versus(one),
            estimates.effect(one),
            one.p_value,
            one.missing_information,
        )
        for one in model.contrasts
    ]
    count = len(columns) - (not pooled)
    title = f"{sentence(estimates.measure)}s for a stated contrast" if estimates.is_ratio else "Contrasts"
    if not estimates.is_ratio:
        columns[2] = Column("Difference", number)
    return Table(title, columns[:count], [row[:count] for row in rows], caption)


def _wald_table(model: FittedModel) -> Table | None:
    if (tests := model.wald_tests) is None:
        return None
    heading = estimates_of(model).phrases.heading
    rows: list[tuple[Entry, ...]] = [("All together", None, *_figures(tests.overall))]
    for test in sorted(tests.features, key=lambda test: 1 if test.p_value is None else test.p_value):
        parts = {"All its terms": test, "Non-linear part": test.nonlinear, "Interactions": test.interactions}
        rows += [(heading(test.feature), part, *_figures(own)) for part, own in parts.items() if own]
    rows += [(test.feature, "This interaction", *_figures(test)) for test in tests.interactions]
    caption = (
        "Wald tests, with the other features in the model. A small p for a non-linear part says that a "
        "straight line describes the feature poorly. The p-values don’t allow for how many tests there are."
    )
    if model.outcome.type == "continuous" or model.imputation:
        caption += " They are those of F: χ² over its degrees of freedom."
    return Table(
        "Does each feature add to the rest?", [Column("Feature"), Column("Terms"), *_TEST], rows, caption
    )


def nested_table(tests: Sequence[NestedTest], roster: Roster) -> Table | None:
    name = {model.id: own for model, own in zip(roster.models, roster.names, strict=True)}
    rows = [
        (
            name[one.smaller_model_id],
            name[one.larger_model_id],
            listed(one.added),
            *_figures(one),
            one.new_information,
        )
        for one in tests
        if one.p_value is not None
    ]
    columns = [*map(Column, ("Smaller model", "Larger model", "Added")), *_TEST]
    caption = (
        "Likelihood ratio tests, on the rows that both regressions were fitted to. New information is the "
        "share of the larger model’s χ² that comes from what was added. A better fit need not change any "
        "decision."
    )
    share = Column("New information", lambda value: percent(value, 0))
    return Table("What the added terms are worth", [*columns, share], rows, caption) if rows else None
