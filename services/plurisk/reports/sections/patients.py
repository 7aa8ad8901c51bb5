"""Explanations of single patients, who are named only by their place in the request."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import (
    ModelContributions,
    ModelPatientCurves,
)
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import counted, number, told_apart, whole
from plurisk.findings.patients import (
    MOST_PATIENTS,
    Local,
    contribution_label,
    observed,
    patient_findings,
    predicted_text,
)
from plurisk.findings.subjects import Quantity
from plurisk.findings.topics import likely_codes
from plurisk.reports.charts.curves import Panel, curves_chart
from plurisk.reports.charts.rows import Row, Ruler, cloud_chart, estimates_chart
from plurisk.reports.charts.theme import BLUE, VERMILION, Legend, headed
from plurisk.reports.layout import Column, Entry, Figure, Table, View, part_shown
from plurisk.reports.roster import Roster
from plurisk.reports.sections.curves import affordable, crowd_note, panels_table
from plurisk.schemas.models import FittedModel

_MOST_TERMS = 12
_MOST_LISTED = 200
_MOST_CELLS = _MOST_TERMS * _MOST_LISTED
_MOST_PANELS = 9


def with_sentences(figure: Figure, findings: Sequence[Finding]) -> Figure:
    """Each patient's view, with what the findings say of that patient."""
    said = [cast(list[str], one.values["sentences"]) for one in findings if one.code == "patient"]
    views = [replace(view, sentences=own) for view, own in zip(figure.views, said, strict=False)]
    return replace(figure, views=views)


def patients_table(explained: Explained, roster: Roster, quantity: Quantity) -> Table:
    entries = cast(Local, explained.models)
    titles = roster.names if roster.few else [roster.lines[0], "Lowest", "Highest"]
    rows: list[list[Entry]] = []
    for i in range(len(entries[0].rows)):
        values = [entry.rows[i].value for entry in entries]
        shown = values if roster.few else [values[0], min(values), max(values)]
        rows.append([f"Patient {i + 1}", *shown, len(entries[0].rows[i].warnings)])
    columns = [Column("Patient"), *(Column(one, quantity.show) for one in titles), Column("Warnings", whole)]
    return Table(f"Each patient’s predicted {quantity.noun}", columns, rows, most=MOST_PATIENTS)


def contributions_figure(explained: Explained, roster: Roster, quantity: Quantity) -> Figure:
    entries = cast(Sequence[ModelContributions], explained.models)
    total, lime = len(entries[0].rows), explained.method.type == "lime"
    views = [_contributions(entries, roster, i, quantity) for i in range(min(total, MOST_PATIENTS))]
    caption = (
        "What being in this patient’s range of a feature adds, in a simple model fitted around the patient."
        if lime
        else "How each of this patient’s values moves the prediction away from the baseline, "
        "the mean over a sample of the cohort."
    )
    caption += "" if roster.few else " Dots are models, and each row counts those that push each way."
    return Figure(
        "Contributions for one patient", caption + part_shown(len(views), total, "patients"), views, "Patient"
    )


def _contributions(entries: Sequence[ModelContributions], roster: Roster, i: int, quantity: Quantity) -> View:
    """A feature that a model's surrogate leaves out contributes 0 there."""
    models = [{term.feature: term for term in entry.rows[i].contributions} for entry in entries]
    labels = {
        name: contribution_label(term, roster.phrases.titles)
        for terms in models[::-1]
        for name, term in terms.items()
    }
    amounts = {
        name: [terms[name].contribution if name in terms else Estimate(value=0) for terms in models]
        for name in labels
    }
    ranked = sorted(labels, key=lambda name: -sum(abs(own.value or 0) for own in amounts[name]))

    def largest(most: int) -> list[tuple[str, list[Estimate]]]:
        terms = [(labels[name], amounts[name]) for name in ranked[:most]]
        if rest := ranked[most:]:
            sums = [sum(amounts[name][m].value or 0 for name in rest) for m in range(len(models))]
            terms.append(
                (f"{counted(len(rest), 'other feature')} together", [Estimate(value=one) for one in sums])
            )
        return terms

    ruler = Ruler(f"Contribution ({quantity.gap_unit})", 0, quantity.factor, show=quantity.gap)
    signs = Legend(["Raises the prediction", "Lowers it"], colours=(VERMILION, BLUE))
    rows = []
    for label, estimates in largest(_MOST_TERMS) or [
        ("No feature contributes", [Estimate(value=0)] * len(models))
    ]:
        values = [estimate.value or 0 for estimate in estimates]
        if len(roster) == 1:
            rows.append(
                Row(
                    label,
                    [(signs.entries[values[0] < 0], estimates[0])],
                    ("+" if values[0] > 0 else "") + ruler.show(values[0]),
                )
            )
        else:
            note = f"{sum(v > 0 for v in values)} up, {sum(v < 0 for v in values)} down"
            rows.append(
                Row(label, list(zip(roster.series, estimates, strict=True)), "" if roster.few else note)
            )
    legend = signs if len(roster) == 1 else roster.legend
    chart = (
        estimates_chart(rows, legend, ruler, bars=True)
        if roster.few
        else cloud_chart(rows, legend, ruler, roster.names)
    )
    base = entries[0].rows[i]
    notes = [f"Baseline {quantity.show(base.baseline)}"]
    notes += [] if base.fit is None else [f"fit of the simple model (R²) {base.fit:.2f}"]
    notes += [] if base.stability is None else [f"stability over seeds {base.stability:.0%}"]
    subtitle = [
        f"Predicted {quantity.noun}: {predicted_text(entries, roster.names, i, quantity)}",
        ", ".join(notes) + (f" ({roster.names[0]})" if len(roster) > 1 else ""),
    ]
    names = roster.names[:_MOST_LISTED]
    table = Table(
        "Contributions",
        [Column("Feature"), *(Column(name, number) for name in names)],
        [[label, *own[: len(names)]] for label, own in largest(min(_MOST_CELLS // len(names), _MOST_LISTED))],
    )
    of_the_base = replace(table, columns=table.columns[:2], rows=[row[:2] for row in table.rows])
    return View(
        headed(chart, _whom(entries, i), *subtitle),
        table if roster.few else of_the_base,
        f"Patient {i + 1}",
        [n.message for n in base.warnings],
        whole=table,
    )


def _whom(entries: Local, i: int) -> str:
    return f"Patient {i + 1}" if len(entries[0].rows) > 1 else "This patient"


def what_if_figure(explained: Explained, roster: Roster, quantity: Quantity) -> Figure:
    entries, across = cast(Sequence[ModelPatientCurves], explained.models), explained.across_models
    drawn = list(zip(roster.lines, entries, strict=False))
    total, features = len(entries[0].rows), len(entries[0].features)

    def panels(i: int) -> list[Panel]:
        found = []
        for j, own in enumerate(entries[0].rows[i].features):
            edges = across.rows[i].envelopes[j] if across and not roster.few else None
            curves = [(series, entry.rows[i].features[j].values) for series, entry in drawn]
            title = f"{roster.phrases.heading(own.name)}: {observed(own.observed)}"
            band = (edges.low, edges.high) if edges else None
            support = entries[0].support[j] if entries[0].support else None
            found.append(Panel(own.name, own.grid, curves, support, band, own.observed, title))
        return sorted(found, key=lambda p: -sum(max(c) - min(c) for _, c in p.curves))[:_MOST_PANELS]

    views = []
    for i, own in affordable(range(min(total, MOST_PATIENTS)), panels).items():
        short = told_apart([roster.phrases.heading(one.name) for one in own])
        titled = [
            replace(one, title=f"{name}: {observed(one.own)}") for one, name in zip(own, short, strict=True)
        ]
        chart = curves_chart(titled, roster.line_legend, f"Predicted {quantity.noun}", quantity.is_share)
        subtitle = f"Predicted {quantity.noun}: {predicted_text(entries, roster.names, i, quantity)}"
        views.append(
            View(
                headed(chart, _whom(entries, i), subtitle),
                panels_table(own, roster.names),
                f"Patient {i + 1}",
                [notice.message for notice in entries[0].rows[i].warnings],
            )
        )
    caption = (
        "The prediction as one feature moves and the others stay as they are. "
        "The upright line is the patient’s own value."
        + " Grey bars show where the cohort’s patients are." * bool(entries[0].support)
        + crowd_note(roster)
        + part_shown(_MOST_PANELS, features, "features", "top")
        + part_shown(len(views), total, "patients")
    )
    return Figure("If one value were different", caption, views, "Patient")


def patient_figures(shap: Explained, what_if: Explained, model: FittedModel) -> list[Figure]:
    """Of one patient, each with its sentences."""
    roster, codes = Roster([model]), likely_codes(model.warnings)
    quantity = Quantity.labelled(roster.phrases, shap.method.class_)
    return [
        with_sentences(
            draw(one, roster, quantity),
            patient_findings(one, roster.names, quantity, roster.phrases, True, codes),
        )
        for one, draw in ((shap, contributions_figure), (what_if, what_if_figure))
    ]
