"""A ladder of simpler models, and a points score, as tables. The terminal prints the same ones."""

from plurisk.core.cohort.titles import Phrases
from plurisk.core.values import Estimate
from plurisk.core.wording import percent, plain, score, sentence, whole
from plurisk.findings.ladder import FORM_NAMES, LOSS_NAMES
from plurisk.findings.names import metric_name
from plurisk.findings.signal import leading_metric
from plurisk.reports.layout import EVERY_ROW, Column, Entry, Table
from plurisk.schemas.models import FittedModel
from plurisk.schemas.studies import Alternatives


def ladder_table(made: Alternatives) -> Table:
    key, steps, theirs = leading_metric(made.consensus.metrics), made.steps, made.consensus
    loss = Column(f"{sentence(LOSS_NAMES[made.margin.metric])} added", score)
    # Each column, with the steps' entries and the consensus's.
    every: list[tuple[Column, list[Entry], Entry]] = [
        (
            Column("Step"),
            [f"{k}. {sentence(FORM_NAMES[s.form])}" for k, s in enumerate(steps, 1)],
            "Consensus",
        ),
        (Column("Features", whole), [len(step.features) for step in steps], None),
        (Column("Cost", plain), [step.cost for step in steps], None),
        (Column(metric_name(key), score), [step.metrics[key] for step in steps], theirs.metrics[key]),
        (loss, [step.loss for step in steps], None),
        (Column("Net benefit", score), [step.net_benefit for step in steps], theirs.net_benefit),
        (Column("Decisions that differ", percent), [step.decisions_differ for step in steps], None),
        (Column("As good"), ["Shown" if step.as_good else "Not shown" for step in steps], None),
    ]
    kept = [(column, [*own, last]) for column, own, last in every if any(one is not None for one in own)]
    rows = list(zip(*(entries for _, entries in kept), strict=True))
    caption = "Out of fold, with the features chosen again in each fold. Brackets are 95% intervals."
    return Table("The steps", [column for column, _ in kept], rows, caption)


def features_table(made: Alternatives) -> Table:
    phrases = Phrases.of(made)

    def shown(name: str, share: float, others: list[str]) -> str:
        swaps = f"; or {', '.join(map(phrases.heading, others))}" * bool(others)
        return f"{phrases.heading(name)} [{percent(share, 0)}{swaps}]"

    rows = [
        (
            k,
            ", ".join(shown(n, step.chosen[n], step.stand_ins.get(n, [])) for n in step.features),
            step.model_id,
        )
        for k, step in enumerate(made.steps, 1)
    ]
    caption = (
        "In brackets: the share of the folds that chose the feature, and any that could stand in for it."
    )
    return Table(
        "Their features", [Column("Step", whole), Column("Features"), Column("Its model’s id")], rows, caption
    )


def score_tables(model: FittedModel) -> list[Table]:
    if not model.points or not model.risks:
        return []
    phrases = Phrases.of(model)
    bands = [
        (phrases.heading(own.feature), label, band.points)
        for own in model.points
        for label, band in zip(own.labels(), own.bands, strict=True)
    ]
    risks = [
        (one.total, Estimate.of(one.risk, one.interval.low, one.interval.high), one.patients)
        for one in model.risks
    ]
    points = [Column("Feature"), Column("Value"), Column("Points", whole)]
    totals = [Column("Total", whole), Column("Risk", percent), Column("Patients", whole)]
    return [
        Table("Points", points, bands, "Add up one band of each feature.", EVERY_ROW),
        Table("The risk of each total", totals, risks, "Brackets are 95% intervals.", EVERY_ROW),
    ]
