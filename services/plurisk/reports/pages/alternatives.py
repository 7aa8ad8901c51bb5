"""The report of a study's simpler models."""

from collections.abc import Sequence

from plurisk.core.wording import counted, exact_percent, interval, percent, plain
from plurisk.findings.ladder import FORM_NAMES, LOSS_NAMES, share_given_up
from plurisk.findings.topics import is_warning
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.charts.theme import Legend
from plurisk.reports.layout import Column, Figure, Report, Section, Table, View, by_topic
from plurisk.reports.roster import Roster
from plurisk.reports.sections.ladder import features_table, ladder_table, score_tables
from plurisk.reports.sections.record import Datasets, provenance_section, warnings_of
from plurisk.schemas.models import FittedModel
from plurisk.schemas.studies import Alternatives

_SERIES = ("As good", "Not shown to be")


def alternatives_report(made: Alternatives, models: Sequence[FittedModel], datasets: Datasets) -> Report:
    """`models` are the consensus, and then the steps'."""
    roster, consensus = Roster(models), models[0]
    shown = next(
        (one for one in models if made.recommended and one.id == made.recommended.model_id), models[-1]
    )
    which = "The recommended score" if made.recommended else "The last step’s score, which is not recommended"
    sections = [
        Section(
            "The ladder", [_ladder_figure(made), ladder_table(made), features_table(made)], _threshold(made)
        ),
        Section(which, score_tables(shown), "Its own report prints it on one page.")
        if shown.points
        else None,
    ]
    return Report(
        kind="Alternatives",
        title=f"Simpler models for the {roster.phrases.title}",
        subtitle=[datasets[made.dataset_id].name, counted(consensus.patients, "patient")],
        findings=by_topic(made.findings),
        undermined=any(map(is_warning, made.findings)),
        warnings=warnings_of(made.warnings, roster),
        sections=[
            *(sections if made.steps else []),
            provenance_section(made, datasets, Roster([consensus]), [("Study", made.study_id)]),
        ],
    )


def _threshold(made: Alternatives) -> str:
    if made.threshold is None:
        return ""
    show = plain if made.outcome.type == "continuous" else exact_percent
    return f"Decisions are made at a threshold of {show(made.threshold)}."


def _ladder_figure(made: Alternatives) -> Figure | None:
    rows = [
        Row(
            f"{k}. {FORM_NAMES[step.form].capitalize()}, {counted(len(step.features), 'feature')}",
            [(_SERIES[not step.as_good], share)],
            interval(share, lambda value: percent(value, 0)),
        )
        for k, step in enumerate(made.steps, 1)
        if (share := share_given_up(step, made.margin))
    ]
    ruler = Ruler("Share of the consensus’s gain that is given up", made.margin.share, percent=True)
    caption = (
        f"By {LOSS_NAMES[made.margin.metric]}. At 0% a step matches the consensus, and at 100% it is no "
        "better than the average. It is as good if its whole interval lies left of the line at "
        f"{exact_percent(made.margin.share)}."
    )
    if not rows:
        return None
    columns = [Column("Step"), Column("Verdict"), Column(ruler.title, percent)]
    table = Table("Steps", columns, [(row.label, *row.estimates[0]) for row in rows])
    view = View(estimates_chart(rows, Legend(_SERIES), ruler), whole=table)
    return Figure("What each step gives up", caption, [view])
