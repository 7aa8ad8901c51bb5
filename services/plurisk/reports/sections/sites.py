"""A forest plot of a model's figures at each site."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import Site, Sites
from plurisk.core.values import Estimate
from plurisk.core.wording import UNDEFINED, counted, interval, named, score, whole
from plurisk.findings.names import metric_name
from plurisk.reports.charts.rows import Row, Ruler, estimates_chart
from plurisk.reports.charts.theme import Legend
from plurisk.reports.layout import Column, Entry, Figure, Section, Table, View

_SITE, _POOLED, _NEW = "One site", "Pooled", "Prediction interval"
_REFERENCES = {"roc_auc": 0.5, "calibration_slope": 1, "calibration_intercept": 0, "observed_expected": 1}
_MOST_MODELS, _MOST_SITES = 3, 50


def sites_section(models: Sequence[tuple[str, Sites | None]], out_of_fold: bool) -> Section | None:
    """Each model's name with its sites. The first few are drawn."""
    judged = [(name, sites) for name, sites in models if sites and sites.sites][:_MOST_MODELS]
    if not judged:
        return None
    how = "by a fit that left it out" if out_of_fold else "on its own"
    caption = (
        "Whiskers are 95% intervals. Sites are pooled by random effects, and the prediction interval says "
        "where the true figure of one more such site would lie. A site with fewer than three patients of "
        "either outcome, or whose figure has no standard error, is only in the table."
    )
    blocks: list[Figure | Table | None] = []
    for name, sites in judged:
        figure = Figure(f"By site: {name}", caption, views, "Metric") if (views := _views(sites)) else None
        blocks += [figure, _table(sites, name)]
    first = judged[0][1]
    shown = f" Of the {len(first.sites):,}, the {_MOST_SITES} largest are shown."
    about = f"Each value of {named(first.column)} is judged {how}." + shown * (len(first.sites) > _MOST_SITES)
    return Section("Sites", blocks, about)


def _largest(sites: Sites) -> list[Site]:
    """In their own order."""
    kept = {one.site for one in sorted(sites.sites, key=lambda one: -one.patients)[:_MOST_SITES]}
    return [one for one in sites.sites if one.site in kept]


def _views(sites: Sites) -> list[View]:
    views = []
    for metric, pooled in sites.pooled.items():
        rows = [
            Row(f"{site.site} ({counted(site.patients, 'patient')})", [(_SITE, own)], interval(own))
            for site in _largest(sites)
            if metric in site.std_errors and (own := site.metrics[metric])
        ]
        rows.append(Row("Average site", [(_POOLED, pooled.estimate)], interval(pooled.estimate)))
        if ahead := pooled.prediction_interval:
            reach = Estimate(value=pooled.estimate.value, low=ahead.low, high=ahead.high)
            rows.append(Row("A new site", [(_NEW, reach)], f"{score(ahead.low)} to {score(ahead.high)}"))
        legend = Legend([_SITE, _POOLED, _NEW][: 3 if ahead else 2])
        chart = estimates_chart(rows, legend, Ruler(metric_name(metric), _REFERENCES.get(metric)))
        columns = [Column("Site"), Column(metric_name(metric), score)]
        table = Table("Sites", columns, [(row.label, row.estimates[0][1]) for row in rows])
        views.append(View(chart, label=metric_name(metric), whole=table))
    return views


def _table(sites: Sites, model: str) -> Table:
    metrics = list(sites.sites[0].metrics)
    rows: list[list[Entry]] = [
        [site.site, site.patients, site.events, *(site.metrics[name] for name in metrics)]
        for site in _largest(sites)
    ]
    pooled = [sites.pooled.get(name) for name in metrics]
    reaches = [one and one.prediction_interval for one in pooled]
    if sites.pooled:
        rows.append(["Average site", None, None, *(one.estimate if one else None for one in pooled)])
        rows.append(
            [
                "A new site",
                None,
                None,
                *(f"{score(r.low)} to {score(r.high)}" if r else UNDEFINED for r in reaches),
            ]
        )
    columns = [Column("Site"), Column("Patients", whole), Column("Events", whole)]
    return Table(
        f"Every site: {model}",
        columns + [Column(metric_name(name), score) for name in metrics],
        rows,
        most=len(rows),
    )
